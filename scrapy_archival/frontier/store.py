"""What the frontier and its store say to each other."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from scrapy_archival.model import Candidate

# Within a queue, lower priorities go first.
PREREQUISITE = -(1 << 40)
REPEAT = -2  # A URL that a redirect has led back to
URGENT = -1  # Seeds, redirects and embeds
NORMAL = 0

DEFAULT_PRECEDENCE = 3
RETIRED_BY_OPERATOR = "retired by the operator"
UNLIMITED = sys.maxsize

#: A sequence number is a tick of a logical clock, which the owners keep in step, times this, plus the owner's slot.
#: So each is unique, and a queue's entries are in the order of their discovery, whoever found them.
SLOTS = 1024

#: A priority and a sequence number: a place in a queue.
Position = tuple[int, int]
FRONT: Position = (PREREQUISITE, 0)


class Entry(NamedTuple):
    """A queued URL. A tuple, so that entries sort by their position and go into JSON as they are."""

    priority: int
    seq: int  #: Unique in the job
    queue: str
    key: str  #: Its name in the seen set
    url: str
    hops: str
    via: str
    seed: str
    force: bool = False  #: Queued whether or not its key has been seen
    attempts: int = 0
    request: str = ""  #: A spider's own request, serialised

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.url, self.hops, self.via, self.seed)


class QueueState(NamedTuple):
    """What is kept of a queue, apart from its entries."""

    name: str
    size: int = 0
    precedence: int = DEFAULT_PRECEDENCE
    wake: float = 0.0  #: No request before this time
    pause: float = 0.0  #: The usual pause, which is waited out once more if the queue's owner dies
    failures: int = 0  #: In a row
    spent: int = 0
    retired: str = ""  #: Why, if it is


QUEUE_COLUMNS = ", ".join(QueueState._fields)


class Count(NamedTuple):
    urls: int = 0
    size: int = 0


class Peer(NamedTuple):
    """An owner, as the others see it."""

    owner: int
    load: int  #: Queues held that have work
    leasing: bool  #: Whether it takes a share of the queues
    busy: bool  #: Whether more work may come of it


class StoreAwayError(Exception):
    """The store cannot be read until an exchange has succeeded."""


@dataclass(slots=True)
class Batch:
    """The changes between two commits. Only the holder of a queue's lease changes that queue."""

    seen: set[str] = field(default_factory=set)
    added: dict[int, Entry] = field(default_factory=dict)  #: By sequence number; replaces a stored entry
    removed: list[tuple[str, int, int]] = field(default_factory=list)  #: Queue and position
    #: For queues not held. The store admits them, or passes them to the holder through its inbox.
    offered: list[Entry] = field(default_factory=list)
    precedences: dict[str, int] = field(default_factory=dict)  #: Of the queues offered to, where not the default
    postponed: list[tuple[float, Entry]] = field(default_factory=list)  #: To be offered at a later time
    received: list[int] = field(default_factory=list)  #: Inbox numbers that are dealt with
    queues: list[QueueState] = field(default_factory=list)
    released: list[str] = field(default_factory=list)
    revived: list[str] = field(default_factory=list)  #: Retired queues that nobody holds, to be given out again
    facts: dict[tuple[str, str], str] = field(default_factory=dict)  #: By kind and key
    counts: dict[tuple[str, str], Count] = field(default_factory=dict)  #: To be added, by kind and key
    clock: int = 0  #: Past every sequence number given out
    load: int = 0  #: Queues still held that have work
    leasing: bool = False
    feeding: bool = False  #: Whether more URLs may come from outside the crawl
    leaving: bool = False

    @property
    def busy(self) -> bool:
        return bool(self.load) or (self.feeding and not self.leaving)

    def forget_leases(self) -> None:
        """The queues have gone to others, who will fetch again what was removed. What was added is offered to them."""
        self.seen -= {entry.key for entry in self.added.values()}
        self.offered += self.added.values()
        self.added, self.removed, self.received, self.released = {}, [], [], []


@dataclass(slots=True)
class Update:
    """The store's answer to a commit."""

    leased: list[QueueState] = field(default_factory=list)
    inbox: list[tuple[int, Entry]] = field(default_factory=list)
    waiting: bool = False  #: Whether queues with work are still without a holder
    elsewhere: bool = False  #: Whether the job has work that is neither held here nor waiting
    queued: int = 0  #: In the whole job, retired queues included
    clock: int = 0  #: The highest of any batch
    facts: list[tuple[str, str]] = field(default_factory=list)  #: Kind and key of those that others have changed
    share: int = UNLIMITED  #: Of the queues with work. Unlimited for an owner that is alone.
    takers: int = 1  #: Owners that have a share
    lease: float = math.inf  #: For how long, from the sealing of the batch, the queues held may be fetched from
    lost: bool = False  #: Whether the queues held until now have been taken away


class Store(Protocol):
    """The seen set, queues, leases, facts and counts of a launch, as one owner sees them."""

    @property
    def first_seq(self) -> int:
        """Where this owner's sequence numbers begin. Every earlier run's are lower."""

    def unseen(self, keys: Collection[str]) -> set[str]:
        """Like :meth:`head` and :meth:`mirror_queues`, this may raise :class:`StoreAwayError`."""

    def head(self, queue: str, start: Position, limit: int) -> list[Entry]:
        """The first entries at or after *start*."""

    def fact(self, kind: str, key: str) -> str | None: ...

    def count(self, kind: str, key: str) -> Count: ...

    def originals(self, digests: Collection[str]) -> list[list[Any]]:
        """The rows of those payloads that other machines have in closed files. Any thread may ask."""

    def save(self, batch: Batch, now: float) -> None:
        """Called off the event loop, inside the transaction of the commit point."""

    def exchange(self, wanted: int, now: float) -> Update:
        """Called after each commit, on its thread: lease up to *wanted* more queues, within the owner's share."""

    def mirror_queues(self) -> None:
        """Called on the commit's thread: bring the table of queues in the job's own database up to date."""
