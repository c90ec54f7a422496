"""What a writer needs from the place that it writes to, be that a job or the folder of a conversion."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO, Protocol

from scrapy_archival import __version__
from scrapy_archival.model import Capture

SOFTWARE = f"scrapy-archival/{__version__}"


@dataclass(frozen=True, slots=True)
class CrawlInfo:
    """What an archive file says about the crawl that made it. Empty values are left out."""

    collection: str = ""
    operator: str = ""
    description: str = ""
    robots: str = ""
    user_agent: str = ""


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """A run of files that are appended to, each begun when the last has reached *max_size*."""

    folder: str
    prefix: str
    suffix: str
    max_size: int = 10**9
    header: Callable[[str], bytes] | None = None  #: Given a new file's name, its first bytes


class AppendFile(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    def write(self, data: bytes) -> None: ...


class Outputs(Protocol):
    """All that is written here for one capture is kept or undone together."""

    def file(self, series: Series) -> AppendFile:
        """The file of *series* that this capture goes into. Ask once per capture."""

    def stage(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """A file that appears at the relative *path*, whole, once the capture is safe. It replaces any file there."""


class Format(Protocol):
    def write(self, capture: Capture, outputs: Outputs) -> bool:
        """Returns whether the format holds captures of this kind."""
