"""Sorting more lines than memory holds."""

from __future__ import annotations

import heapq
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from scrapy_archival.formats.replacing import replacing

_RUN_SIZE = 16 << 20
_LINE_OVERHEAD = 48  # What Python spends on a bytes object and its place in a list.
_MERGE_WIDTH = 32


def sort_lines(source: Path, target: Path) -> None:
    """Write the lines of *source* to *target* in byte order. *target* is never seen half written."""
    with source.open("rb") as lines, replacing(target) as output, Sorter(target.parent) as sorter:
        sorter.extend(line if line.endswith(b"\n") else line + b"\n" for line in lines)
        output.writelines(sorter)


class Sorter(ExitStack):
    """Takes lines that end in a line feed, and gives them back in byte order. The overflow goes to *folder*."""

    def __init__(self, folder: Path | None = None, run_size: int = _RUN_SIZE) -> None:
        super().__init__()
        self._folder = folder
        self._run_size = run_size
        self._lines: list[bytes] = []
        self._size = 0
        # A full tier is merged into one run of the next, so the open files grow as the logarithm of the input.
        self._tiers: list[list[IO[bytes]]] = []

    def add(self, line: bytes) -> None:
        self._lines.append(line)
        self._size += len(line) + _LINE_OVERHEAD
        if self._size > self._run_size:
            self._lines.sort()
            self._spill(self._lines, 0)
            self._lines = []
            self._size = 0

    def extend(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            self.add(line)

    def __iter__(self) -> Iterator[bytes]:
        self._lines.sort()
        return iter(heapq.merge(self._lines, *(run for tier in self._tiers for run in tier)))

    def _spill(self, lines: Iterable[bytes], level: int) -> None:
        run = self.enter_context(tempfile.TemporaryFile(dir=self._folder))  # noqa: SIM115
        run.writelines(lines)
        run.seek(0)
        if level == len(self._tiers):
            self._tiers.append([])
        tier = self._tiers[level]
        tier.append(run)
        if len(tier) == _MERGE_WIDTH:
            self._spill(heapq.merge(*tier), level + 1)
            while tier:
                tier.pop().close()
