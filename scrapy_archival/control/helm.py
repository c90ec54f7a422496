"""Carrying out orders in one process of a crawl."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress

from scrapy_archival.control.orders import KIND, Order, OrderLog
from scrapy_archival.frontier.facts import Facts
from scrapy_archival.frontier.queue import Queue
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.frontier.store import FRONT, PREREQUISITE, RETIRED_BY_OPERATOR, Entry, QueueState, StoreAwayError
from scrapy_archival.job.crawl import Crawl, now
from scrapy_archival.model import Status
from scrapy_archival.scope.conditions import compile_regex
from scrapy_archival.scope.seeds import Directive
from scrapy_archival.urls.surt import PrefixMap, surt

_EXCLUDED = Status.BLOCKED_BY_OPERATOR, "operator: excluded after the URL was queued"
_SWEPT_AT_ONCE = 1000


class Helm:
    """Making one replays the launch's orders, so that they hold after a resume."""

    def __init__(self, crawl: Crawl, wake: Callable[[], None]) -> None:
        self.terminating = False
        self._crawl = crawl
        self._frontier = crawl.frontier
        self._wake = wake
        self._log = OrderLog(Facts(crawl.frontier, KIND, cached=100))
        self._patterns: list[re.Pattern[str]] = []
        self._rejected: PrefixMap[bool] = PrefixMap()
        self._surveys = 0
        self._has_new_exclusion = self._has_new_budget = False
        self._other_objection = crawl.dispatcher.objection
        starts_paused = crawl.paused
        for order in self._log.news(now()):
            if order.action == "terminate":
                crawl.paused = starts_paused
            else:
                self._remember(order)

    def give(self, order: Order) -> None:
        """Carry out an order here, and pass it on with the next commit. A wrong one raises, and changes nothing."""
        self.follow()
        self._carry_out(order)
        self._log.append(order, now())

    def follow(self) -> None:
        """Carry out what other processes have ordered."""
        for order in self._log.news(now()):
            self._carry_out(order)

    def excludes(self, url: str, *, is_seed: bool = False) -> bool:
        """A ``-`` line spares seeds, as it does in a seeds file."""
        if any(pattern.search(url) for pattern in self._patterns):
            return True
        return bool(not is_seed and self._rejected.values and self._rejected.covers(surt(url)))

    async def survey(self) -> None:
        """Do the part of new orders that concerns all of the job's queues, and not only those held here."""
        excluding, rebudgeting = self._has_new_exclusion, self._has_new_budget
        if not excluding and not rebudgeting:
            return
        self._has_new_exclusion = self._has_new_budget = False
        try:
            states = await self._crawl.recorder.in_thread(self._stored_queues)
        except StoreAwayError:
            self._has_new_exclusion |= excluding
            self._has_new_budget |= rebudgeting
            return
        self._surveys += 1
        # Only its holder can sweep a queue. One that is still barred or over its budget retires again at its turn.
        for state in [*states, *(queue.state for queue in self._frontier.queues.values())]:
            if excluding:
                self._frontier.kept.add(state.name)
            if state.retired and (excluding or state.retired != RETIRED_BY_OPERATOR):
                self._revive(state.name)
        self._wake()

    async def sweep(self) -> None:
        """Drop what is excluded from the queues held here that have not been swept since the last exclusion."""
        frontier = self._frontier
        for name in frontier.kept & frontier.queues.keys():
            surveys = self._surveys
            with suppress(StoreAwayError):
                if await self._sweep(name) and surveys == self._surveys:
                    frontier.kept.discard(name)

    def _stored_queues(self) -> list[QueueState]:
        self._frontier.store.mirror_queues()
        return list(SqliteStore(self._crawl.recorder.ledger.job.db, owner=0).queue_states())

    def _remember(self, order: Order) -> None:
        """The part of an order that lives in memory, and so has to be done again by each run."""
        crawl = self._crawl
        match order:
            case Order("pause" | "unpause" as action):
                crawl.paused = action == "pause"
            case Order("exclude", pattern):
                crawl.admission.scope.add_exclusion(pattern)
                self._patterns.append(compile_regex(pattern))
                crawl.dispatcher.objection = self._objection  # Only now, so that other crawls never pay for it
            case Order("accept", prefix):
                crawl.admission.scope.add_directive(Directive(True, prefix))
            case Order("reject", prefix):
                crawl.admission.scope.add_directive(Directive(False, prefix))
                self._rejected.put(prefix, True)
                crawl.dispatcher.objection = self._objection
            case Order("site", site, values):
                crawl.sites.update(site, values or {})
            case Order("retire", name):
                crawl.dispatcher.barred.add(name)
            case Order("revive", name):
                crawl.dispatcher.barred.discard(name)

    def _carry_out(self, order: Order) -> None:
        crawl, frontier = self._crawl, self._frontier
        delays = self._delays() if order.action == "site" else {}
        self._remember(order)
        match order:
            case Order("terminate"):
                self.terminating = crawl.paused = True
            case Order("exclude" | "reject"):
                self._has_new_exclusion = True
            case Order("site", _, values):
                self._shorten_pauses(delays)
                self._has_new_budget |= "budget" in (values or {})
            case Order("retire", name) if name in frontier.queues:
                frontier.retire(frontier.queues[name], RETIRED_BY_OPERATOR)
            case Order("revive", name):
                self._revive(name)
        self._wake()

    def _objection(self, entry: Entry) -> tuple[Status, str] | None:
        return _EXCLUDED if self._is_excluded(entry) else self._other_objection(entry)

    def _is_excluded(self, entry: Entry) -> bool:
        return entry.priority != PREREQUISITE and self.excludes(entry.url, is_seed=not entry.hops)

    def _revive(self, name: str) -> None:
        self._frontier.batch.revived.append(name)
        if queue := self._frontier.queues.get(name):
            self._frontier.retire(queue, "")

    def _delays(self) -> dict[Queue, float]:
        """The least pause of each queue that is waiting out no more than that."""
        delays, moment = {}, now()
        for queue in self._frontier.queues.values():
            if moment < queue.wake <= moment + queue.pause and not queue.failures:
                with suppress(StoreAwayError):
                    if first := queue.head or self._frontier.store.head(queue.name, FRONT, 1):
                        delays[queue] = self._crawl.sites.for_url(first[0].url).delay
        return delays

    def _shorten_pauses(self, old_delays: dict[Queue, float]) -> None:
        for queue, delay in self._delays().items():
            if delay < queue.pause <= old_delays.get(queue, 0):
                queue.wake, queue.pause = queue.wake - queue.pause + delay, delay
                self._frontier.end(queue, queue.wake, requests=0)  # So that it is saved
        self._frontier.reorder()

    async def _sweep(self, name: str) -> bool:
        """Returns whether it came to the end, which it does unless another node takes the queue over."""
        frontier, start = self._frontier, FRONT
        while queue := frontier.queues.get(name):
            stored = frontier.store.head(queue.name, start, _SWEPT_AT_ONCE)
            # The head comes last, since its copy of an entry may be newer than the store's.
            unwanted = [entry for entry in (*stored, *queue.head) if self._is_excluded(entry)]
            for entry in frontier.take_out(queue, unwanted):
                self._crawl.dispatcher.refuse(entry, *_EXCLUDED)
            if queue.name in self._crawl.dispatcher.barred:
                frontier.retire(queue, RETIRED_BY_OPERATOR)
            self._wake()
            await asyncio.sleep(0)
            if len(stored) < _SWEPT_AT_ONCE:
                return True
            start = stored[-1].priority, stored[-1].seq + 1
        return False
