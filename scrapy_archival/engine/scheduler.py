"""The frontier, as Scrapy's scheduler."""

from __future__ import annotations

import asyncio
import logging
from typing import cast

from scrapy import Request, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.core.scheduler import Scheduler as StockScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import Response

from scrapy_archival.engine.archiver import FAILED
from scrapy_archival.engine.downloader import TurnDownloader
from scrapy_archival.engine.job_archiver import JobArchiver
from scrapy_archival.frontier.dispatcher import Turn
from scrapy_archival.job.crawl import is_spiders, now

logger = logging.getLogger("scrapy_archival")

_TIMER_STEP = 0.001  # Event loops round their timers to this.


class Scheduler(BaseScheduler):
    """``SCHEDULER = "scrapy_archival.Scheduler"``"""

    supports_skip_dupefilter_once = True

    def __init__(self, archiver: JobArchiver, downloader: TurnDownloader) -> None:
        self._downloader = downloader
        self._archiver = archiver
        self._requests = archiver.requests
        self._parses = bool(archiver.spider and archiver.spider.parses())
        self._early: list[Request] = []  # Scheduled by components that opened before the job did
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_time = 0.0

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> BaseScheduler:  # type: ignore[override]
        if archiver := crawler.get_extension(JobArchiver):
            return cls(archiver, cast(TurnDownloader, crawler.engine.downloader))
        crawler.signals.connect(_refuse_without_addon, signals.spider_opened)
        return StockScheduler.from_crawler(crawler)

    def has_pending_requests(self) -> bool:
        self._requests.reap()
        return self._archiver.crawl.has_work or bool(self._requests.ready or self._archiver.summaries.under_way)

    def enqueue_request(self, request: Request) -> bool:
        if not self._archiver.is_open:
            self._early.append(request)
        elif "archive_turn" in request.meta:  # A middleware has replaced it before it was sent. The turn still runs.
            self._requests.ready.append(request)
        else:
            return self._requests.add(request)
        return True

    def next_request(self) -> Request | None:
        shortcut = self._downloader.shortcut
        while not (shortcut and shortcut.is_full) and (request := self._take()):
            if not shortcut or "archive_turn" not in request.meta:
                return request
            shortcut.start(request, self._take_turn)
        return None

    def _take_turn(self) -> Request | None:
        """Any other request is left for the engine."""
        request = self._take()
        if request and "archive_turn" not in request.meta:
            self._requests.ready.append(request)
            return None
        return request

    def _take(self) -> Request | None:
        crawl, ready = self._archiver.crawl, self._requests.ready
        try:
            while self._early:
                self._requests.add(self._early.pop(0))
            while not ready and not self._archiver.summaries.are_behind and (turn := crawl.next_turn()):
                if request := self._requests.request_for(turn) if is_spiders(turn) else self._request_for(turn):
                    return request
        except Exception as error:
            crawl.recorder.fail(error)
            return None
        if ready:
            return ready.popleft()
        if not crawl.is_held and (wake := crawl.frontier.next_wake) is not None:
            self._set_alarm(wake)
        return None

    def _request_for(self, turn: Turn) -> Request:
        url = turn.candidate.url
        turn.wants_response = self._parses and turn.is_document
        return Request(
            url if "://" in url else url.replace(":", "://", 1),
            _ignore,
            method=turn.method,
            body=turn.body,
            meta={"archive_turn": turn, "verbatim_url": True},
            dont_filter=True,
        )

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


def _ignore(response: Response) -> None:
    """All that there is to do with a response has been done by the time that it would come here."""


def _refuse_without_addon() -> None:
    logger.error('scrapy_archival.Scheduler needs the add-on. Set ADDONS = {"scrapy_archival.Addon": 100}.')
    raise CloseSpider(FAILED, error=True)
