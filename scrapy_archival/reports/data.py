"""What the reports are made from.

A field typed ``Iterable`` may be read several times and is never held in memory, so a long one can come straight from
a database: wrap the function that yields its rows in :class:`Rows`. Rows are written in the order given.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

Row = TypeVar("Row")


@dataclass(frozen=True, slots=True)
class Rows(Generic[Row]):
    """Rows that are fetched afresh whenever they are read."""

    fetch: Callable[[], Iterable[Row]]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.fetch())


@dataclass(frozen=True, slots=True)
class Successes:
    """The URLs that got a response, and their bytes."""

    novel: int = 0
    novel_bytes: int = 0
    duplicate: int = 0
    duplicate_bytes: int = 0
    not_modified: int = 0
    not_modified_bytes: int = 0

    @property
    def successes(self) -> int:
        return self.novel + self.duplicate + self.not_modified

    @property
    def size(self) -> int:
        return self.novel_bytes + self.duplicate_bytes + self.not_modified_bytes


@dataclass(frozen=True, slots=True)
class Totals(Successes):
    failed: int = 0
    disregarded: int = 0
    queued: int = 0

    @property
    def processed(self) -> int:
        return self.successes + self.failed + self.disregarded


class SeedRow(NamedTuple):
    url: str
    status: int = 0  #: Zero if it has not been tried
    redirect: str = ""
    note: str = ""


@dataclass(frozen=True, slots=True)
class HostRow(Successes):
    robots_denied: int = 0
    queued: int = 0
    host: str = field(kw_only=True)


class MimeRow(NamedTuple):
    mime: str
    urls: int
    size: int


class StatusRow(NamedTuple):
    status: int
    urls: int


class SourceRow(NamedTuple):
    seed: str
    host: str
    urls: int


class QueueRow(NamedTuple):
    key: str
    state: str  #: Such as ``ready``, ``snoozed`` or ``retired``
    size: int
    precedence: int = 0
    spent: int = 0
    wake_time: float = 0.0  #: Unix time; zero unless snoozed


class LeftOut(NamedTuple):
    reason: str
    urls: int
    examples: Sequence[str] = ()


class Trap(NamedTuple):
    reason: str
    host: str
    urls: int
    example: str = ""


class Failure(NamedTuple):
    status: int
    note: str
    urls: int
    examples: Sequence[str] = ()


class ProgressSample(NamedTuple):
    """A line of progress-statistics.log."""

    time: float  #: Unix time
    discovered: int = 0
    queued: int = 0
    downloaded: int = 0
    urls_per_second: float = 0.0  #: Since the last sample
    mean_urls_per_second: float = 0.0
    bytes_per_second: float = 0.0  #: Since the last sample
    mean_bytes_per_second: float = 0.0
    failures: int = 0
    busy: int = 0  #: Fetches under way
    memory: int = 0  #: Bytes in use
    peak_memory: int = 0
    congestion: float = 0.0  #: Queues that could be served, for each that is
    max_depth: int = 0  #: URLs in the longest queue
    mean_depth: int = 0


class ArchiveFile(NamedTuple):
    path: Path  #: Relative to the launch folder
    size: int
    sha256: str  #: In hex


class Section(NamedTuple):
    """A further part of report.html."""

    title: str
    html: str  #: Escaped like any text unless it is a :class:`~scrapy_archival.reports.markup.Html`


@dataclass(slots=True)
class ReportData:
    """A launch at one moment. Give hosts, MIME types, statuses and sources with the largest count first."""

    name: str
    launch: str = ""
    status: str = ""  #: Such as ``Finished``
    started: float = 0.0  #: Unix time
    duration: float = 0.0  #: Seconds spent crawling
    totals: Totals = field(default_factory=Totals)
    seeds: Iterable[SeedRow] = ()
    hosts: Iterable[HostRow] = ()
    mime_types: Iterable[MimeRow] = ()
    statuses: Iterable[StatusRow] = ()
    sources: Iterable[SourceRow] = ()
    queues: Iterable[QueueRow] = ()
    left_out: Iterable[LeftOut] = ()
    traps: Iterable[Trap] = ()
    failures: Iterable[Failure] = ()
    progress: Iterable[ProgressSample] = ()
    archives: Iterable[ArchiveFile] = ()
    sections: Sequence[Section] = ()
