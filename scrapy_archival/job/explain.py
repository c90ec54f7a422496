"""What became of a URL, from the job's database alone. The job may be running."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.fields import one_line
from scrapy_archival.job.commit import Result
from scrapy_archival.job.directory import Job
from scrapy_archival.job.disk import while_open
from scrapy_archival.model import Candidate, Status
from scrapy_archival.urls import authority, clean, hostname
from scrapy_archival.urls.canonical import DEFAULT_RULES, SeenKey

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://|(?:dns|whois|urn):", re.IGNORECASE)
_WRAPPING = " \t\r\n\xa0\ufeff\u200b\"'<>“”"


class Verdict(StrEnum):
    ARCHIVED = "archived"
    FAILED = "failed"
    REFUSED = "refused"  #: When its turn came: by robots.txt, the address guard or a changed scope
    QUEUED = "queued"
    HELD = "held"  #: In a retired queue
    OUT_OF_SCOPE = "out of scope"
    SKIPPED = "skipped"  #: Counted as done, on the word of an imported list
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

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {
            "visits": [visit._asdict() for visit in self.visits],
            "path": [hop._asdict() for hop in self.path],
            "near_misses": [miss._asdict() for miss in self.near_misses],
        }


def explain(job: Job, text: str) -> Explanation:
    """*text* is a URL as people type it. Without a scheme it stands for both https and http."""
    urls = _readings(text)
    with job.reading():
        inquiry = _Inquiry(job)
        answers = [inquiry.about(url) for url in urls]
        answer = min(answers, key=lambda answer: list(Verdict).index(answer.verdict))
        if answer.verdict == Verdict.ARCHIVED:
            return answer
        others = map(inquiry.about, dict.fromkeys(other for url in urls for other in _spellings(url)))
        near = {
            other.same_as or other.url: other.verdict
            for other in others
            if other.verdict != Verdict.UNKNOWN and (other.same_as or other.url) != (answer.same_as or answer.url)
        }
    return answer._replace(near_misses=tuple(map(NearMiss._make, near.items())))


class _Standing(NamedTuple):
    verdict: Verdict
    reason: str
    candidate: Candidate | None = None


class _Inquiry:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._db = job.db
        launches = job.launches()
        self._launch = launches[-1]
        self._names = {launch.number: launch.name for launch in launches}
        rules = job.launch_note("canonicalise")
        self._key_rules = SeenKey(json.loads(rules) if rules else DEFAULT_RULES), SeenKey()

    def about(self, url: str) -> Explanation:
        results = self._results(url)
        verdict, reason, candidate = self._standing(url, results)
        launch = self._launch.number
        if kept := [result for result in results if result.status > 0]:
            verdict, candidate, launch = Verdict.ARCHIVED, _candidate_of(kept[-1]), kept[-1].launch
        if not candidate:
            return Explanation(url, verdict, reason, visits=tuple(map(self._visit, results)))
        same_as = "" if candidate.url == url else candidate.url
        path = tuple(self._hops_back(candidate, launch))[::-1]
        return Explanation(url, verdict, reason, same_as, tuple(map(self._visit, results)), path)

    def _results(self, url: str) -> list[Result]:
        """An earlier launch may have had other rules for its keys."""
        keys = [key_of(url) for key_of in self._key_rules]
        rows = self._db.execute("SELECT * FROM results WHERE key IN (?, ?, ?) ORDER BY launch, url = ?3", *keys, url)
        return list(map(Result._make, rows))

    def _standing(self, url: str, results: list[Result]) -> _Standing:
        key = self._key_rules[0](url)
        last = results[-1] if results and results[-1].launch >= self._launch.results_from else None
        if last and last.status > 0:
            return _Standing(Verdict.ARCHIVED, "")
        is_seen = self._db.row("SELECT 1 FROM seen WHERE key = ?", key)
        # A wider scope queues again what a narrower one put out.
        if is_seen and (not last or last.status == Status.OUT_OF_SCOPE) and (queued := self._queued(url, key)):
            return queued
        if last:
            verdict = Verdict.REFUSED if Status.is_disregard(last.status) else Verdict.FAILED
            return _Standing(verdict, last.note or f"status {last.status}", _candidate_of(last))
        if row := self._db.row("SELECT reason, url, hops, via, seed FROM dropped WHERE key = ?", key):
            return _Standing(Verdict.OUT_OF_SCOPE, row[0], Candidate(*row[1:]))
        if is_seen:
            return _Standing(Verdict.SKIPPED, "an imported journal or list counts it as done")
        if self._job.is_node:
            return _Standing(Verdict.UNKNOWN, "this node has not fetched it; another may have, or it waits in Redis")
        so_far = "" if self._launch.finished else " so far"
        return _Standing(Verdict.UNKNOWN, f"it is not a seed, and nothing fetched{so_far} links to it")

    def _queued(self, url: str, key: str) -> _Standing | None:
        """Entries have no index by URL, which would slow the crawl, so the likely queues are searched first."""
        labels = hostname(url).split(".")
        likely = dict.fromkeys([authority(url), *(".".join(labels[start:]) for start in range(len(labels)))])
        query = "SELECT queue, attempts, url, hops, via, seed FROM entries WHERE coalesce(key, url) = ?"
        # The range takes in a queue's sidings, whose names go on after a space.
        rows = (self._db.row(f"{query} AND queue BETWEEN ?2 AND ?2 || '!' LIMIT 1", key, name) for name in likely)
        row = next(filter(None, rows), None) or self._db.row(f"{query} LIMIT 1", key)
        if not row:
            return None
        queue, attempts, candidate = row[0], row[1], Candidate(*row[2:])
        size, retired = self._db.row("SELECT size, retired FROM queues WHERE name = ?", queue)
        if retired:
            return _Standing(Verdict.HELD, f"its queue, {queue}, is retired: {retired}", candidate)
        reason = f"it waits in the queue {queue}, which holds {size:,}"
        if attempts:
            reason += f"; attempts so far: {attempts}"
        if not self._job.is_running:
            reason += f"; the crawl is not running ({self._launch.status or 'it was killed'})"
        return _Standing(Verdict.QUEUED, reason, candidate)

    def _visit(self, result: Result) -> Visit:
        launch = self._names[result.launch]
        path = self._db.value("SELECT path FROM files WHERE name = ?", result.file)
        file, moved = f"{launch}/{path}" if path else result.file, False
        if path and not (self._job.folder / file).exists():
            moved = not while_open(self._job.folder / file).exists()
            file = file if moved else str(while_open(self._job.folder / file).relative_to(self._job.folder))
        return Visit(launch, result.url, result.time, result.status, result.note, file, result.offset, moved)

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


def _readings(text: str) -> list[str]:
    text = text.strip(_WRAPPING)
    forms = [text] if _SCHEME.match(text) else [f"{scheme}://{text.removeprefix('//')}" for scheme in ("https", "http")]
    # A login in a seed is taken out of it.
    urls = [re.sub(r"(?<=://)[^/]*@", "", url, count=1) for url in map(clean, forms) if url]
    if not urls:
        raise ArchiveError(f"{one_line(text)[:200]!r} is not a URL. Give one such as https://example.org/page")
    return urls


def _spellings(url: str) -> Iterator[str]:
    """The URLs that people take for the same page."""
    if not url.startswith("http"):
        return
    host, _, target = url.partition("://")[2].partition("/")
    path, mark, query = target.partition("?")
    folder = path.removesuffix("index.html").removesuffix("/")
    paths = (path, folder, f"{folder}/".lstrip("/"), f"{folder}/index.html".lstrip("/"), path.lower())
    for scheme in ("https", "http"):
        for name in (host, host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"):
            for other in paths:
                yield f"{scheme}://{name}/{other}{mark}{query}"
                yield f"{scheme}://{name}/{other}"
