"""Whether records, indexes and logs agree. The facts go into a temporary database, so that memory stays flat."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from scrapy_archival.formats.cdx import IndexEntry
from scrapy_archival.formats.cdx_key import index_key
from scrapy_archival.formats.crawl_log import LogLine
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.reading import Damage
from scrapy_archival.formats.reading_captures import is_not_modified, original_of
from scrapy_archival.formats.reading_heads import Record, date_digits
from scrapy_archival.formats.stamps import bare_digest

Rows = list[tuple[object, ...]]

_HERITRIX_UNWRITTEN = ("status", "scheme", "identicalDigest", "size")
_BATCH = 2000
_RECENT_EMBEDS = 20_000
_SCHEMA = """
    CREATE TABLE known (key, url, timestamp, digest, is_revisit);
    CREATE TABLE revisit (file, offset, url, original_url, original_key, original_timestamp, digest);
    CREATE TABLE embed (url, page, UNIQUE (url) ON CONFLICT IGNORE);
    CREATE TABLE outcome (url, status, UNIQUE (url) ON CONFLICT REPLACE);

    -- These are of one holding at a time.
    CREATE TABLE record (file, offset, url, timestamp, status, digest, other_digest, wants_line);
    CREATE TABLE wanted (signature, file, offset, url, is_required);
    CREATE TABLE indexed (signature, file, offset, url);
    CREATE TABLE logged (url, timestamp, status, digest, wants_record);
    CREATE INDEX record_url ON record (url, timestamp);
    CREATE INDEX logged_url ON logged (url, timestamp);
