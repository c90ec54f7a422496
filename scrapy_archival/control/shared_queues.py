"""Looking into queues that are in Redis. Only the crawl has the address, so it looks on the operator's behalf."""

from __future__ import annotations

import asyncio
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from scrapy_archival.control.channel import Message
from scrapy_archival.errors import ArchiveError
from scrapy_archival.frontier.store import FRONT, PREREQUISITE, StoreAwayError
from scrapy_archival.job import cluster
from scrapy_archival.scope.conditions import compile_regex

if TYPE_CHECKING:
    from scrapy_archival.job.recorder import Recorder

QUESTIONS = ("mirror-queues", "queued", "matches", "locate")
_EXAMPLES = 10
_AT_ONCE = 5000
_MIRROR_LIFETIME = 1.0


class Matches(NamedTuple):
    urls: int
    examples: list[str]

    @classmethod
    def among(cls, urls: Iterable[str], pattern: str) -> Matches:
        found = filter(compile_regex(pattern).search, urls)
        examples = list(itertools.islice(found, _EXAMPLES))
        return cls(len(examples) + sum(1 for _ in found), examples)


class SharedQueues:
    def __init__(self, recorder: Recorder, frontier_url: str) -> None:
        self._frontier_url = frontier_url
        self._recorder = recorder
        self._store = recorder.ledger.store
        self._mirrored = -math.inf

    async def answer(self, question: Message) -> Message:
        if question["action"] == "locate":
            job = self._recorder.ledger.job
            return {"found": await asyncio.to_thread(cluster.locate, job, self._frontier_url, question["likely"])}
        try:
            if question["action"] == "queued":
                return {
                    "entries": await asyncio.to_thread(self._store.head, question["queue"], FRONT, question["limit"])
                }
            clock = asyncio.get_running_loop()
            if clock.time() > self._mirrored + _MIRROR_LIFETIME:
                await self._recorder.in_thread(self._store.mirror_queues)
                self._mirrored = clock.time()
            if question["action"] == "matches":
                return (await asyncio.to_thread(Matches.among, self._urls(), question["pattern"]))._asdict()
        except StoreAwayError:
            raise ArchiveError("The queues are in Redis, which cannot be reached. Try again when it is back.") from None
        return {}

    def _urls(self) -> Iterator[str]:
        for (name,) in self._recorder.ledger.job.db.execute("SELECT name FROM queues").fetchall():
            start = PREREQUISITE + 1, 0
            while entries := self._store.head(name, start, _AT_ONCE):
                yield from (entry.url for entry in entries)
                start = entries[-1].priority, entries[-1].seq + 1
