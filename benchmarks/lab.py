"""What the benchmarks share: a closed network, servers on it, and programs measured from start to exit."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

NO_PAUSES = {"DOWNLOAD_DELAY": 0, "ARCHIVE_DELAY_FACTOR": 0, "RETRY_TIMES": 0}


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float  #: The peak of the largest process


def isolate() -> None:
    """Start again in a network that has only loopback, since real pages point at outside hosts. Linux only."""
    if "BENCHMARK_ISOLATED" not in os.environ:
        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        command = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvpe("unshare", command, environment | {"BENCHMARK_ISOLATED": "1"})


def keep_bytecode(folder: Path) -> None:
    """Else, where Python is told to write none, a program's time is that of compiling it. Discard its first run."""
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(folder / "bytecode"))


def address(number: int) -> str:
    return f"127.{1 + number // 62_500}.{number // 250 % 250}.{1 + number % 250}"


@contextlib.contextmanager
def serving(command: Sequence[object], port: int, folder: Path) -> Iterator[None]:
    process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL, start_new_session=True)
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.05)
        else:
            sys.exit(f"{command[0]} did not start")
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def measure(command: Sequence[object], folder: Path, *, cut_after: float = 0, check: bool = True) -> Cost:
    """Run a program in *folder*. GNU time starts it, because a child's peak memory begins at its parent's."""
    folder.mkdir(parents=True, exist_ok=True)
    limit = ["timeout", "--signal=INT", cut_after] if cut_after else []
    timed = ["/usr/bin/time", "-f", "%U %S %M", "-o", folder / "time", *limit, *command]
    began = time.monotonic()
    done = subprocess.run(list(map(str, timed)), cwd=folder, capture_output=True, text=True, check=False)
    seconds = time.monotonic() - began
    if done.returncode and check and not cut_after:
        sys.exit(f"{done.stderr[-2000:]}\n{command[0]} failed")
    user, system, peak = map(float, (folder / "time").read_text().split()[-3:])
    return Cost(seconds, user + system, peak / 1024)


def archive_command(seeds: object, settings: Mapping[str, object]) -> list[object]:
    """A crawl into the folder ``job``, without pauses unless *settings* ask for them."""
    settings = {"ARCHIVE_DIR": "job", **NO_PAUSES, **settings}
    return ["scrapy-archival", "crawl", seeds, *(f"--set={name}={value}" for name, value in settings.items())]