"""


class MissingEmbed(NamedTuple):
    url: str
    page: str  #: The first that embeds it
    status: int | None  #: What the log says of it


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._database.executescript(_SCHEMA)
        self._database.create_function("index_key", 1, index_key, deterministic=True)
        self._pending: dict[str, Rows] = {}
        self._store: Callable[[str, Rows], object] = self._insert
        self._recent_embeds: set[bytes] = set()

    @contextmanager
    def diverted(self, send: Callable[[str, Rows], object]) -> Iterator[None]:
        """In a copy of the process, which must leave the database alone: *send* what is added, for :meth:`adopt`."""
        self._pending, self._store = {}, send
        yield
        self._flush()

    def adopt(self, table: str, rows: Rows) -> None:
        self._flush()
        self._insert(table, rows)

    def know(self, entry: IndexEntry) -> None:
        """Note a capture that revisits and pages may refer to."""
        self._add("known", entry.key, entry.url, entry.timestamp, bare_digest(entry.digest), entry.is_revisit)

    def add_revisit(self, file: str, record: Record) -> None:
        url, date, digest, *_ = original_of(record)
        timestamp = date and date_digits(date)
        self._add("revisit", file, record.place.offset, record.url, url, index_key(url), timestamp, bare_digest(digest))

    def add_embeds(self, page: str, urls: list[bytes]) -> None:
        if len(self._recent_embeds) > _RECENT_EMBEDS:
            self._recent_embeds.clear()
        for url in set(urls).difference(self._recent_embeds):
            self._recent_embeds.add(url)
            self._add("embed", url.decode(errors="replace"), page)

    def add_for_log(self, file: str, record: Record, entry: IndexEntry, other_digest: str) -> None:
        # An attempt that is to be repeated gets no line until the last, which a stopped crawl has yet to make.
        may_be_repeated = entry.status in (401, 407, 408, 429) or entry.status >= 500 or _is_cut(record)
        digest = "" if is_not_modified(record) else entry.digest
        described = (entry.url, entry.timestamp, entry.status, digest, other_digest)
        self._add("record", file, entry.place.offset, *described, record.type != "metadata" and not may_be_repeated)

    def add_for_index(self, file: str, record: Record, signature: str, *, is_required: bool) -> None:
        self._add("wanted", signature, file, record.place.offset, record.url, is_required)

    def index_problems(self, name: str, lines: Iterable[tuple[str, IndexEntry]]) -> Iterator[Damage | str]:
        """Compare an index, as signatures and entries, with the records given to :meth:`add_for_index`."""
        for signature, entry in lines:
            self._add("indexed", signature, one_line(entry.place.file), entry.place.offset, entry.url)
        for file, offset, url in self._query("""
            SELECT file, offset, url FROM wanted
            WHERE is_required AND signature NOT IN (SELECT signature FROM indexed)
        """):
            yield Damage(file, offset, f"the record of {url} has no line, or a wrong one, in {name}")
        for file, offset, url in self._query(
            "SELECT file, offset, url FROM indexed WHERE signature NOT IN (SELECT signature FROM wanted)"
        ):
            yield f"{name}: the line for {url} matches no record at offset {offset} of {file}"
        self._database.executescript("DELETE FROM wanted; DELETE FROM indexed")

    def log_problems(self, name: str, lines: Iterable[LogLine], writer: str) -> Iterator[Damage | str]:
        """Compare a log with the records given to :meth:`add_for_log`, which are those of *writer*."""
        for line in lines:
            is_written = line.status > 0 and not _is_unwritten(line, writer)
            self._add("logged", line.url, line.fetch[:14], line.status, line.digest, is_written)
            self._add("outcome", line.url, line.status)
        for url, timestamp, status in self._query("""
            SELECT url, timestamp, status FROM logged AS l WHERE wants_record AND NOT EXISTS (
                SELECT 1 FROM record AS r
                WHERE r.url = l.url AND (r.timestamp = l.timestamp OR l.timestamp = '') AND r.status IN (0, l.status)
                AND ('' IN (l.digest, r.digest) OR l.digest IN (r.digest, r.other_digest)))
        """):
            yield f"{name}: no record agrees with the line for {url}, fetched at {timestamp} with status {status}"
        for file, offset, url in self._query(
            "SELECT file, offset, url FROM record WHERE wants_line AND url NOT IN (SELECT url FROM logged)"
        ):
            yield Damage(file, offset, f"the record of {url} has no line in {name}")
        self._database.executescript("DELETE FROM record; DELETE FROM logged")

    def orphans(self) -> Iterator[Damage]:
        """The revisits whose original is not known."""
        if not any(self._query("SELECT 1 FROM revisit LIMIT 1")):
            return
        self._database.executescript("""
            CREATE INDEX known_digest ON known (digest, timestamp) WHERE NOT is_revisit;
            CREATE INDEX known_key ON known (key) WHERE NOT is_revisit;
        """)
        for file, offset, url, original_url, timestamp in self._query("""
            SELECT file, offset, url, original_url, original_timestamp FROM revisit AS r WHERE NOT CASE
                WHEN r.digest = '' THEN EXISTS (SELECT 1 FROM known WHERE NOT is_revisit AND key = original_key)
                WHEN original_timestamp = '' THEN EXISTS (
                    SELECT 1 FROM known WHERE NOT is_revisit AND digest = r.digest)
                ELSE EXISTS (
                    SELECT 1 FROM known WHERE NOT is_revisit AND digest = r.digest AND timestamp = original_timestamp
                    AND (url = original_url OR key = original_key))
            END
        """):
            original = f"{original_url} of {timestamp}" if timestamp else original_url
            problem = f"the revisit of {url} lacks its original, {original}; name its archive with --originals"
            yield Damage(file, offset, problem)

    def missing_embeds(self) -> Iterator[MissingEmbed]:
        """Those that replay would not find under any spelling."""
        rows = self._query("""
            SELECT url, page, status FROM embed LEFT JOIN outcome USING (url)
            WHERE url GLOB '*://*' AND index_key(url) NOT IN (SELECT key FROM known) ORDER BY url
        """)
        return map(MissingEmbed._make, rows)

    def _add(self, table: str, *row: object) -> None:
        rows = self._pending.setdefault(table, [])
        rows.append(row)
        if len(rows) == _BATCH:
            self._flush()

    def _flush(self) -> None:
        while self._pending:
            self._store(*self._pending.popitem())

    def _insert(self, table: str, rows: Rows) -> None:
        self._database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def _query(self, query: str) -> sqlite3.Cursor:
        self._flush()
        return self._database.execute(query)


def _is_unwritten(line: LogLine, writer: str) -> bool:
    """We name the writer that passed a capture over, and Heritrix its reason."""
    notes = {note.removeprefix("unwritten:") for note in line.annotations if note.startswith("unwritten:")}
    return writer in notes or not notes.isdisjoint(_HERITRIX_UNWRITTEN)


def _is_cut(record: Record) -> bool:
    """An ARC record does not say."""
    return record.is_arc or (record.type == "response" and "warc-truncated" in record.fields)
