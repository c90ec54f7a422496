"""Reading a launch's WARC files back into the rows that its commits had stored."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from scrapy_archival.formats.cdx import cdxj_line
from scrapy_archival.formats.crawl_log import log_line, parse_line
from scrapy_archival.formats.layout import CRAWL_LOG
from scrapy_archival.formats.reading import OnDamage, read_records
from scrapy_archival.formats.reading_captures import as_capture, grouped, parsed
from scrapy_archival.formats.reading_heads import date_seconds
from scrapy_archival.formats.stamps import digits14
from scrapy_archival.formats.warc import payload_digest
from scrapy_archival.frontier.database import rows_of
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.job.commit import Commit, Ledger, Payload
from scrapy_archival.job.dedup import checksum, may_share_payload
from scrapy_archival.job.directory import Job, Launch
from scrapy_archival.job.intake import RECOVERED, RECOVERED_LINKS, RECOVERED_PREREQUISITES
from scrapy_archival.job.recorder import result_of
from scrapy_archival.job.steps import Work
from scrapy_archival.model import Body, Candidate, Capture
from scrapy_archival.urls import authority
from scrapy_archival.urls.canonical import SeenKey

_ROWS_AT_ONCE = 20_000
_ASKED_AGAIN = frozenset({304, 401, 407, 408, 429})  # And from 500 up


class Rereader:
    """The records say what was fetched. What is left of the log adds the failures, which have no record.

    Only the crawl's command knows its scope, so the links are left for its next run to judge.
    """

    def __init__(self, job: Job, launch: Launch, log: IO[bytes], index: IO[bytes], *, keep_links: bool) -> None:
        self._db = job.db
        self._ledger = Ledger(job, launch, 0, SqliteStore(job.db, owner=0))
        self._log = log
        self._index = index
        self._keep_links = keep_links
        self._key_of = SeenKey()
        self._commit = Commit()
        self._spent: Counter[str] = Counter()

    def read(self, warcs: list[Path], on_damage: OnDamage) -> int:
        """Returns how many captures there were."""
        self._db.execute("CREATE TEMP TABLE IF NOT EXISTS sizes (digest PRIMARY KEY, size) WITHOUT ROWID")
        self._db.execute("CREATE TEMP TABLE logged (url, second, status, line)")
        self._db.execute("CREATE INDEX logged_fetches ON logged (url, second)")
        self._read_log()
        captures = 0
        for path in warcs:
            for capture, date in _dated_captures(path, on_damage):
                self._take(capture, date)
                capture.close()
                captures += 1
        self._commit.batch.facts["launch", RECOVERED] = "1"
        self._save()
        self._db.execute("DROP TABLE logged")
        return captures

    def _read_log(self) -> None:
        path = self._ledger.folder / CRAWL_LOG
        if not path.exists():
            return
        with path.open("rb") as lines:
            for data in lines:
                line = parse_line(data.decode(errors="replace")) if data.endswith(b"\n") else None
                if line and line.status > 0:
                    self._db.execute(
                        "INSERT INTO logged VALUES (?, ?, ?, ?)", line.url, line.fetch[:14], line.status, data
                    )
                elif line:
                    candidate = Candidate(line.url, line.hops, line.via, line.seed)
                    failure = Capture(candidate, date_seconds(line.time), status=line.status)
                    failure.annotations += line.annotations
                    self._finish(failure, data)

    def _take(self, capture: Capture, date: str) -> None:
        candidate, place = capture.candidate, capture.place
        capture.digest = capture.digest or payload_digest(capture.payload)
        self._index.write(cdxj_line(capture))
        if capture.original:
            if capture.status != 304:  # The log and the counts go by the size that was fetched.
                capture.body = capture.payload = Body()
                capture.body.size = self._db.value("SELECT size FROM sizes WHERE digest = ?", capture.digest) or 0
        elif place and may_share_payload(capture):
            payload = Payload(capture.digest, checksum(capture), capture.url, date, capture.record_id, *place[:2])
            self._commit.payloads.append(payload)
            self._db.execute("REPLACE INTO sizes VALUES (?, ?)", capture.digest, capture.payload.size)
        if not candidate.hops and not candidate.seed:
            return  # Its metadata record is damaged. Only a new fetch gives its links.
        if self._keep_links:
            self._keep(capture)
        line = self._db.value(
            "DELETE FROM logged WHERE rowid = "
            "(SELECT min(rowid) FROM logged WHERE url = ? AND second = ? AND status = ?) RETURNING line",
            capture.url,
            digits14(capture.started),
            int(capture.status),
        )
        if line or not _may_be_repeated(capture):
            if self._keep_links and candidate.hops.endswith("P"):
                self._keep_prerequisite(capture)
            self._finish(capture, line or log_line(capture, capture.started + capture.duration, 1))

    def _keep(self, capture: Capture) -> None:
        """A URL may be in scope by one path and not by another, so each path to it is kept."""
        facts = self._commit.batch.facts
        for url, hop, _ in capture.links:
            link = capture.candidate.follow(url, hop)
            if (name := (RECOVERED_LINKS, f"{link.depth:05} {link.hops} {url}")) not in facts:
                facts[name] = json.dumps([url, link.hops, link.via, link.seed])

    def _keep_prerequisite(self, capture: Capture) -> None:
        """What robots.txt allows depends on the command's user agent, so the next run reads it, from this record."""
        file, offset, _ = capture.place or ("", 0, 0)
        self._commit.batch.facts[RECOVERED_PREREQUISITES, capture.url] = json.dumps([file, offset])

    def _finish(self, capture: Capture, line: bytes) -> None:
        commit, candidate = self._commit, capture.candidate
        work = Work(capture, self._key_of(capture.url), is_document=not candidate.hops.endswith("P"))
        self._log.write(line)
        commit.results.append(result_of(work, self._ledger.launch.number, capture.started))
        commit.tally.add(capture, work.is_document)
        if not candidate.hops:
            redirect = next((link.url for link in capture.links if link.hop == "R"), "")
            commit.seeds[work.key] = (work.key, capture.url, redirect)
        if work.is_document and capture.status > 0:
            self._spent[authority(capture.url)] += 1
        if len(commit.results) + len(commit.batch.facts) >= _ROWS_AT_ONCE:
            self._save()

    def _save(self) -> None:
        commit, self._commit = self._commit, Commit()
        commit.batch.counts.update(commit.tally.counts())
        self._ledger.save(commit, time.time())
        self._db.execute_rows(
            f"INSERT INTO queues (name, spent) {rows_of(2)} ON CONFLICT DO UPDATE SET spent = spent + excluded.spent",
            self._spent.items(),
        )
        self._spent.clear()


def _dated_captures(path: Path, on_damage: OnDamage) -> Iterator[tuple[Capture, str]]:
    for group in grouped(read_records(path, parsed, on_damage)):
        if capture := as_capture(group):
            yield capture, group[0][0].date


def _may_be_repeated(capture: Capture) -> bool:
    """An attempt that is to be repeated is archived but not logged."""
    if capture.status == 304 and capture.original:
        return False
    is_refusal = capture.is_http and (capture.status in _ASKED_AGAIN or capture.status >= 500)
    return is_refusal or capture.truncated == "disconnect"
