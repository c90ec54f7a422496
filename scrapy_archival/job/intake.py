"""Feeding a launch in bulk, a commit at a time: seeds, journals, and what a changed scope takes back in."""

from __future__ import annotations

import asyncio
import itertools
import json
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats import journal
from scrapy_archival.formats.fields import one_line
from scrapy_archival.frontier.database import Database
from scrapy_archival.frontier.frontier import Frontier
from scrapy_archival.frontier.prerequisites import Prerequisites
from scrapy_archival.job.admission import Admission, Wish
from scrapy_archival.job.dedup import Originals
from scrapy_archival.job.directory import Job
from scrapy_archival.job.history import read_whole
from scrapy_archival.model import Candidate, Status
from scrapy_archival.scope.seeds import BadLine, Directive, Seed, read_seeds, seeds_fingerprint
from scrapy_archival.settings import Config

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
SeedLine = Seed | Directive | BadLine

RECOVERED = "recovered"  #: The note of a launch whose state has been rebuilt, and whose frontier has not
RECOVERED_LINKS = "recovered link"  #: The kind of the facts that hold its links meanwhile
RECOVERED_PREREQUISITES = "recovered prerequisite"  #: The same, for the places of its DNS and robots.txt records

_AT_ONCE = 20_000
_SEED_REDIRECT = "hops IN ('R', 'RR', 'RRR', 'RRRR', 'RRRRR')"  # Each of these has widened the scope.
_BAD_LINES_SHOWN = 100


def first_seeds(argument: str) -> Iterator[SeedLine]:
    """All of the seeds, having made sure that there is one, before the job is touched."""
    lines, before = read_seeds(argument), []
    for line in lines:
        before.append(line)
        if isinstance(line, Seed):
            return itertools.chain(before, lines)
    fault = next((f" {_describe(line)}" for line in before if isinstance(line, BadLine)), "")
    raise ArchiveError(f"The seeds hold no URL to start from.{fault} Give URLs such as https://example.org/")


def _describe(line: BadLine) -> str:
    return f"Line {line.number}, {one_line(line.text)[:200]!r}, is left out: {line.reason.rstrip('.')}."


