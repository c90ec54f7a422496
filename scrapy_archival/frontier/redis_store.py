"""The frontier's store in Redis, for a job that several machines share.

The commit point stays on the node: a batch is saved to an outbox in the node's own database, and shipped from there.
That database also has a copy of the facts, so that reading one needs no server, and the counts for the node's reports.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
import time
from collections.abc import Collection, Iterator
from typing import Any

from redis import RedisError

from scrapy_archival.errors import ArchiveError
from scrapy_archival.frontier import redis_scripts, redis_wire
from scrapy_archival.frontier.database import Database, rows_of
from scrapy_archival.frontier.quotas import USED_BY
from scrapy_archival.frontier.redis_originals import SharedOriginals
from scrapy_archival.frontier.redis_server import RedisServer
from scrapy_archival.frontier.sharing import fair_share
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.frontier.store import (
    DEFAULT_PRECEDENCE,
    QUEUE_COLUMNS,
    RETIRED_BY_OPERATOR,
    SLOTS,
    Batch,
    Count,
    Entry,
    Peer,
    Position,
    QueueState,
    StoreAwayError,
    Update,
)

logger = logging.getLogger(__name__)

# What a node has done about its own command. Shared, each node would take another's settings for a change of its own.
_OWN_FACTS = {("launch", key) for key in ("seeds", "seeds have logins", "scope", "scope changed", "journal")}
_VERSION = ("node", "version of facts")
_SURE_PART = 2 / 3  # Of a lease. The rest is for a request that was just begun to be sent.
_KEPT_SECONDS = 60.0  # Shipped batches are shipped again if Redis comes back without its last moments.
_QUEUES_AT_ONCE = 1000
_FAULTS = {
    "gone": "Redis at {} no longer has this launch. If a new one has begun, run the same command to join it; if Redis "
    "has lost its data, set appendonly yes there and begin again with ARCHIVE_NEW_LAUNCH=1.",
    "replaced": "Another process has joined the job at {} from a copy of this ARCHIVE_DIR. Give each node a new one.",
    "behind": "Redis at {} has come back without much of this node's work. Set appendonly yes there, and run the same "
    "command on every node, which will fetch that part again.",
}


class _FinishedError(Exception):
    """The launch is finished, and takes no more changes."""


def _unsure() -> Update:
    return Update(lease=0.0, elsewhere=True)


class RedisStore:
    """A :class:`~scrapy_archival.frontier.store.Store`. *node* is a name that stays with *database*."""

    def __init__(
        self, server: RedisServer, launch: str, database: Database, node: str, least_pause: float, *, dedup: bool = True
    ) -> None:
        self._server = server
        self._prefix = f"{server.prefix}{launch}:"
        self._db = database
        self._local = SqliteStore(database, owner=0)
        self._originals = SharedOriginals(server, database, publishes=dedup)
        self._step = server.client.register_script(redis_scripts.STEP)
        self._are_seen = server.quick_client.register_script(redis_scripts.ARE_SEEN)
        self._constants = {
            "node": node,
            "lease": server.lease,
            "least_pause": least_pause,
            "precedence": DEFAULT_PRECEDENCE,
            "prerequisite": redis_wire.PREREQUISITE_MARK,
            "position_width": redis_wire.POSITION_WIDTH,
        }
        self._owner = self._applied = self._clock = self._queued = 0
        self._serial = self._answered = 0  # Of the last call, and of the last that had a reply
        self._update = _unsure()  # Gathers until it is handed over, even if an exchange fails and is repeated
        self._version = int(self._local.fact(*_VERSION) or 0)
        self._held: set[str] = set()
        self._standing = Batch()  # The last one saved
        self._away = False
        self._fenced = False
        self._finished = False
        self._missed_leases = False
        self._epoch = 0.0  # The caller's clock, less the monotonic one

    def join(self, now: float, *, revive: bool = False) -> bool:
        """Ship what the last run left, and begin a run. Returns whether the launch is still going."""
        self._epoch = now - time.monotonic()
        with self._server.needed(), contextlib.suppress(_FinishedError):
            self._call("revive" if revive else "ship", spared=RETIRED_BY_OPERATOR, number=0)
            self._match_outbox()
            self._ship()
            self._owner = self._call("enter", slots=SLOTS)["owner"]
            self._pull(0)
        self._update = _unsure()
        return not self._finished

    @property
    def first_seq(self) -> int:
        return (self._clock + 1) * SLOTS + self._owner % SLOTS

    def unseen(self, keys: Collection[str]) -> set[str]:
        if not keys:
            return set()
        with self._reading():
            marks = self._are_seen(args=[self._prefix, *map(redis_wire.fingerprint, keys)])
        return {key for key, mark in zip(keys, marks, strict=True) if mark == "0"}

    def head(self, queue: str, start: Position, limit: int) -> list[Entry]:
        with self._reading():
            first = f"[{redis_wire.position_text(start)}"
            texts = self._server.quick_client.zrangebylex(f"{self._prefix}q:{queue}", first, "+", 0, limit)
        return [redis_wire.unpack(queue, text) for text in texts]

    def fact(self, kind: str, key: str) -> str | None:
        return self._local.fact(kind, key)

    def count(self, kind: str, key: str) -> Count:
        """What quotas read is the whole cluster's. While Redis is away nothing is fetched, and the node's will do."""
        if kind.startswith(USED_BY):
            with contextlib.suppress(StoreAwayError), self._reading():
                amounts = self._server.quick_client.hmget(f"{self._prefix}used", redis_wire.usage_fields(kind, key))
                return Count(*(int(amount or 0) for amount in amounts))
        return self._local.count(kind, key)

    def originals(self, digests: Collection[str]) -> list[list[Any]]:
        with contextlib.suppress(StoreAwayError), self._reading():
            return self._originals.find(digests)
        return []

    def save(self, batch: Batch, now: float) -> None:
        db, local = self._db, self._local
        shared_facts = {name: value for name, value in batch.facts.items() if name not in _OWN_FACTS}
        number = max(db.value("SELECT max(number) FROM outbox") or 0, self._applied) + 1
        db.execute("INSERT INTO outbox VALUES (?, ?, ?)", number, now, redis_wire.pack_batch(batch, shared_facts))
        db.execute("DELETE FROM outbox WHERE number <= ? AND saved < ?", self._applied, now - _KEPT_SECONDS)
        local.save_facts(batch.facts | {_VERSION: str(self._version)})
        local.add_counts(batch.counts)
        local.set_queued(self._queued)
        self._held.difference_update(batch.released)
        self._standing = batch

    def exchange(self, wanted: int, now: float) -> Update:
        self._epoch = now - time.monotonic()
        try:
            with contextlib.suppress(_FinishedError):
                self._trade(wanted)
            if self._standing.leaving:
                self._wind_up()
        except RedisError as error:
            self._note_away(error)
        update, self._update = self._update, _unsure()
        if self._finished:
            update = Update(lease=0.0, lost=True)
        update.queued, update.clock = self._queued, self._clock
        return update

    def mirror_queues(self) -> None:
        with self._reading(), self._db.transaction():
            self._db.execute("DELETE FROM queues")
            self._local.set_queued(self._queued)
            states = self._server.client.hscan_iter(f"{self._prefix}queues", count=_QUEUES_AT_ONCE)
            while self._queued and (some := list(itertools.islice(states, _QUEUES_AT_ONCE))):
                pipeline = self._server.client.pipeline(transaction=False)
                for name, _ in some:
                    pipeline.zcard(f"{self._prefix}q:{name}")
                sizes = zip(some, pipeline.execute(), strict=True)
                self._db.execute_rows(
                    f"REPLACE INTO queues ({QUEUE_COLUMNS}) {rows_of(len(QueueState._fields))}",
                    [(name, size, *json.loads(state)) for (name, state), size in sizes if size],
                )

    def _trade(self, wanted: int) -> None:
        update, standing = self._update, self._standing
        reply = self._ship()
        self._originals.publish_some()
        peers = list(map(Peer._make, reply["peers"]))
        update.share = fair_share(peers, self._owner, reply["waiting"])
        update.takers = sum(peer.leasing for peer in peers)
        self._pull(0 if self._fenced else min(wanted, update.share - standing.load))
        if standing.leaving and not standing.feeding:
            self._call("finish")

    def _call(self, step: str, *batch: str, **values: object) -> dict[str, Any]:
        if self._finished:
            raise _FinishedError
        self._serial += 1
        call = {"step": step, "owner": self._owner, "serial": self._serial, "answered": self._answered, **values}
        text = json.dumps(self._constants | call | {"now": self._now()})
        reply: dict[str, Any] = json.loads(self._step(args=[self._prefix, text, *batch]))
        if "fault" in reply:
            raise self._fault(reply["fault"])
        self._serial = self._answered = reply["serial"]
        self._applied, self._clock, self._queued = reply["applied"], int(reply["clock"]), reply["queued"]
        if reply["finished"]:
            self._finished = True
            raise _FinishedError
        if reply["rolled_back"]:
            self._version = 0
            raise RedisError("it has lost its last moments, which are being made up for")
        return reply

    def _match_outbox(self) -> None:
        """Since the last run, Redis may have gone back to an earlier state."""
        first, last = self._db.row("SELECT min(number), max(number) FROM outbox")
        if last and self._applied < last - 1:
            self._version = 0
        if first and self._applied < first - 1:
            with self._db.transaction():
                self._db.execute("DELETE FROM outbox")
                self._local.save_facts(dict.fromkeys(_OWN_FACTS, ""))

    def _ship(self) -> dict[str, Any]:
        """Redis applies each number once, and takes what a fenced node has added as no more than offers."""
        query = "SELECT number, batch FROM outbox WHERE number > ? ORDER BY number LIMIT 1"
        number, batch = self._db.row(query, self._applied) or (0, "")
        while True:
            if number > self._applied + 1:
                raise self._fault("behind")
            reply = self._call("ship", batch, number=number)
            self._note_fencing(reply)
            number, batch = self._db.row(query, self._applied) or (0, "")
            if not number:
                return reply

    def _pull(self, wanted: int) -> None:
        """A reply that went missing may have held leases, so after any failure all of them are asked for."""
        update, all_held, self._missed_leases = self._update, self._missed_leases, True
        while True:
            # Until the frontier has heard of a loss, its next batch may still change the lost queues.
            may_return = self._fenced and not update.lost
            reply = self._call("pull", version=self._version, wanted=wanted, all_held=all_held, knows_loss=may_return)
            self._note_fencing(reply)
            self._take_facts(reply["facts"])
            self._version = reply["version"]
            if not reply["behind"]:
                break
        self._fenced, self._missed_leases = not reply["alive"], False
        if self._fenced:
            return
        for name, size, precedence, wait, *rest in reply["leased"]:
            if name not in self._held:
                update.leased.append(QueueState(name, size, precedence, self._now() + wait, *rest))
                self._held.add(name)
        update.inbox = list(enumerate(map(redis_wire.unpack_offer, reply["inbox"])))
        update.waiting, update.elsewhere = bool(reply["waiting"]), reply["elsewhere"]
        update.lease = self._server.lease * _SURE_PART
        if self._away:
            logger.info("Redis at %s is back. Going on.", self._server.address)
            self._away = False

    def _take_facts(self, texts: dict[str, str]) -> None:
        facts = {(kind, key): json.loads(texts[name]) for name in texts for kind, key in [json.loads(name)]}
        changed = {name: value for name, value in facts.items() if value != self._local.fact(*name)}
        self._local.save_facts(changed)
        self._update.facts += changed

    def _note_fencing(self, reply: dict[str, Any]) -> None:
        if self._owner and not reply["alive"] and not self._fenced:
            logger.warning("This node was out of touch for longer than its lease, so its hosts have gone to others.")
            self._fenced = self._update.lost = True
            self._held.clear()

    def _note_away(self, error: RedisError) -> None:
        if not self._away:
            logger.warning("Pausing until Redis at %s can be used again: %s", self._server.address, error)
        self._away = True

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """With batches left unshipped, what Redis has is out of date even if it answers."""
        if self._away:
            raise StoreAwayError
        try:
            yield
        except RedisError as error:
            self._note_away(error)
            raise StoreAwayError from None

    def _wind_up(self) -> None:
        """Share the last files' payloads, and copy the queues that are left, for the node's reports."""
        while self._originals.publish_some():
            pass
        with contextlib.suppress(StoreAwayError):
            self.mirror_queues()

    def _now(self) -> float:
        return self._epoch + time.monotonic()

    def _fault(self, name: str) -> ArchiveError:
        return ArchiveError(_FAULTS[name].format(self._server.address))
