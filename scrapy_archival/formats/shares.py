"""Parting a large archive file between processors."""

from __future__ import annotations

import os
import pickle
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from scrapy_archival.formats.reading import read_records, skipped
from scrapy_archival.formats.reading_streams import ArchiveFile

Send = Callable[..., None]

_LEAST_SHARE = 4 << 20
_MOST_SHARES = 8
_SEARCHED = 1 << 20


def share_starts(file: ArchiveFile) -> list[int]:
    """Where the shares after the first seem to begin.

    One may lie in an archived archive. It is right if a reading from the start of the file comes to a record there.
    """
    count = min(_processors(), _MOST_SHARES, file.size // _LEAST_SHARE)
    return sorted({_exchange_after(file, file.size * number // count) for number in range(1, count)} - {0})


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _exchange_after(file: ArchiveFile, offset: int) -> int:
    """The offset of a sound record that is about another URL than the one before; zero if none is near."""
    near = replace(file, size=min(file.size, offset + _SEARCHED))
    for (before, _), (record, _) in pairwise(read_records(near, skipped, lambda expected: None, offset)):
        if record.url != before.url and record.place.length and not record.damaged and 0 < record.end < near.size:
            return record.place.offset
    return 0


class Helper:
    """A copy of this process, which does *work*. What that sends waits in a temporary file."""

    def __init__(self, work: Callable[[Send], None]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._process: int | None = None
        with suppress(OSError):  # There is no room for another process.
            self._process = os.fork()
        if self._process == 0:
            try:
                work(lambda *message: pickle.dump(message, self._file))
                self._file.flush()
                os._exit(0)
            finally:
                os._exit(1)

    def succeeds(self) -> bool:
        """Wait for it. If it fails, the caller does the work itself, and meets any error that is not the helper's."""
        status = None
        with suppress(ChildProcessError):  # Whoever started us may have set SIGCHLD to be ignored.
            status = self._process and os.waitpid(self._process, 0)[1]
        self._process = None
        return status == 0

    def messages(self) -> Iterator[tuple[Any, ...]]:
        self._file.seek(0)
        while self._file.peek(1):
            yield pickle.load(self._file)

    def close(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                os.kill(self._process, signal.SIGKILL)
            self.succeeds()
        self._file.close()
