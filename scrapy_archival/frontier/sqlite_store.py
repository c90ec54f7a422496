"""The frontier's store in the job's own database."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from scrapy_archival.frontier.database import LISTED, Database, rows_of
from scrapy_archival.frontier.sharing import fair_share
from scrapy_archival.frontier.store import (
    DEFAULT_PRECEDENCE,
    PREREQUISITE,
    QUEUE_COLUMNS,
    RETIRED_BY_OPERATOR,
    SLOTS,
    Batch,
    Count,
    Entry,
    Peer,
    Position,
    QueueState,
    Update,
)

_ENTRY = ", ".join(Entry._fields)
_STORED_ENTRY = _ENTRY.replace("key", "nullif(key, url)")  # Most keys are the URL itself.
_LOADED_ENTRY = _ENTRY.replace("key", "coalesce(key, url)")
_WAITING = "owner IS NULL AND size > 0 AND retired = ''"
_SPENT = f"retired NOT IN ('', '{RETIRED_BY_OPERATOR}')"
_NEW_ENTRIES = f"WITH new ({_ENTRY}) AS ({rows_of(len(Entry._fields))})"
_WAITING_COUNTED = 25_000  # For each owner. No owner holds more, so counting on would change no share.
_INBOX_AT_ONCE = 50_000
_QUEUED = ("frontier", "queued")
_CLOCK = ("frontier", "clock")

#: The tables that hold one launch's frontier.
TABLES = ("seen", "entries", "queues", "inbox", "facts", "counts", "owners", "news")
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
CREATE TABLE owners (owner INTEGER PRIMARY KEY, load, leasing, busy);
CREATE TABLE news (number INTEGER PRIMARY KEY AUTOINCREMENT, owner, kind, key, UNIQUE (kind, key));
"""


