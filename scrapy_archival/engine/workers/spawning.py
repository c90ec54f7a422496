"""Starting worker processes. They are new interpreters, since a fork would copy the reactor and its threads."""

from __future__ import annotations

import json
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

from scrapy_archival.errors import ArchiveError

# The path comes first, as under Scrapyd the project, and perhaps this package, is an egg that only the parent knows.
_PROGRAM = (
    "import json, sys; sys.path[:] = json.loads(input()); "
    "from scrapy_archival.engine.workers.main import main; main(int(sys.argv[1]))"
)
_MOST_WORKERS = 256


class Spawned(NamedTuple):
    process: subprocess.Popen[bytes]
    line: socket.socket  #: Closing it, or dying, ends the process


def spawn(count: int) -> list[Spawned]:
    if count >= _MOST_WORKERS:
        raise ArchiveError(f"ARCHIVE_WORKERS cannot be above {_MOST_WORKERS}. Give the number of cores to use.")
    # Ctrl-C reaches the whole process group, but is the parent's to act on. A child inherits the mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        return [_spawn_one() for _ in range(count)]
    except OSError as error:
        raise ArchiveError(f"Cannot start a worker: {error.strerror}. Lower ARCHIVE_WORKERS.") from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _spawn_one() -> Spawned:
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno())]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()])
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin:  # Its death is noticed on the socket.
        process.stdin.write(json.dumps(list(map(str, sys.path))).encode() + b"\n")
    return Spawned(process, ours)
