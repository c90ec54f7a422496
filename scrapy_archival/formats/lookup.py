"""Finding index entries by key or by digest, by binary search in files."""

from __future__ import annotations

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import IO

from scrapy_archival.formats.cdx import IndexEntry, parse_index
from scrapy_archival.formats.holdings import Holding
from scrapy_archival.formats.indexing import index_entries
from scrapy_archival.formats.reading import OnDamage
from scrapy_archival.formats.sorting import Sorter


class SortedLines:
    """The lines of a sorted file, which need not stay open."""

    def __init__(self, file: IO[bytes]) -> None:
        is_empty = not file.seek(0, 2)
        self._data = b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    @classmethod
    def of(cls, lines: Iterable[bytes]) -> SortedLines:
        with Sorter() as sorter, tempfile.TemporaryFile() as file:
            sorter.extend(lines)
            file.writelines(sorter)
            return cls(file)

    def starting(self, prefix: bytes) -> Iterator[bytes]:
        data = self._data
        low, high = 0, len(data)
        while low < high:
            start = data.rfind(b"\n", 0, (low + high) // 2) + 1
            if data[start : start + len(prefix)] < prefix:
                low = data.find(b"\n", start) + 1 or len(data)
            else:
                high = start
        while low < len(data) and data[low : low + len(prefix)] == prefix:
            start, low = low, data.find(b"\n", low) + 1 or len(data)
            yield data[start:low]


class Lookup:
    """A holding's index. If it has none, one is made when it is first needed."""

    def __init__(self, holding: Holding, on_damage: OnDamage) -> None:
        self.holding = holding
        self.files = {file.name: file for file in holding.files + holding.copies}
        self._on_damage = on_damage

    def entries(self) -> Iterator[IndexEntry]:
        return self._parsed(self._by_key.starting(b""))

    def with_key(self, key: str) -> Iterator[IndexEntry]:
        return self._parsed(self._by_key.starting(_prefix(key)))

    def with_digest(self, digest: str) -> Iterator[IndexEntry]:
        """Revisits are left out."""
        return self._parsed(line.partition(b" ")[2] for line in self._by_digest.starting(_prefix(digest)))

    def _parsed(self, lines: Iterable[bytes]) -> Iterator[IndexEntry]:
        index = self.holding.index
        return parse_index(lines, index.label if index else str(self.holding.path))

    @cached_property
    def _by_key(self) -> SortedLines:
        if self.holding.index:
            with self.holding.index.open() as opened:
                return SortedLines(opened)
        files = self.holding.files
        return SortedLines.of(entry.cdxj() for file in files for entry in index_entries(file, self._on_damage))

    @cached_property
    def _by_digest(self) -> SortedLines:
        return SortedLines.of(_prefix(entry.digest) + entry.cdxj() for entry in self.entries() if not entry.is_revisit)


def _prefix(word: str) -> bytes:
    return f"{word} ".encode(errors="backslashreplace")
