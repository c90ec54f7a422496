"""What the frontier and its store say to each other."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from scrapy_archival.model import Candidate

# Within a queue, lower priorities go first.
PREREQUISITE = -(1 << 40)
REPEAT = -2  # A URL that a redirect has led back to
URGENT = -1  # Seeds, redirects and embeds
NORMAL = 0

DEFAULT_PRECEDENCE = 3
RETIRED_BY_OPERATOR = "retired by the operator"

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


class Count(NamedTuple):
    urls: int = 0
    size: int = 0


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
    facts: dict[tuple[str, str], str] = field(default_factory=dict)  #: By kind and key
    counts: dict[tuple[str, str], Count] = field(default_factory=dict)  #: To be added, by kind and key


@dataclass(slots=True)
class Update:
    """The store's answer to a commit."""

    leased: list[QueueState] = field(default_factory=list)
    inbox: list[tuple[int, Entry]] = field(default_factory=list)
    waiting: bool = False  #: Whether queues with work are still without a holder
    elsewhere: bool = False  #: Whether the job has work that is neither held here nor waiting
    queued: int = 0  #: In the whole job, retired queues included


class Store(Protocol):
    """The seen set, queues, leases, facts and counts of a launch, as one owner sees them."""

    @property
    def first_seq(self) -> int:
        """Where this owner's sequence numbers begin. Every earlier run's are lower."""

    def unseen(self, keys: Collection[str]) -> set[str]: ...

    def head(self, queue: str, start: Position, limit: int) -> list[Entry]:
        """The first entries at or after *start*."""

    def fact(self, kind: str, key: str) -> str | None: ...

    def count(self, kind: str, key: str) -> Count: ...

    def save(self, batch: Batch, now: float) -> None:
        """Called off the event loop, inside the transaction of the commit point."""

    def exchange(self, wanted: int, now: float) -> Update:
        """Called after each commit, on its thread: lease up to *wanted* more queues and fetch the inbox."""
