"""One host's queue, of which memory holds only the head."""

from __future__ import annotations

import heapq
from collections.abc import Container

from scrapy_archival.frontier.store import FRONT, Entry, Position, QueueState, Store


class Queue:
    """Every entry that is not taken is in *head*, or is in the store at or after *stored_from*, or both."""

    __slots__ = (
        "busy",
        "failures",
        "head",
        "listed",
        "name",
        "pause",
        "precedence",
        "retired",
        "session_spent",
        "size",
        "spent",
        "stored_from",
        "unsettled",
        "wake",
    )

    def __init__(self, state: QueueState) -> None:
        self.name, self.size, self.precedence, self.wake, self.pause, self.failures, self.spent, self.retired = state
        self.head: list[Entry] = []
        self.stored_from: Position | None = FRONT if self.size else None
        self.session_spent = 0
        self.busy = 0  # Requests in flight
        self.unsettled = 0  # Entries taken, and neither finished nor put back
        self.listed = False  # Among the frontier's ready or snoozed queues

    @property
    def state(self) -> QueueState:
        return QueueState(
            self.name, self.size, self.precedence, self.wake, self.pause, self.failures, self.spent, self.retired
        )

    @property
    def has_work(self) -> bool:
        return bool(self.size) and not self.retired

    @property
    def is_idle(self) -> bool:
        return not self.unsettled and not self.busy

    def refill(self, store: Store, limit: int, taken: Container[int]) -> None:
        """Make the first entry of the head the first of the whole queue."""
        while self.stored_from and (not self.head or self.head[0] > self.stored_from):
            entries = store.head(self.name, self.stored_from, limit)
            self.stored_from = (entries[-1].priority, entries[-1].seq + 1) if len(entries) == limit else None
            present = {entry.seq for entry in self.head}
            self.head += [entry for entry in entries if entry.seq not in present and entry.seq not in taken]
            heapq.heapify(self.head)

    def trim(self, limit: int, unsaved: Container[int]) -> None:
        """Leave to the store what it has, past the first *limit* entries."""
        self.head.sort()
        first_cut = self.head[limit][:2]
        self.stored_from = min(self.stored_from or first_cut, first_cut)
        self.head[limit:] = [entry for entry in self.head[limit:] if entry.seq in unsaved]
