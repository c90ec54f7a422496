"""An explanation, and how it is made from whatever is known of a URL."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from scrapy_archival.job.commit import Result
from scrapy_archival.job.disk import while_open
from scrapy_archival.model import Candidate, Status


class Verdict(StrEnum):
    ARCHIVED = "archived"
    FAILED = "failed"
    REFUSED = "refused"  #: When its turn came: by robots.txt, the address guard or a changed scope
    QUEUED = "queued"
    HELD = "held"  #: In a retired queue
    OUT_OF_SCOPE = "out of scope"
    SKIPPED = "skipped"  #: Counted as done, on the word of an imported list
    ELSEWHERE = "elsewhere"  #: Another node has dealt with it
    UNKNOWN = "unknown"


class Visit(NamedTuple):
    """How the URL last ended in one launch."""

    launch: str
    url: str
    time: float
    status: int
    note: str
    file: str  #: Relative to the job's folder; empty if it is in no WARC or ARC file
    offset: int
    moved: bool  #: The file is no longer there


class Hop(NamedTuple):
    letter: str  #: As in :class:`~scrapy_archival.model.Link`; empty for the first of a path
    url: str


class NearMiss(NamedTuple):
    url: str
    verdict: Verdict


class Explanation(NamedTuple):
    url: str
    verdict: Verdict  #: *Archived* if any launch has it, or else what the newest launch says
    reason: str = ""  #: Why the newest launch does not have it; empty if it does
    same_as: str = ""  #: The other URL, with the same seen key, that all this is about
    visits: tuple[Visit, ...] = ()  #: Oldest first
    path: tuple[Hop, ...] = ()  #: From the seed
    near_misses: tuple[NearMiss, ...] = ()
    is_partial: bool = False  #: The folder is one node's, and another node may have the URL

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {
            "visits": [visit._asdict() for visit in self.visits],
            "path": [hop._asdict() for hop in self.path],
            "near_misses": [miss._asdict() for miss in self.near_misses],
        }


class Standing(NamedTuple):
    verdict: Verdict
    reason: str
    candidate: Candidate | None = None

    @classmethod
    def after(cls, last: Result) -> Standing:
        if last.status > 0:
            return cls(Verdict.ARCHIVED, "")
        verdict = Verdict.REFUSED if Status.is_disregard(last.status) else Verdict.FAILED
        return cls(verdict, last.note or f"status {last.status}", _candidate_of(last))


class Inquiry(ABC):
    is_partial = False

    def __init__(self, folder: Path, launches: dict[int, str]) -> None:
        """*launches* has the name of each one's folder."""
        self._folder = folder
        self._launches = launches

    def about(self, urls: Sequence[str]) -> list[Explanation]:
        return list(map(self._about, urls))

    @abstractmethod
    def _results(self, url: str) -> list[Result]:
        """Oldest first."""

    @abstractmethod
    def _standing(self, url: str, results: list[Result]) -> Standing:
        """In the newest launch."""

    @abstractmethod
    def _path_of(self, result: Result) -> str:
        """Of its file, within its launch's folder. Empty if that is not known."""

    def _about(self, url: str) -> Explanation:
        results = self._results(url)
        verdict, reason, candidate = self._standing(url, results)
        launch = max(self._launches)
        if kept := [result for result in results if result.status > 0]:
            verdict, candidate, launch = Verdict.ARCHIVED, _candidate_of(kept[-1]), kept[-1].launch
        same_as = candidate.url if candidate and candidate.url != url else ""
        path = tuple(self._hops_back(candidate, launch))[::-1] if candidate else ()
        visits = tuple(map(self._visit, results))
        return Explanation(url, verdict, reason, same_as, visits, path, is_partial=self.is_partial)

    def _visit(self, result: Result) -> Visit:
        launch, path = self._launches[result.launch], self._path_of(result)
        file, moved = Path(launch, path), False
        if path and not (self._folder / file).exists():
            moved = not (self._folder / while_open(file)).exists()
            file = file if moved else while_open(file)
        name = str(file) if path else result.file
        return Visit(launch, result.url, result.time, result.status, result.note, name, result.offset, moved)

    def _hops_back(self, candidate: Candidate, launch: int) -> Iterator[Hop]:
        passed = set()
        while True:
            passed.add(candidate.url)
            yield Hop(candidate.hops[-1:], candidate.url)
            if not candidate.via or candidate.via in passed:
                return
            earlier = [result for result in self._results(candidate.via) if result.launch <= launch]
            candidate = _candidate_of(earlier[-1]) if earlier else Candidate(candidate.via, candidate.hops[:-1])
            if candidate.url in passed:
                return


def _candidate_of(result: Result) -> Candidate:
    return Candidate(result.url, result.hops, result.via, result.seed)
