"""What the reports say about tables too long to hold, from one pass over each."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from scrapy_archival.reports.data import HostRow, ProgressSample, QueueRow, ReportData, Row, SeedRow

Key = TypeVar("Key")

_SEEDS_SHOWN = 50
_HOSTS_SHOWN = 15
_QUEUES_SHOWN = 20
_SAMPLES_SHOWN = 300


@dataclass(frozen=True, slots=True)
class Top(Generic[Row]):
    """The heaviest rows of a table, and how many rows and how much weight it has in all."""

    rows: list[Row]
    count: int
    total: int

    @property
    def omitted(self) -> int:
        return self.count - len(self.rows)


def top(rows: Iterable[Row], limit: int, weight: Callable[[Row], int]) -> Top[Row]:
    """Rows of equal weight keep their order."""
    count = total = 0

    def tally(row: Row) -> int:
        nonlocal count, total
        value = weight(row)
        count += 1
        total += value
        return value

    heaviest = heapq.nlargest(limit, iter(rows), key=tally)
    return Top(heaviest, count, total)


def thinned(samples: Iterable[ProgressSample]) -> list[ProgressSample]:
    """Few enough samples to draw, evenly spread, with the first and the last."""
    kept: list[ProgressSample] = []
    last: list[ProgressSample] = []
    stride = 1
    for number, sample in enumerate(samples):
        if len(kept) == _SAMPLES_SHOWN:
            del kept[1::2]
            stride *= 2
        if number % stride:
            last = [sample]
        else:
            kept.append(sample)
            last = []
    return kept + last


@dataclass(frozen=True, slots=True)
class Summary:
    seeds: Top[SeedRow]  #: Those in most trouble first
    seeds_crawled: int
    hosts: Top[HostRow]
    hosts_visited: int
    queues: Top[QueueRow]
    queue_states: Counter[str]

    @classmethod
    def of(cls, data: ReportData) -> Self:
        crawled: Counter[bool] = Counter()
        visited: Counter[bool] = Counter()
        states: Counter[str] = Counter()
        seeds = top(_counting(data.seeds, crawled, lambda seed: seed.status > 0), _SEEDS_SHOWN, _trouble)
        hosts = top(_counting(data.hosts, visited, _was_visited), _HOSTS_SHOWN, lambda host: host.successes)
        queues = top(_counting(data.queues, states, lambda queue: queue.state), _QUEUES_SHOWN, lambda queue: queue.size)
        return cls(seeds, crawled[True], hosts, visited[True], queues, states)


def _counting(rows: Iterable[Row], counts: Counter[Key], key: Callable[[Row], Key]) -> Iterator[Row]:
    for row in rows:
        counts[key(row)] += 1
        yield row


def _was_visited(host: HostRow) -> bool:
    return host.successes > 0 and host.host not in ("dns:", "whois:")


def _trouble(seed: SeedRow) -> int:
    if seed.status < 0:
        return 3
    if 400 <= seed.status < 600:
        return 2
    return 0 if seed.status else 1
