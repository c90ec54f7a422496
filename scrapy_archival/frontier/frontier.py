"""Which queue goes next: ready, snoozed, rotated out or retired. The caller owns the clock and the commits."""

from __future__ import annotations

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from scrapy_archival.frontier.queue import Queue
from scrapy_archival.frontier.sharing import Balance
from scrapy_archival.frontier.store import (
    DEFAULT_PRECEDENCE,
    SLOTS,
    UNLIMITED,
    Batch,
    Entry,
    Store,
    StoreAwayError,
    Update,
)

_HEAD_ENTRIES = 50_000  # In memory, over all queues
_HEAD_RANGE = (4, 512)  # The same, for one queue
_HUNGRY_GROWTH = 8  # How far the number of queues held may grow when all of them are snoozed
_LEASES_AT_ONCE = 2000
_LONG_SNOOZE = 10.0


class Frontier:
    """The queues that this process holds. All changes gather in *batch* until :meth:`seal` hands it to a commit.

    With *active_queues* at 0 it holds none, and only feeds the other owners and watches their progress.
    """

    def __init__(
        self, store: Store, *, per_queue: int = 1, session_budget: int = 3000, active_queues: int = 2500
    ) -> None:
        self.store = store
        self.batch = Batch()
        self.saving = Batch()  #: The batch that a commit is writing
        self.queues: dict[str, Queue] = {}
        self.kept: set[str] = set()  #: Queues that are not given up while the operator's exclusion is yet to reach them
        self.started = False  #: Whether it takes a share of the queues, as it does once one has been asked for
        self.last_update = Update(waiting=True)
        #: By kind: each is called with the key of a fact that another owner has changed.
        self.fact_watchers: defaultdict[str, list[Callable[[str], None]]] = defaultdict(list)
        self._per_queue = per_queue
        self._session_budget = session_budget
        self._active_queues = active_queues
        self._seqs = itertools.count(store.first_seq, SLOTS)
        self._ticks = itertools.count()
        self._ready: list[tuple[int, int, Queue]] = []
        self._snoozed: list[tuple[float, int, Queue]] = []
        self._changed: set[Queue] = set()
        self._rotating: set[Queue] = set()
        self._taken: set[int] = set()  # Until their removal is committed, so that a refill cannot bring them back
        self._finished: list[int] = []
        self._finished_saving: list[int] = []
        self._live = 0  # Entries of the queues held and not retired
        self._hungry = False
        self._balance = Balance()
        self._load = 0  # Queues with work, at the last commit
        self._commit_due = False
        self._sealed_at = 0.0
        self._leased_until = math.inf
        self._lost: dict[str, Queue] = {}  # Taken away while entries of theirs were being fetched

    @property
    def has_work(self) -> bool:
        update = self.last_update
        return bool(self._live or self.has_offers or self.saving.offered or update.waiting or update.elsewhere)

    @property
    def has_offers(self) -> bool:
        return bool(self.batch.offered or self.batch.postponed or self.saving.postponed)

    @property
    def wants_commit(self) -> bool:
        """Whether download slots are idle that a commit could fill, by bringing in further queues."""
        update, batch = self.last_update, self.batch
        if not self._hungry or not update.lease:
            return False
        has_room = len(self.queues) < self._active_queues * _HUNGRY_GROWTH and self._load < update.share
        # Among several owners, most offers are for the others' queues, and would bring nothing in.
        offers_help = (update.share == UNLIMITED or not self._live) and bool(batch.offered or batch.received)
        can_hand_over = update.share != UNLIMITED and any(map(self._may_release, self._rotating))
        return offers_help or (update.waiting and has_room) or can_hand_over or self._commit_due

    @property
    def next_wake(self) -> float | None:
        if not self._leased_until:
            return None
        poll = math.inf if self._commit_due else self._balance.next_poll
        wake = min(self._snoozed[0][0], poll) if self._snoozed else poll
        return None if wake == math.inf else wake

    def may_fetch(self, queue: Queue, now: float) -> bool:
        """Whether the queue is certain to be nobody else's. A process may be frozen after a turn is given out."""
        return now < self._leased_until and self.queues.get(queue.name) is queue

    def next_seq(self) -> int:
        return next(self._seqs)

    def add(self, entries: Iterable[Entry]) -> None:
        """Queue those that have not been seen."""
        here: list[Entry] = []
        for entry in entries:
            (here if entry.queue in self.queues else self.batch.offered).append(entry)
        if not here:
            return
        seen = self.batch.seen
        try:
            unseen = self.store.unseen({entry.key for entry in here} - seen - self.saving.seen)
        except StoreAwayError:
            self.batch.offered += here
            self._leased_until = 0.0
            return
        for entry in here:
            if entry.force or (entry.key in unseen and entry.key not in seen):
                seen.add(entry.key)
                queue = self.queues[entry.queue]
                self._resize(queue, +1)
                self._push(queue, entry)

    def set_precedence(self, name: str, precedence: int) -> None:
        if queue := self.queues.get(name):
            queue.precedence = precedence
        elif precedence != DEFAULT_PRECEDENCE:
            self.batch.precedences[name] = precedence

    def next_queue(self, now: float) -> Queue | None:
        """A queue that may make a request now, its next entry first in its head.

        It is not given again before :meth:`start`, :meth:`end` or :meth:`relist` is called for it.
        """
        self.started = True
        if now < self._leased_until and (queue := self._next_ready(now)):
            self._hungry = False
            return queue
        if now >= self._leased_until:
            self._leased_until = 0.0
        self._hungry = True
        self._commit_due = now >= self._balance.next_poll or (self._balance.is_handing_over(now) and not self._rotating)
        return None

    def relist(self, queue: Queue) -> None:
        if not queue.listed and (queue.head or queue.stored_from) and self._may_go(queue):
            queue.listed = True
            heapq.heappush(self._snoozed, (queue.wake, next(self._ticks), queue))

    def take(self, queue: Queue) -> Entry:
        """Remove the first entry of a queue from :meth:`next_queue`. It must be finished or put back."""
        entry = heapq.heappop(queue.head)
        self._taken.add(entry.seq)
        queue.unsettled += 1
        return entry

    def take_out(self, queue: Queue, entries: Iterable[Entry]) -> list[Entry]:
        """Take those of *entries*, from anywhere in the queue, that are still in it. Each must be finished."""
        taken = {entry.seq: entry for entry in entries if entry.seq not in self._taken}
        self._taken.update(taken)
        queue.unsettled += len(taken)
        queue.head = sorted(entry for entry in queue.head if entry.seq not in taken)
        return list(taken.values())

    def reorder(self) -> None:
        """Call after bringing the wake time of snoozed queues forward."""
        self._snoozed = sorted((queue.wake, tick, queue) for _, tick, queue in self._snoozed)

    def start(self, queue: Queue, not_before: float) -> None:
        """A request begins. If the queue may have several at once, the next waits for *not_before*."""
        queue.busy += 1
        self.end(queue, not_before, requests=0)

    def end(self, queue: Queue, not_before: float, cost: int = 0, requests: int = 1) -> None:
        queue.busy -= requests
        queue.wake = max(queue.wake, not_before)
        queue.spent += cost
        queue.session_spent += cost
        if queue.session_spent >= self._session_budget and self.last_update.waiting and queue.name not in self._lost:
            self._rotating.add(queue)
        self._changed.add(queue)
        self.relist(queue)

    def finish(self, entry: Entry) -> None:
        if not (queue := self._settle(entry)):
            return
        self._resize(queue, -1)
        self._finished.append(entry.seq)
        unsaved = self.batch.added.pop(entry.seq, None)
        if unsaved is None or entry.attempts:
            self.batch.removed.append((entry.queue, entry.priority, entry.seq))

    def put_back(self, entry: Entry) -> None:
        """Return a taken entry to its place, with one more attempt to its name."""
        if queue := self._settle(entry):
            self._taken.discard(entry.seq)
            self._push(queue, entry._replace(attempts=entry.attempts + 1))

    def retire(self, queue: Queue, reason: str) -> None:
        """Keep the queue's entries, but fetch none. An empty *reason* revives it."""
        self._live += queue.size * (bool(queue.retired) - bool(reason))
        queue.retired = reason
        self._changed.add(queue)
        self.relist(queue)

    def seal(self, now: float, *, leaving: bool = False, feeding: bool = False) -> tuple[Batch, int]:
        """The batch to commit, and how many more queues to ask for.

        When *leaving*, every queue is given up. While *feeding*, and until this owner first asks for a queue, the
        others do not take the job for finished.
        """
        batch, self.batch = self.batch, Batch()
        self._sealed_at = now
        held_changes = [queue for queue in self._changed if self.queues.get(queue.name) is queue]
        for queue in held_changes:
            if queue.size and queue.is_idle and not queue.head and not queue.stored_from:
                self._resize(queue, -queue.size)  # Across a takeover a forced entry can arrive, and be counted, twice.
        if self._balance.is_handing_over(now):
            self._rotate_surplus()
        for queue in list(self.queues.values() if leaving else self._dispensable(now)):
            if self.queues.get(queue.name) is queue:
                del self.queues[queue.name]
                self._live -= 0 if queue.retired else queue.size
                self._rotating.discard(queue)
                batch.released.append(queue.name)
        batch.queues = [queue.state for queue in held_changes]
        batch.clock = self.next_seq() // SLOTS
        batch.load = self._load = sum(queue.has_work for queue in self.queues.values())
        batch.leasing = self.started and bool(self._active_queues) and not leaving
        batch.feeding = feeding or (not self.started and bool(self._active_queues))
        batch.leaving = leaving
        self._changed = set()
        self.saving, self._finished_saving, self._finished = batch, self._finished, []
        room = self._active_queues * (_HUNGRY_GROWTH if self._hungry else 1) - len(self.queues)
        return batch, 0 if leaving else max(0, min(room, _LEASES_AT_ONCE))

    def saved(self, update: Update) -> None:
        """The sealed batch is in the store, which answered with *update*."""
        saved, self.saving = self.saving, Batch()
        self._taken.difference_update(self._finished_saving)
        self.last_update = update
        self._leased_until = self._sealed_at + update.lease if update.lease else 0.0
        tick, slot = divmod(self.next_seq(), SLOTS)
        self._seqs = itertools.count((max(tick, update.clock) + 1) * SLOTS + slot, SLOTS)
        if update.lost:
            self._lose_queues()
        for kind, key in update.facts:
            for watcher in self.fact_watchers.get(kind, ()):
                watcher(key)
        limit = self._head_limit
        for state in saved.queues:
            queue = self.queues.get(state.name)
            if queue and len(queue.head) > 2 * limit:
                queue.trim(limit, self.batch.added)
        self._lost = {name: queue for name, queue in self._lost.items() if not queue.is_idle}
        for state in update.leased:
            if state.name in self._lost:
                self.batch.released.append(state.name)
                continue
            queue = self.queues[state.name] = Queue(state)
            self._live += queue.size
            self.relist(queue)
        self.batch.received += [number for number, _ in update.inbox]
        self.add(entry for _, entry in update.inbox)
        self._load += len(update.leased)
        self._commit_due = False
        self._balance.note(update, self._load or bool(self._live), self._sealed_at)

    @property
    def _head_limit(self) -> int:
        least, most = _HEAD_RANGE
        return max(least, min(most, _HEAD_ENTRIES // (len(self.queues) + 1)))

    def _next_ready(self, now: float) -> Queue | None:
        while self._snoozed and self._snoozed[0][0] <= now:
            queue = heapq.heappop(self._snoozed)[2]
            heapq.heappush(self._ready, (queue.precedence, next(self._ticks), queue))
        while self._ready:
            queue = heapq.heappop(self._ready)[2]
            queue.listed = False
            if queue.wake > now:
                self.relist(queue)
            elif self._may_go(queue):
                try:
                    if queue.stored_from:
                        queue.refill(self.store, self._head_limit, self._taken)
                except StoreAwayError:
                    self.relist(queue)
                    self._leased_until = 0.0
                    return None
                if queue.head:
                    return queue
        return None

    def _may_go(self, queue: Queue) -> bool:
        return (
            queue.busy < self._per_queue
            and not queue.retired
            and queue not in self._rotating
            and self.queues.get(queue.name) is queue
        )

    def _may_release(self, queue: Queue) -> bool:
        return queue.is_idle and queue.name not in self.kept

    def _settle(self, entry: Entry) -> Queue | None:
        """The queue of a taken entry, unless it is lost. Then the store still has the entry, for the next holder."""
        queue = self.queues.get(entry.queue)
        (queue or self._lost[entry.queue]).unsettled -= 1
        return queue

    def _lose_queues(self) -> None:
        self.batch.forget_leases()
        self._lost |= self.queues
        self._live = self._load = 0
        for kept in (self.queues, self._ready, self._snoozed, self._rotating, self._taken, self._finished):
            kept.clear()

    def _rotate_surplus(self) -> None:
        kept = [queue for queue in self.queues.values() if queue.has_work and queue not in self._rotating]
        kept.sort(key=lambda queue: not queue.is_idle)
        self._rotating.update(kept[: max(0, len(kept) - self.last_update.share)])

    def _resize(self, queue: Queue, change: int) -> None:
        queue.size += change
        self._live += 0 if queue.retired else change
        self._changed.add(queue)

    def _push(self, queue: Queue, entry: Entry) -> None:
        heapq.heappush(queue.head, entry)
        self.batch.added[entry.seq] = entry
        self.relist(queue)

    def _dispensable(self, now: float) -> Iterator[Queue]:
        """Queues that have had their session or are retired, and those that only take up room that others need."""
        crowded = len(self.queues) >= self._active_queues
        full = self.last_update.waiting and len(self.queues) >= self._active_queues * _HUNGRY_GROWTH
        for queue in self.queues.values() if crowded else self._changed | self._rotating:
            if self._may_release(queue):
                idle = (crowded and not queue.size) or (full and queue.wake > now + _LONG_SNOOZE)
                if idle or queue.retired or queue in self._rotating:
                    yield queue
