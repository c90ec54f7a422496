"""The commit point: sync the outputs, then store in one transaction all that depends on them."""

from __future__ import annotations

import json
import os
import sqlite3
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from scrapy_archival.frontier.database import LISTED, rows_of
from scrapy_archival.frontier.store import Batch, Store
from scrapy_archival.job import disk
from scrapy_archival.job.directory import WITNESS, Job, Launch
from scrapy_archival.job.lane_outputs import FileMark, publish
from scrapy_archival.job.tally import Tally
from scrapy_archival.model import Candidate, Status

COMMITS = "commits"  #: The job's note of how many there have been


class Result(NamedTuple):
    """How a URL ended in one launch."""

    key: str
    launch: int
    url: str
    hops: str
    via: str
    seed: str
    status: int
    note: str
    time: float
    mime: str = ""
    digest: str = ""
    file: str = ""
    offset: int = 0
    etag: str = ""
    modified: str = ""
    interval: float = 0.0  #: Until the next visit, when crawling continuously


class Payload(NamedTuple):
    """A record that later captures may refer to."""

    digest: str
    crc: int
    url: str
    date: str
    record_id: str
    file: str
    offset: int


class Dropped(NamedTuple):
    """A link that the scope refused."""

    key: str
    url: str
    hops: str
    via: str
    seed: str
    reason: str
    host: str

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.url, self.hops, self.via, self.seed)


# A failed visit must not hide an earlier one that was archived. A change of scope is noted, so that it can be undone.
_UPDATE_RESULT = (
    f"ON CONFLICT DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in Result._fields[2:])} "
    f"WHERE excluded.status > 0 OR status <= 0 OR excluded.status = {Status.OUT_OF_SCOPE:d}"
)


@dataclass(slots=True)
class Commit:
    """All that has happened since the last commit was sealed."""

    files: dict[Path, FileMark] = field(default_factory=dict)
    staged: list[tuple[str, str]] = field(default_factory=list)
    lines: defaultdict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))  #: By log
    results: list[Result] = field(default_factory=list)
    payloads: list[Payload] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    #: Keys that a narrower scope put out, and that are queued again
    taken_back: list[str] = field(default_factory=list)
    seeds: dict[str, tuple[str, str, str]] = field(default_factory=dict)  #: Key, URL and redirect, by key
    tally: Tally = field(default_factory=Tally)
    batch: Batch = field(default_factory=Batch)


