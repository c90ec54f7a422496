"""The frontier's store in the job's own database."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator

from scrapy_archival.frontier.database import Database, rows_of
from scrapy_archival.frontier.store import (
    DEFAULT_PRECEDENCE,
    PREREQUISITE,
    RETIRED_BY_OPERATOR,
    Batch,
    Count,
    Entry,
    Position,
    QueueState,
    Update,
)

_ENTRY = ", ".join(Entry._fields)
_STORED_ENTRY = _ENTRY.replace("key", "nullif(key, url)")  # Most keys are the URL itself.
_LOADED_ENTRY = _ENTRY.replace("key", "coalesce(key, url)")
_STATE = ", ".join(QueueState._fields)
_WAITING = "owner IS NULL AND size > 0 AND retired = ''"
_NEW_ENTRIES = f"WITH new ({_ENTRY}) AS ({rows_of(len(Entry._fields))})"
_LISTED = "(SELECT value FROM json_each(?1))"
_SEQ_BITS = 36
_INBOX_AT_ONCE = 50_000
_QUEUED = ("frontier", "queued")

#: The tables that hold one launch's frontier.
TABLES = ("seen", "entries", "queues", "inbox", "facts", "counts")
SCHEMA = f"""
CREATE TABLE seen (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE entries ({_ENTRY}, PRIMARY KEY (queue, priority, seq)) WITHOUT ROWID;
CREATE TABLE queues (
    name TEXT PRIMARY KEY, size DEFAULT 0, precedence DEFAULT {DEFAULT_PRECEDENCE}, wake DEFAULT 0, pause DEFAULT 0,
    failures DEFAULT 0, spent DEFAULT 0, retired DEFAULT '', owner, waiting_since
) WITHOUT ROWID;
CREATE INDEX queues_waiting ON queues (precedence, waiting_since) WHERE {_WAITING};
CREATE INDEX queues_held ON queues (owner) WHERE owner IS NOT NULL;
CREATE TABLE inbox (number INTEGER PRIMARY KEY, due, {_ENTRY});
CREATE INDEX inbox_due ON inbox (due);
CREATE TABLE facts (kind, key, value, PRIMARY KEY (kind, key)) WITHOUT ROWID;
CREATE TABLE counts (kind, key, urls, size, PRIMARY KEY (kind, key)) WITHOUT ROWID;
"""


class SqliteStore:
    """A :class:`~scrapy_archival.frontier.store.Store`. *owner* is a number that no earlier run of the job had."""

    def __init__(self, database: Database, owner: int) -> None:
        self._db = database
        self._owner = owner

    @property
    def first_seq(self) -> int:
        return self._owner << _SEQ_BITS

    def unseen(self, keys: Collection[str]) -> set[str]:
        if not keys:
            return set()
        query = (
            "SELECT json_group_array(value) FROM json_each(?) WHERE EXISTS (SELECT 1 FROM seen WHERE seen.key = value)"
        )
        return set(keys).difference(json.loads(self._db.value(query, json.dumps(list(keys)))))

    def head(self, queue: str, start: Position, limit: int) -> list[Entry]:
        source = "SELECT * FROM entries WHERE queue = ? AND (priority, seq) >= (?, ?) ORDER BY priority, seq LIMIT ?"
        return list(map(Entry._make, self._db.packed_rows(_LOADED_ENTRY, source, queue, *start, limit)))

    def fact(self, kind: str, key: str) -> str | None:
        value: str | None = self._db.value("SELECT value FROM facts WHERE kind = ? AND key = ?", kind, key)
        return value

    def count(self, kind: str, key: str) -> Count:
        return Count(*self._db.row("SELECT urls, size FROM counts WHERE kind = ? AND key = ?", kind, key) or ())

    def save(self, batch: Batch, now: float) -> None:
        db = self._db
        db.execute_rows("INSERT OR IGNORE INTO seen SELECT value FROM json_each(?)", sorted(batch.seen))
        db.execute_rows(
            f"{_NEW_ENTRIES} REPLACE INTO entries SELECT {_STORED_ENTRY} FROM new",
            batch.added.values(),
        )
        db.execute_rows(f"DELETE FROM entries WHERE (queue, priority, seq) IN ({rows_of(3)})", batch.removed)
        db.execute_rows(f"DELETE FROM inbox WHERE number IN {_LISTED}", batch.received)
        self._save_queues(batch, now)
        db.execute_rows(f"REPLACE INTO facts {rows_of(3)}", [(*name, value) for name, value in batch.facts.items()])
        self._add_counts([(*name, *count) for name, count in batch.counts.items()])
        db.execute_rows(
            f"INSERT INTO inbox (due, {_ENTRY}) {rows_of(1 + len(Entry._fields))}",
            [(due, *entry) for due, entry in batch.postponed],
        )
        self._offer(batch, now)

    def exchange(self, wanted: int, now: float) -> Update:
        db, update = self._db, Update()
        waiting = f"SELECT name FROM queues WHERE {_WAITING}"
        if wanted and db.row(f"{waiting} LIMIT 1"):
            with db.transaction():
                source = f"SELECT * FROM queues WHERE {_WAITING} ORDER BY precedence, waiting_since LIMIT ?"
                update.leased = list(map(QueueState._make, db.packed_rows(_STATE, source, wanted)))
                db.execute_rows(
                    f"UPDATE queues SET owner = ?2 WHERE name IN {_LISTED}",
                    [state.name for state in update.leased],
                    self._owner,
                )
        source = "SELECT inbox.* FROM inbox CROSS JOIN queues ON name = queue WHERE due <= ? AND owner = ? LIMIT ?"
        rows = db.packed_rows(f"number, {_ENTRY}", source, now, self._owner, _INBOX_AT_ONCE)
        update.inbox = [(row[0], Entry._make(row[1:])) for row in rows]
        update.waiting = bool(db.row(f"{waiting} LIMIT 1"))
        update.elsewhere = bool(db.row("SELECT 1 FROM inbox LIMIT 1"))
        update.queued = self.queued()
        return update

    def queued(self) -> int:
        return self.count(*_QUEUED).urls

    def free_leases(self, now: float, least_pause: float) -> None:
        """Take back the queues of dead owners, who may have made a request the moment before they died."""
        self._db.execute(
            "UPDATE queues SET owner = NULL, wake = max(wake, ? + max(pause, ?)) WHERE owner IS NOT NULL",
            now,
            least_pause,
        )

    def revive(self) -> None:
        """Give the queues that a budget or quota has retired another chance."""
        self._db.execute("UPDATE queues SET retired = '' WHERE retired NOT IN ('', ?)", RETIRED_BY_OPERATOR)

    def queue_states(self) -> Iterator[QueueState]:
        """The queues that are not empty, longest first."""
        return map(QueueState._make, self._db.execute(f"SELECT {_STATE} FROM queues WHERE size ORDER BY size DESC"))

    def entries(self) -> Iterator[Entry]:
        """All that is queued or postponed."""
        query = f"SELECT {_LOADED_ENTRY} FROM entries UNION ALL SELECT {_ENTRY} FROM inbox"
        return map(Entry._make, self._db.execute(query))

    def _save_queues(self, batch: Batch, now: float) -> None:
        db = self._db
        names = json.dumps([state.name for state in batch.queues])
        before = db.value(f"SELECT total(size) FROM queues WHERE name IN {_LISTED}", names)
        if growth := sum(state.size for state in batch.queues) - int(before):
            self._add_counts([(*_QUEUED, growth, 0)])
        changes = ", ".join(f"{column} = excluded.{column}" for column in QueueState._fields[1:])
        db.execute_rows(
            f"INSERT INTO queues ({_STATE}) {rows_of(len(QueueState._fields))} ON CONFLICT DO UPDATE SET {changes}",
            batch.queues,
        )
        db.execute_rows(
            f"UPDATE queues SET owner = NULL, waiting_since = max(?2, wake) WHERE name IN {_LISTED}",
            batch.released,
            now,
        )

    def _add_counts(self, rows: list[tuple[str, str, int, int]]) -> None:
        self._db.execute_rows(
            f"INSERT INTO counts {rows_of(4)} ON CONFLICT DO UPDATE "
            "SET urls = urls + excluded.urls, size = size + excluded.size",
            rows,
        )

    def _offer(self, batch: Batch, now: float) -> None:
        """Admit what is offered or due to queues that nobody holds, and pass the rest on to the holders."""
        db = self._db
        held = "EXISTS (SELECT 1 FROM queues WHERE name = queue AND owner IS NOT NULL)"
        due = f"FROM inbox WHERE due <= ? AND NOT {held}"
        if not batch.offered and not db.row(f"SELECT 1 {due} LIMIT 1", now):
            return
        # The primary key drops repeats, and puts the keys in the order of the seen set's pages.
        db.execute(f"CREATE TEMP TABLE IF NOT EXISTS offers ({_ENTRY}, copy, PRIMARY KEY (key, copy)) WITHOUT ROWID")
        into_offers = f"INSERT OR IGNORE INTO offers SELECT {_ENTRY}, force * seq"
        db.execute(f"{into_offers} {due}", now)
        db.execute(f"DELETE {due}", now)
        db.execute_rows(f"{_NEW_ENTRIES} {into_offers} FROM new", batch.offered)
        db.execute("DELETE FROM offers WHERE NOT force AND EXISTS (SELECT 1 FROM seen WHERE seen.key = offers.key)")
        if db.execute(f"INSERT INTO inbox (due, {_ENTRY}) SELECT 0, {_ENTRY} FROM offers WHERE {held}").rowcount:
            db.execute(f"DELETE FROM offers WHERE {held}")
        db.execute("INSERT OR IGNORE INTO seen SELECT key FROM offers")
        admitted = db.execute(f"INSERT INTO entries SELECT {_STORED_ENTRY} FROM offers").rowcount
        self._add_counts([(*_QUEUED, admitted, 0)])
        db.execute(
            """INSERT INTO queues (name, size, waiting_since)
            SELECT queue, count(*), ? FROM offers WHERE true GROUP BY queue
            ON CONFLICT DO UPDATE
            SET size = size + excluded.size, waiting_since = iif(size, waiting_since, excluded.waiting_since)""",
            now,
        )
        # Another host is waiting for each prerequisite. The queue's holder retires it again after fetching that.
        db.execute(
            "UPDATE queues SET retired = '' WHERE name IN (SELECT queue FROM offers WHERE priority = ?)", PREREQUISITE
        )
        db.execute_rows(
            f"WITH new (queue, value) AS ({rows_of(2)}) "
            "UPDATE queues SET precedence = value FROM new WHERE name = queue",
            batch.precedences.items(),
        )
        db.execute("DELETE FROM offers")