class SqliteStore:
    """A :class:`~scrapy_archival.frontier.store.Store`. *owner* is a number that no earlier run of the job had.

    Any number of processes may each :meth:`join` with a store of their own. Leases do not run out: whoever sees an
    owner die calls :meth:`free_leases` for it.
    """

    def __init__(self, database: Database, owner: int) -> None:
        self._db = database
        self._owner = owner
        self._news_read = 0

    def join(self) -> None:
        """From now on a share of the queues is kept for this owner, and nobody ends before hearing from it."""
        self._news_read = self._db.value("SELECT max(number) FROM news") or 0
        self._db.execute("INSERT OR IGNORE INTO owners VALUES (?, 0, true, true)", self._owner)

    @property
    def first_seq(self) -> int:
        return (self.count(*_CLOCK).urls + 1) * SLOTS + self._owner % SLOTS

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

    def originals(self, digests: Collection[str]) -> list[list[Any]]:
        return []

    def save(self, batch: Batch, now: float) -> None:
        db = self._db
        db.execute_list("INSERT OR IGNORE INTO seen SELECT value FROM json_each(?)", sorted(batch.seen))
        db.execute_rows(
            f"{_NEW_ENTRIES} REPLACE INTO entries SELECT {_STORED_ENTRY} FROM new",
            batch.added.values(),
        )
        db.execute_rows(f"DELETE FROM entries WHERE (queue, priority, seq) IN ({rows_of(3)})", batch.removed)
        db.execute_list(f"DELETE FROM inbox WHERE number IN {LISTED}", batch.received)
        self._save_queues(batch, now)
        self.save_facts(batch.facts)
        self.add_counts(batch.counts)
        self._save_standing(batch)
        db.execute_rows(
            f"INSERT INTO inbox (due, {_ENTRY}) {rows_of(1 + len(Entry._fields))}",
            [(due, *entry) for due, entry in batch.postponed],
        )
        self._offer(batch, now)

    def exchange(self, wanted: int, now: float) -> Update:
        db, update = self._db, Update()
        peers = list(map(Peer._make, db.packed_rows(", ".join(Peer._fields), "SELECT * FROM owners")))
        waiting = f"SELECT 1 FROM queues WHERE {_WAITING}"
        counted = db.value(f"SELECT count(*) FROM ({waiting} LIMIT ?)", _WAITING_COUNTED * len(peers[1:]) + 1)
        update.share = fair_share(peers, self._owner, counted)
        update.takers = sum(peer.leasing for peer in peers)
        wanted = min(wanted, update.share - sum(peer.load for peer in peers if peer.owner == self._owner))
        if wanted > 0 and counted:
            update.leased = self._lease(wanted)
        source = "SELECT inbox.* FROM inbox CROSS JOIN queues ON name = queue WHERE due <= ? AND owner = ? LIMIT ?"
        rows = db.packed_rows(f"number, {_ENTRY}", source, now, self._owner, _INBOX_AT_ONCE)
        update.inbox = [(row[0], Entry._make(row[1:])) for row in rows]
        update.facts = self._read_news()  # After the work, so that no work is known before the facts behind it.
        # One statement sees one moment, so work on its way from one place to another is not missed.
        update.waiting, update.elsewhere = map(
            bool,
            db.row(
                f"SELECT EXISTS ({waiting}), "
                "EXISTS (SELECT 1 FROM inbox) OR EXISTS (SELECT 1 FROM owners WHERE busy AND owner != ?)",
                self._owner,
            ),
        )
        update.queued, update.clock = self.queued(), self.count(*_CLOCK).urls
        return update

    def mirror_queues(self) -> None:
        """The table is the store."""

    def queued(self) -> int:
        return self.count(*_QUEUED).urls

    def free_leases(self, now: float, least_pause: float, owner: int | None = None) -> None:
        """Take back the queues of a dead owner, or of all, who may have made a request the moment before they died.

        Call it inside a transaction.
        """
        dead = "owner = coalesce(?1, owner)"
        self._db.execute(
            f"UPDATE queues SET owner = NULL, wake = max(wake, ?2 + max(pause, ?3)) WHERE owner IS NOT NULL AND {dead}",
            owner,
            now,
            least_pause,
        )
        self._db.execute(f"DELETE FROM owners WHERE {dead}", owner)

    def save_facts(self, facts: Mapping[tuple[str, str], str]) -> None:
        self._db.execute_rows(f"REPLACE INTO facts {rows_of(3)}", [(*name, value) for name, value in facts.items()])

    def add_counts(self, counts: Mapping[tuple[str, str], Count]) -> None:
        self._db.execute_rows(
            f"INSERT INTO counts {rows_of(4)} ON CONFLICT DO UPDATE "
            "SET urls = urls + excluded.urls, size = size + excluded.size",
            [(*name, *count) for name, count in counts.items()],
        )

    def set_queued(self, urls: int) -> None:
        """For the reports of a launch whose queues are in another store."""
        self.add_counts({_QUEUED: Count(urls - self.queued())})

    def has_spent_queues(self) -> bool:
        """Whether a budget or quota holds any URL back."""
        return bool(self._db.row(f"SELECT 1 FROM queues WHERE size AND {_SPENT} LIMIT 1"))

    def revive(self) -> None:
        """Give the queues that a budget or quota has retired another chance."""
        self._db.execute(f"UPDATE queues SET retired = '' WHERE {_SPENT}")

    def limit_postponement(self, now: float, longest: float) -> None:
        """Bring forward what is postponed for longer than this. With no time at all, forget what is postponed."""
        if longest:
            self._db.execute("UPDATE inbox SET due = ?1 WHERE due > ?1", now + longest)
        else:
            self._db.execute("DELETE FROM inbox WHERE due > 0")

    def queue_states(self) -> Iterator[QueueState]:
        """The queues that are not empty, longest first."""
        query = f"SELECT {QUEUE_COLUMNS} FROM queues WHERE size ORDER BY size DESC"
        return map(QueueState._make, self._db.execute(query))

    def queue_state(self, name: str) -> QueueState | None:
        row = self._db.row(f"SELECT {QUEUE_COLUMNS} FROM queues WHERE name = ?", name)
        return QueueState._make(row) if row else None

    def entries(self) -> Iterator[Entry]:
        """All that is queued or postponed."""
        query = f"SELECT {_LOADED_ENTRY} FROM entries UNION ALL SELECT {_ENTRY} FROM inbox"
        return map(Entry._make, self._db.execute(query))

    def _save_queues(self, batch: Batch, now: float) -> None:
        db = self._db
        names = json.dumps([state.name for state in batch.queues])
        before = db.value(f"SELECT total(size) FROM queues WHERE name IN {LISTED}", names)
        if growth := sum(state.size for state in batch.queues) - int(before):
            self.add_counts({_QUEUED: Count(growth)})
        changes = ", ".join(f"{column} = excluded.{column}" for column in QueueState._fields[1:])
        rows = rows_of(len(QueueState._fields))
        db.execute_rows(
            f"INSERT INTO queues ({QUEUE_COLUMNS}) {rows} ON CONFLICT DO UPDATE SET {changes}", batch.queues
        )
        db.execute_list(
            f"UPDATE queues SET owner = NULL, waiting_since = max(?2, wake) WHERE name IN {LISTED}",
            batch.released,
            now,
        )
        db.execute_list(f"UPDATE queues SET retired = '' WHERE owner IS NULL AND name IN {LISTED}", batch.revived)

    def _save_standing(self, batch: Batch) -> None:
        """Tell the other owners how this one stands, and which facts it has changed."""
        db, owner = self._db, self._owner
        if (ahead := batch.clock - self.count(*_CLOCK).urls) > 0:
            self.add_counts({_CLOCK: Count(ahead)})
        if batch.leaving:
            db.execute("DELETE FROM owners WHERE owner = ?", owner)
        standing = (batch.load, batch.leasing, batch.busy)
        db.execute("UPDATE owners SET load = ?, leasing = ?, busy = ? WHERE owner = ?", *standing, owner)
        if batch.facts and db.row("SELECT 1 FROM owners WHERE owner != ?", owner):
            db.execute_rows(f"REPLACE INTO news (owner, kind, key) {rows_of(3)}", [(owner, *n) for n in batch.facts])

    def _read_news(self) -> list[tuple[str, str]]:
        source = "SELECT * FROM news WHERE number > ?"
        rows = self._db.packed_rows("number, owner, kind, key", source, self._news_read)
        self._news_read = max((row[0] for row in rows), default=self._news_read)
        return [(kind, key) for _, owner, kind, key in rows if owner != self._owner]

    def _lease(self, wanted: int) -> list[QueueState]:
        db, owner = self._db, self._owner
        with db.transaction():
            source = f"SELECT * FROM queues WHERE {_WAITING} ORDER BY precedence, waiting_since LIMIT ?"
            leased = list(map(QueueState._make, db.packed_rows(QUEUE_COLUMNS, source, wanted)))
            db.execute_list(f"UPDATE queues SET owner = ?2 WHERE name IN {LISTED}", [s.name for s in leased], owner)
            db.execute("UPDATE owners SET load = load + ?1, busy = busy OR ?1 WHERE owner = ?2", len(leased), owner)
        return leased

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
        self.add_counts({_QUEUED: Count(admitted)})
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