class Ledger:
    """One owner's way of making things durable. Every method but :meth:`announce` runs on the commit's thread."""

    def __init__(self, job: Job, launch: Launch, owner: int, store: Store) -> None:
        self.job = job
        self.launch = launch
        self.owner = owner
        self.store = store
        self.folder = job.launch_folder(launch)
        self.staging = job.staging_folder(owner)
        self._renames_unsynced = False
        self._commits = 0
        self._logs: set[str] = set()  # Those that the database is known to have

    def announce(self, path: Path) -> None:
        """Note a file before it is created, so that recovery knows every file that is open."""
        self.job.db.execute(
            "INSERT INTO files VALUES (?, ?, ?, ?, 0, '', false)",
            path.name,
            self.launch.number,
            str(path.relative_to(self.folder)),
            self.owner,
        )

    def sync(self, commit: Commit) -> None:
        for mark in commit.files.values():
            os.fsync(mark.descriptor)
            if mark.sha256:
                os.close(mark.descriptor)
        # This commit forgets the last one's list of staged files, so their renaming must be on disk too.
        if commit.staged or self._renames_unsynced:
            disk.sync_volume(self.folder)

    def save(self, commit: Commit, now: float) -> None:
        """After a failure, this may be called again."""
        db, launch = self.job.db, self.launch.number
        for path in commit.lines.keys() - self._logs:
            self._announce_log(path)
        with db.transaction():
            for path, lines in commit.lines.items():
                self._append(path, b"".join(lines))
            for mark in commit.files.values():
                db.execute("UPDATE files SET length = ?, sha256 = ? WHERE name = ?", *mark[2:], mark.path.name)
            if commit.staged or self._renames_unsynced:
                db.execute("UPDATE runs SET staged = ? WHERE owner = ?", json.dumps(commit.staged), self.owner)
            db.execute_list(f"DELETE FROM results WHERE key IN {LISTED} AND launch = ?2", commit.taken_back, launch)
            db.execute_rows(f"INSERT INTO results {rows_of(len(Result._fields))} {_UPDATE_RESULT}", commit.results)
            db.execute_rows(f"REPLACE INTO payloads {rows_of(len(Payload._fields))}", commit.payloads)
            db.execute_rows(
                f"INSERT INTO seeds {rows_of(3)} ON CONFLICT DO UPDATE SET redirect = excluded.redirect "
                "WHERE excluded.redirect != ''",
                commit.seeds.values(),
            )
            # A URL that one path leads to out of scope may be reached by another that is in it.
            db.execute_rows(
                f"INSERT INTO dropped {rows_of(len(Dropped._fields))} AND NOT EXISTS "
                "(SELECT 1 FROM results WHERE results.key = column1 AND launch = ?) "
                "ON CONFLICT DO UPDATE SET url = excluded.url, hops = excluded.hops, via = excluded.via, "
                "seed = excluded.seed, reason = excluded.reason WHERE reason != excluded.reason",
                commit.dropped,
                launch,
            )
            db.execute_list(f"DELETE FROM dropped WHERE key IN {LISTED}", [result.key for result in commit.results])
            self.store.save(commit.batch, now)
            if commit.files:
                self._commits = int(self.job.note(COMMITS) or 0) + 1
                self.job.set_note(COMMITS, str(self._commits))

    def publish(self, commit: Commit) -> None:
        """Give complete files their final names. After a failure, this may be called again."""
        for mark in commit.files.values():
            if mark.sha256:
                close_file(self.job, mark.path)
        publish(self.staging, self.folder, commit.staged)
        self._renames_unsynced = bool(commit.staged)
        if commit.files:
            # This tells state from a backup, for which the files are rightly too long, from the state after a crash.
            with suppress(OSError):
                (self.folder / WITNESS).write_text(f"{self._commits:020}")  # One width, as workers may race

    def _announce_log(self, path: str) -> None:
        """Recovery cuts back only the logs that it knows, and so never a file that somebody else has put there."""
        target = self.folder / path
        length = target.stat().st_size if target.exists() else 0
        self.job.db.execute("INSERT OR IGNORE INTO logs VALUES (?, ?, ?)", self.launch.number, path, length)
        self._logs.add(path)

    def _append(self, path: str, data: bytes) -> None:
        """The transaction's lock lets all workers share one log."""
        db, target = self.job.db, self.folder / path
        length = db.value("SELECT length FROM logs WHERE launch = ? AND path = ?", self.launch.number, path)
        disk.make_folder(target.parent)
        descriptor = os.open(target, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            # A log that somebody has moved away or emptied starts afresh.
            length = min(length, os.fstat(descriptor).st_size)
            try:
                disk.write_at(descriptor, data, length)
            except OSError:
                os.ftruncate(descriptor, length)
                raise
            os.ftruncate(descriptor, length + len(data))
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        if not length:
            disk.sync_path(target.parent)
        db.execute("REPLACE INTO logs VALUES (?, ?, ?)", self.launch.number, path, length + len(data))


def close_file(job: Job, path: Path) -> None:
    """Rename a file whose final length is committed."""
    if disk.while_open(path).exists():
        disk.while_open(path).rename(path)
    disk.sync_path(path.parent)
    try:
        job.db.execute("UPDATE files SET closed = true WHERE name = ?", path.name)
    except sqlite3.Error as error:
        if not disk.is_full(error):  # Recovery will note it, at the latest when the crawl stops.
            raise
