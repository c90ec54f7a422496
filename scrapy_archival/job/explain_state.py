"""What a job's database knows of a URL. The job may be running."""

from __future__ import annotations

import json
from functools import cached_property

from scrapy_archival.frontier.queue_names import likely_queues
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.frontier.store import QueueState
from scrapy_archival.job.commit import Result
from scrapy_archival.job.directory import Job
from scrapy_archival.job.explain_inquiry import Inquiry, Standing, Verdict
from scrapy_archival.model import Candidate
from scrapy_archival.urls.canonical import DEFAULT_RULES, SeenKey


class StateInquiry(Inquiry):
    def __init__(self, job: Job) -> None:
        launches = job.launches()
        super().__init__(job.folder, {launch.number: launch.name for launch in launches})
        self._job = job
        self._db = job.db
        self._store = SqliteStore(job.db, owner=0)
        self._launch = launches[-1]
        rules = job.launch_note("canonicalise")
        self._key_of = SeenKey(json.loads(rules) if rules else DEFAULT_RULES)
        self._default_key_of = SeenKey()

    def _results(self, url: str) -> list[Result]:
        """An earlier launch may have had other rules for its keys. A spider's own request has a key of its own."""
        keys = self._key_of(url), self._default_key_of(url), f"request {url}", url
        rows = self._db.execute("SELECT * FROM results WHERE key IN (?, ?, ?, ?) ORDER BY launch, url = ?4", *keys)
        return list(map(Result._make, rows))

    def _path_of(self, result: Result) -> str:
        return self._db.value("SELECT path FROM files WHERE name = ?", result.file) or ""

    def _standing(self, url: str, results: list[Result]) -> Standing:
        key = self._key_of(url)
        if results and results[-1].launch >= self._launch.results_from:
            return Standing.after(results[-1])
        return self._queued(url, key) or self._without_result(key)

    def _is_seen(self, key: str) -> bool:
        return not self._store.unseen([key])

    def _without_result(self, key: str) -> Standing:
        if row := self._db.row("SELECT reason, url, hops, via, seed FROM dropped WHERE key = ?", key):
            return Standing(Verdict.OUT_OF_SCOPE, row[0], Candidate(*row[1:]))
        if self._is_seen(key):
            return Standing(Verdict.SKIPPED, "an imported journal or list counts it as done")
        return Standing(Verdict.UNKNOWN, self._why_unknown())

    def _why_unknown(self) -> str:
        so_far = "" if self._launch.finished else " so far"
        if self._has_requests:
            return f"the spider has not asked for it{so_far}, or Scrapy has filtered the request out"
        return f"it is not a seed, and nothing fetched{so_far} links to it"

    @cached_property
    def _has_requests(self) -> bool:
        """Whether a spider has made requests of its own. They are seen by their fingerprints, and not their URLs."""
        return bool(self._db.row("SELECT 1 FROM seen WHERE key BETWEEN 'request' AND 'request;' LIMIT 1"))

    def _queued(self, url: str, key: str) -> Standing | None:
        """Entries have no index by URL, which would slow the crawl, so the likely queues are searched first."""
        is_seen = self._is_seen(key)
        if not is_seen and not self._has_requests:
            return None
        query = "SELECT queue, attempts, url, hops, via, seed FROM entries WHERE (key = ?1 OR url IN (?1, ?2))"
        # The range takes in a queue's sidings, whose names go on after a space.
        near = f"{query} AND queue BETWEEN ?3 AND ?3 || '!' LIMIT 1"
        rows = (self._db.row(near, key, url, name) for name in likely_queues(self._store, url))
        row = next(filter(None, rows), None)
        if not (row := row or (is_seen and self._db.row(f"{query} LIMIT 1", key, url))):
            return None
        return self._waiting(Candidate(*row[2:]), row[1], self._store.queue_state(row[0]) or QueueState(row[0]))

    def _waiting(self, candidate: Candidate, attempts: int, queue: QueueState) -> Standing:
        if queue.retired:
            return Standing(Verdict.HELD, f"its queue, {queue.name}, is retired: {queue.retired}", candidate)
        reason = f"it waits in the queue {queue.name}, which holds {queue.size:,}"
        if attempts:
            reason += f"; attempts so far: {attempts}"
        if not self._job.is_running and not self.is_partial:
            reason += f"; the crawl is not running ({self._launch.status or 'it was killed'})"
        return Standing(Verdict.QUEUED, reason, candidate)
