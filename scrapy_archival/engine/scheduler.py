"""The frontier, as Scrapy's scheduler."""

from __future__ import annotations

import asyncio
from collections import deque
from typing import Self

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler

from scrapy_archival.engine.archiver import Archiver, archiver_of
from scrapy_archival.job.crawl import now

_TIMER_STEP = 0.001  # Event loops round their timers to this.


class Scheduler(BaseScheduler):
    """``SCHEDULER = "scrapy_archival.Scheduler"``"""

    def __init__(self, archiver: Archiver) -> None:
        self._archiver = archiver
        self._rewritten: deque[Request] = deque()
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_time = 0.0

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(archiver_of(crawler))

    def has_pending_requests(self) -> bool:
        return self._archiver.crawl.has_work

    def enqueue_request(self, request: Request) -> bool:
        """A middleware has replaced a turn's request before it was sent. The turn is still running."""
        self._rewritten.append(request)
        return True

    def next_request(self) -> Request | None:
        if self._rewritten:
            return self._rewritten.popleft()
        crawl = self._archiver.crawl
        try:
            turn = crawl.next_turn()
        except Exception as error:
            crawl.recorder.fail(error)
            return None
        if turn:
            return self._archiver.spider.request_for(turn)
        if not crawl.is_held and (wake := crawl.frontier.next_wake) is not None:
            self._set_alarm(wake)
        return None

    def _set_alarm(self, wake: float) -> None:
        if self._alarm:
            if self._alarm_time <= wake:
                return
            self._alarm.cancel()
        self._alarm_time = wake
        self._alarm = asyncio.get_running_loop().call_later(max(wake - now(), _TIMER_STEP), self._ring)

    def _ring(self) -> None:
        self._alarm = None
        self._archiver.wake()
