"""Collecting bytes of any size in bounded memory."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import IO

from scrapy_archival.model import NO_BODY, Body

MEMORY_LIMIT = 512 * 1024
_MAX_PIECES = 1024


class Spool:
    """Bytes that go to a nameless file in *directory* once they pass *memory_limit*.

    A crash leaves no file behind. After an :class:`OSError` from :meth:`write`, the owner calls :meth:`close`.
    """

    __slots__ = ("_directory", "_file", "_memory_limit", "_pieces", "size")

    def __init__(self, directory: Path | None = None, memory_limit: int = MEMORY_LIMIT) -> None:
        self._memory_limit = memory_limit
        self._directory = directory
        self._file: IO[bytes] | None = None
        self._pieces: list[bytes] = []
        self.size = 0

    def write(self, data: bytes) -> None:
        self.size += len(data)
        if self.size <= self._memory_limit:
            self._pieces.append(data)
            if len(self._pieces) > _MAX_PIECES:  # A byte that came alone costs forty.
                self._pieces = [b"".join(self._pieces)]
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=self._directory, buffering=0)  # noqa: SIM115
            data = b"".join([*self._pieces, data])
            self._pieces = []
        unwritten = memoryview(data)
        while unwritten:
            unwritten = unwritten[self._file.write(unwritten) :]

    def finish(self) -> Body:
        """All that was written. The body now owns the file."""
        return Body(b"".join(self._pieces), self._file) if self.size else NO_BODY

    def close(self) -> None:
        """Discard what was written."""
        if self._file:
            self._file.close()
        self._file, self._pieces, self.size = None, [], 0
