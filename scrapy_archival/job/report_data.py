"""The figures of the job's newest launch, as the reports want them."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.job.directory import PROGRESS_LOG, Job, Launch
from scrapy_archival.job.tally import MILLISECONDS, OUTCOMES, SUCCESSES
from scrapy_archival.model import Status
from scrapy_archival.reports import audit, data
from scrapy_archival.reports.files import write_reports
from scrapy_archival.reports.progress import read_progress
from scrapy_archival.scope import TRAP_RULES

_EXAMPLES = 3
# A queue's name without the brackets of an IPv6 address, a port, or what follows a space.
_QUEUE_HOST = """iif(name GLOB '[[]*', substr(name, 2, instr(name, ']') - 2),
    substr(name, 1, min(instr(name || ':', ':'), instr(name || ' ', ' ')) - 1))"""
_SEEDS = """SELECT seeds.url, coalesce(status, 0), redirect, coalesce(note, '') FROM seeds
    LEFT JOIN results ON results.key = seeds.key
        AND launch = (SELECT max(launch) FROM results WHERE results.key = seeds.key AND launch >= ?)"""
_DISREGARDS = {
    Status.ROBOTS_DENIED: "robots.txt: disallowed",
    Status.OUT_OF_SCOPE: "scope: changed after the URL was queued",
    Status.BLOCKED_BY_OPERATOR: "operator: excluded after the URL was queued",
    Status.BLOCKED: "blocked: a private address, or refused by a middleware",
}


def write_launch_reports(job: Job, launch: Launch) -> None:
    write_reports(LaunchFigures(job, launch).report_data(), job.launch_folder(launch))


class LaunchFigures:
    def __init__(self, job: Job, launch: Launch) -> None:
        self._job = job
        self._db = job.db
        self._launch = launch
        self._store = SqliteStore(job.db, owner=0)

    def report_data(self) -> data.ReportData:
        launch = self._launch
        return data.ReportData(
            name=self._job.note("name") or self._job.folder.name,
            launch=launch.name,
            status=launch.status or "Running",
            started=launch.started,
            duration=self.seconds(),
            totals=self.totals(),
            seeds=data.Rows(self.seeds),
            hosts=data.Rows(self.hosts),
            mime_types=[data.MimeRow(*row) for row in self._counts("mime")],
            statuses=[data.StatusRow(int(status), urls) for status, urls, _ in self._counts("status")],
            sources=data.Rows(self.sources),
            queues=data.Rows(self.queues),
            left_out=list(self.left_out()),
            traps=data.Rows(self.traps),
            failures=[failure for failure in self._unsuccessful() if not Status.is_disregard(failure.status)],
            progress=data.Rows(partial(read_progress, self._job.launch_folder(launch) / PROGRESS_LOG)),
            archives=list(self.archives()),
            sections=[data.Section(audit.TITLE, audit.summary(self._job.launch_folder(launch)))],
        )

    def seconds(self) -> float:
        return self._store.count(*MILLISECONDS).urls / 1000

    def totals(self) -> data.Totals:
        counts = {outcome: self._store.count("outcome", outcome) for outcome in OUTCOMES}
        sizes = {f"{outcome}_bytes": counts[outcome].size for outcome in SUCCESSES}
        return data.Totals(**{name: count.urls for name, count in counts.items()}, **sizes, queued=self._store.queued())

    def seeds(self) -> Iterator[data.SeedRow]:
        return map(data.SeedRow._make, self._db.execute(f"{_SEEDS} ORDER BY 2, 1", self._launch.results_from))

    def some_seeds(self, containing: str, limit: int) -> list[data.SeedRow]:
        query = f"{_SEEDS} WHERE instr(seeds.url, ?) ORDER BY seeds.key LIMIT ?"
        return list(map(data.SeedRow._make, self._db.execute(query, self._launch.results_from, containing, limit)))

    def any_seed_answered(self) -> bool:
        """A seed that has no result was done before this launch took over from another crawler's journal."""
        query = """SELECT 1 FROM seeds LEFT JOIN results ON results.key = seeds.key AND launch >= ?
            WHERE coalesce(status, 1) > 0 LIMIT 1"""
        return bool(self._db.row(query, self._launch.results_from)) or not self._db.row("SELECT 1 FROM seeds LIMIT 1")

    def hosts(self) -> Iterator[data.HostRow]:
        sums = [f"sum({unit} * (outcome = '{outcome}'))" for outcome in SUCCESSES for unit in ("urls", "size")]
        rows = self._db.execute(
            f"""SELECT host, {", ".join(sums)},
                sum(urls * (outcome = 'robots_denied')), sum(urls * (outcome = 'queued'))
            FROM (
                SELECT substr(key, 1, instr(key, ' ') - 1) AS host,
                    substr(key, instr(key, ' ') + 1) AS outcome, urls, size
                FROM counts WHERE kind = 'host'
                UNION ALL SELECT {_QUEUE_HOST}, 'queued', size, 0 FROM queues WHERE size
            ) GROUP BY host ORDER BY sum(urls * (outcome NOT IN ('robots_denied', 'queued'))) DESC, host"""
        )
        return (data.HostRow(*counts, host=host) for host, *counts in rows)

    def sources(self) -> Iterator[data.SourceRow]:
        for key, urls, _ in self._counts("source"):
            seed, _, host = key.rpartition(" ")
            yield data.SourceRow(seed, host, urls)

    def queues(self) -> Iterator[data.QueueRow]:
        now = time.time()
        for queue in self._store.queue_states():
            state = "retired" if queue.retired else "snoozed" if queue.wake > now else "ready"
            wake = queue.wake if state == "snoozed" else 0.0
            yield data.QueueRow(queue.name, state, queue.size, queue.precedence, queue.spent, wake)

    def left_out(self) -> Iterator[data.LeftOut]:
        db = self._db
        for reason, urls in db.execute(
            "SELECT reason, count(*) FROM dropped GROUP BY reason ORDER BY 2 DESC"
        ).fetchall():
            examples = db.execute("SELECT url FROM dropped WHERE reason = ? LIMIT ?", reason, _EXAMPLES)
            yield data.LeftOut(reason, urls, [url for (url,) in examples])
        for row in self._unsuccessful():
            if Status.is_disregard(row.status):
                yield data.LeftOut(_DISREGARDS.get(Status(row.status), row.note), row.urls, row.examples)
        yield from self.held_back()

    def held_back(self) -> list[data.LeftOut]:
        query = "SELECT retired, sum(size), min(name) FROM queues WHERE retired != '' AND size GROUP BY retired"
        return [data.LeftOut(f"queue retired: {why}", urls, [name]) for why, urls, name in self._db.execute(query)]

    def traps(self) -> Iterator[data.Trap]:
        query = "SELECT reason, host, count(*), min(key) FROM dropped WHERE reason GLOB ? GROUP BY reason, host"
        rows = [row for rule in sorted(TRAP_RULES) for row in self._db.execute(query, f"{rule}:*")]
        return map(data.Trap._make, sorted(rows, key=lambda row: -row[2]))

    def archives(self) -> Iterator[data.ArchiveFile]:
        folder = self._job.launch_folder(self._launch)
        query = "SELECT name, path, length, sha256 FROM files WHERE launch = ? AND closed ORDER BY path"
        for name, path, length, sha256 in self._db.execute(query, self._launch.number).fetchall():
            if not sha256 and (folder / path).exists():  # A crash took the running digest with it.
                with (folder / path).open("rb") as file:
                    sha256 = hashlib.file_digest(file, "sha256").hexdigest()
                self._db.execute("UPDATE files SET sha256 = ? WHERE name = ?", sha256, name)
            if sha256:
                yield data.ArchiveFile(Path(path), length, sha256)

    def _counts(self, kind: str) -> Iterator[tuple[str, int, int]]:
        return self._db.execute("SELECT key, urls, size FROM counts WHERE kind = ? ORDER BY urls DESC, key", kind)

    def _unsuccessful(self) -> Iterator[data.Failure]:
        db, launch = self._db, self._launch.number
        source = "FROM results INDEXED BY results_failed WHERE launch = ? AND status <= 0"
        for status, urls in db.execute(
            f"SELECT status, count(*) {source} GROUP BY 1 ORDER BY 2 DESC", launch
        ).fetchall():
            rows = db.execute(f"SELECT url, note {source} AND status = ? LIMIT ?", launch, status, _EXAMPLES).fetchall()
            yield data.Failure(status, rows[0][1], urls, [url for url, _ in rows])