@dataclass(slots=True)
class Intake:
    admission: Admission
    frontier: Frontier
    database: Database
    commit: Callable[[], Awaitable[None]]
    on_seed: Callable[[Seed], None]

    async def start(self, config: Config, wish: Wish, lines: Iterable[SeedLine], launch: int) -> None:
        """Bring a new or resumed launch up to date with the command. Work is noted as done only when it is."""
        admission, notes = self.admission, self.admission.notes
        notes.set("canonicalise", json.dumps(config.canonicalise))
        notes.set("queue by", config.queue_by)
        if notes.has(RECOVERED):
            await self._mark_results_seen(launch)
        if config.import_journal and notes.get("journal") != str(config.import_journal):
            if not any(_tagged(config.import_journal, None)):
                raise ArchiveError(
                    f"{config.import_journal} holds no URL. Name a frontier.recover.gz, or a list of URLs."
                )
            await self.mark_seen(config.import_journal, (journal.SUCCEEDED, journal.INCLUDED))
        fingerprint = seeds_fingerprint(wish.seeds) if wish.seeds else "none"
        if fingerprint != notes.get("seeds") or notes.has("seeds have logins"):
            admission.directives = admission.directives if not wish.seeds else []
            await self.add_seeds(lines)
        for directive in admission.directives:
            admission.scope.add_directive(directive)
        rules = (
            [getattr(rule, "__qualname__", rule) for rule in config.rules]
            if isinstance(config.rules, list)
            else config.rules
        )
        scope = repr((wish.scope, wish.include, wish.exclude, rules, config.max_hops, admission.directives))
        if notes.has(RECOVERED):
            await self._queue_recovered(config, launch)
        elif notes.has("scope") and (scope, fingerprint) != (notes.get("scope"), notes.get("seeds")):
            await self._apply_changed_scope(launch)
        if config.import_journal and notes.get("journal") != str(config.import_journal):
            await self.schedule(config.import_journal, (journal.QUEUED, ""))
            notes.set("journal", str(config.import_journal))
        notes.set("scope", scope)
        notes.set("seeds", fingerprint or "")

    async def add_seeds(self, lines: Iterable[SeedLine], *, late: bool = False) -> int:
        """Returns how many seeds there were. *late* says that the crawl is under way."""
        admission, seeds, bad_lines = self.admission, 0, 0
        for some in _batches(lines):
            urls = []
            for line in some:
                if isinstance(line, Seed):
                    urls.append(line.url)
                    self.on_seed(line)
                    if line.login:  # Never stored, so every run has to read it again.
                        admission.notes.set("seeds have logins")
                elif isinstance(line, Directive):
                    admission.directives.append(line)
                    admission.scope.add_directive(line)
                elif (bad_lines := bad_lines + 1) <= _BAD_LINES_SHOWN:
                    logger.warning("Seeds: %s", _describe(line))
            admission.add_seeds(urls)
            if late:
                admission.reconsider(urls)
            seeds += len(urls)
            await self.commit()
        if bad_lines > _BAD_LINES_SHOWN:
            logger.warning("Seeds: %d more lines are left out.", bad_lines - _BAD_LINES_SHOWN)
        admission.notes.set("directives", json.dumps(admission.directives))
        return seeds

    async def mark_seen(self, path: Path, tags: tuple[str, ...] | None = None) -> None:
        """Count as done the URLs of a journal that have one of *tags*, or else all."""
        for some in _batches(_tagged(path, tags)):
            self.frontier.batch.seen.update(self.admission.key_of(candidate.url) for candidate in some)
            await self.commit()

    async def schedule(
        self, path: Path, tags: tuple[str, ...] | None = None, *, force: bool = False, scoped: bool = False
    ) -> None:
        """Queue the URLs of a journal. With *tags*, those with no hop path were seeds, and are seeds here too."""
        admission = self.admission
        for some in _batches(_tagged(path, tags)):
            # Prerequisites are made when they are needed, and no other scheme may be fetched.
            some = [c for c in some if c.url.startswith(("http:", "https:", "ftp:")) and not c.hops.endswith("P")]
            if scoped:
                admission.add([c if c.hops else Candidate(c.url, "L") for c in some], force=force)
            else:
                seeds = [candidate.url for candidate in some if not candidate.hops and tags]
                for url in seeds:
                    self.on_seed(Seed(url))
                admission.add_seeds(seeds)
                for candidate in some:
                    if tags and set(candidate.hops) == {"R"}:
                        admission.widen_scope(candidate.url)
                entries = (admission.entry(candidate, force=force) for candidate in some)
                # With no hop path it would pass for a seed, whose redirect brings another site into scope.
                self.frontier.add(entry if entry.hops or tags else entry._replace(hops="I") for entry in entries)
            await self.commit()

    async def _mark_results_seen(self, launch: int) -> None:
        for rows in self._pages(f"SELECT key, url FROM results WHERE launch = {launch}"):
            self.frontier.batch.seen.update(self.admission.key_of(url) for (url,) in rows)
            await self.commit()

    async def _queue_recovered(self, config: Config, launch: int) -> None:
        admission, sites = self.admission, config.site_settings()
        await self._widen_scope_to_seeds(launch)
        await self._recall_prerequisites(config)
        links = f"FROM facts WHERE kind = '{RECOVERED_LINKS}'"
        for rows in self._pages(f"SELECT key, value {links}"):
            candidates = [Candidate(*json.loads(value)) for (value,) in rows]
            for candidate in candidates:
                if set(candidate.hops) == {"R"}:
                    admission.widen_scope(candidate.url)
            admission.add(candidates)
            await self.commit()
        done = f"FROM results WHERE launch = {launch} AND hops NOT GLOB '*P'"
        for rows in self._pages(f"SELECT key, time, url, hops, via, seed {done}"):
            for fetched, *fields in rows:
                if interval := sites.for_url(fields[0]).revisit_interval:
                    again = admission.entry(Candidate(*fields), force=True)
                    self.frontier.batch.postponed.append((fetched + interval, again))
            await self.commit()
        admission.notes.set(RECOVERED, "")
        await self.commit()
        await asyncio.to_thread(self.database.execute, f"DELETE {links} OR kind = ?", RECOVERED_PREREQUISITES)

    async def _recall_prerequisites(self, config: Config) -> None:
        prerequisites = Prerequisites(self.frontier, config.robots_agent or config.user_agent, looks_up=bool)
        with Job(self.database.path.parents[1]) as job:
            originals = Originals(job)
            for rows in self._pages(f"SELECT key, value FROM facts WHERE kind = '{RECOVERED_PREREQUISITES}'"):
                for (place,) in rows:
                    if capture := read_whole(originals, *json.loads(place)):
                        prerequisites.learn(capture, capture.started)
                        capture.close()
                await self.commit()

    async def _widen_scope_to_seeds(self, launch: int) -> None:
        redirected = f"SELECT key, url FROM results WHERE launch = {launch} AND {_SEED_REDIRECT}"
        for query in "SELECT key, url, redirect FROM seeds WHERE true", redirected:
            for rows in self._pages(query):
                for url in filter(None, itertools.chain.from_iterable(rows)):
                    self.admission.widen_scope(url)
                await self.commit()

    async def _apply_changed_scope(self, launch: int) -> None:
        admission, columns = self.admission, "url, hops, via, seed"
        await self._widen_scope_to_seeds(launch)
        admission.scope_changed()
        for rows in self._pages(f"SELECT key, {columns} FROM dropped WHERE true"):
            admission.add(itertools.starmap(Candidate, rows))
            await self.commit()
        put_out = f"launch = {launch} AND status <= 0 AND status = {Status.OUT_OF_SCOPE:d}"
        for rows in self._pages(f"SELECT key, {columns} FROM results INDEXED BY results_failed WHERE {put_out}"):
            admission.take_back(itertools.starmap(Candidate, rows))
            await self.commit()

    def _pages(self, query: str) -> Iterator[list[list[Any]]]:
        """The rows without their first column, the key. No snapshot is held between pages, as commits go on."""
        last = ""
        while rows := self.database.execute(f"{query} AND key > ? ORDER BY key LIMIT {_AT_ONCE}", last).fetchall():
            last = rows[-1][0]
            yield [row[1:] for row in rows]


def _tagged(path: Path, tags: tuple[str, ...] | None) -> Iterator[Candidate]:
    return (candidate for tag, candidate in journal.read_journal(path) if tags is None or tag in tags)


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    iterator = iter(items)
    while some := list(itertools.islice(iterator, _AT_ONCE)):
        yield some
