"""Politeness for downloads that no queue has paced, such as those of Scrapy's media pipelines."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from scrapy_archival.frontier.dispatcher import Dispatcher
from scrapy_archival.frontier.politeness import least_pause, pause_after, retry_after
from scrapy_archival.job.crawl import now
from scrapy_archival.model import Capture
from scrapy_archival.recent import Recent


@dataclass(slots=True)
class _Host:
    places: asyncio.Semaphore
    not_before: float = 0.0


class Gate:
    """Turns pass it too, or they would not count. It is held around the handler alone, so it cannot deadlock."""

    def __init__(self, dispatcher: Dispatcher, per_queue: int) -> None:
        self._dispatcher = dispatcher
        self._per_queue = per_queue
        self._hosts: Recent[str, _Host] = Recent(20_000)

    @asynccontextmanager
    async def passage(self, url: str, outcome: Callable[[], Capture | None]) -> AsyncIterator[None]:
        """The block downloads *url*. After it, *outcome* says how long the host rests."""
        dispatcher = self._dispatcher
        name = dispatcher.queue_of(url)
        host = self._hosts[name] = self._hosts.get(name) or _Host(asyncio.Semaphore(self._per_queue))
        site, crawl_delay = dispatcher.sites.for_url(url), dispatcher.prerequisites.known_crawl_delay(url)
        async with host.places:
            while (wait := host.not_before - now()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(wait)
            host.not_before = now() + least_pause(site, crawl_delay)
            try:
                yield
            finally:
                if capture := outcome():
                    asked = retry_after(capture, now()) if capture.status >= 400 else 0.0
                    pause = max(pause_after(capture, site, crawl_delay), asked)
                    host.not_before = max(host.not_before, now() + pause)
