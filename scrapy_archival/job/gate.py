"""Politeness and the operator's orders, for downloads that no queue has paced, such as those of media pipelines."""

from __future__ import annotations

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from scrapy_archival.frontier.dispatcher import Dispatcher
from scrapy_archival.frontier.politeness import least_pause, pause_after, retry_after
from scrapy_archival.job.crawl import now
from scrapy_archival.model import Capture
from scrapy_archival.recent import Recent

_LOOK_AGAIN = 0.25  # For the end of a pause, or a shorter delay


@dataclass(slots=True)
class _Host:
    places: asyncio.Semaphore
    last_url: str
    last_heard: float = -math.inf  #: The site's delay counts from here
    not_before: float = 0.0  #: For a rest that is longer than that delay


class Gate:
    """Turns pass it too, or they would not count. It is held around the handler alone, so it cannot deadlock."""

    def __init__(self, dispatcher: Dispatcher, per_queue: int) -> None:
        self.passing = 0  #: Downloads under way
        self.is_shut: Callable[[], bool] = lambda: False
        self._dispatcher = dispatcher
        self._per_queue = per_queue
        self._hosts: Recent[str, _Host] = Recent(20_000)

    @asynccontextmanager
    async def passage(
        self, url: str, check: Callable[[], None], outcome: Callable[[], Capture | None]
    ) -> AsyncIterator[None]:
        """The block downloads *url*, unless *check* raises first. After it, *outcome* says how long the host rests."""
        dispatcher = self._dispatcher
        name = dispatcher.queue_of(url)
        host = self._hosts[name] = self._hosts.get(name) or _Host(asyncio.Semaphore(self._per_queue), url)
        crawl_delay = dispatcher.prerequisites.known_crawl_delay(url)
        async with host.places:
            check()
            while (wait := self._wait_for(host, crawl_delay)) > 0:
                await asyncio.sleep(min(wait, _LOOK_AGAIN))
                check()
            host.last_url, host.last_heard = url, now()
            self.passing += 1
            try:
                yield
            finally:
                self.passing -= 1
                if capture := outcome():
                    site, host.last_heard = dispatcher.sites.for_url(url), now()
                    asked = retry_after(capture, now()) if capture.status >= 400 else 0.0
                    pause = pause_after(capture, site, crawl_delay)
                    host.not_before = max(host.not_before, now() + max(asked, pause * (pause > site.delay)))

    def _wait_for(self, host: _Host, crawl_delay: float) -> float:
        if self.is_shut():
            return math.inf
        delay = least_pause(self._dispatcher.sites.for_url(host.last_url), crawl_delay)
        return max(host.not_before, host.last_heard + delay) - now()
