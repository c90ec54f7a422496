"""The extension through which a running crawl is steered."""

from __future__ import annotations

from functools import partial
from typing import Self, cast

from scrapy import signals
from scrapy.core.engine import EngineState
from scrapy.crawler import Crawler

from scrapy_archival.control.service import Service
from scrapy_archival.engine.downloader import TurnDownloader
from scrapy_archival.engine.job_archiver import job_archiver_of


class Steering:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._service: Service | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        steering = cls(crawler)
        crawler.signals.connect(steering.open, signals.spider_opened)
        crawler.signals.connect(steering.stop, signals.spider_closed)
        crawler.signals.connect(steering.close, signals.engine_stopped)
        return steering

    def open(self) -> None:
        archiver = job_archiver_of(self._crawler)
        if not archiver.is_open:
            return
        crawl, engine = archiver.crawl, self._crawler.engine
        service = self._service = Service(crawl, archiver.wake, partial(archiver.stop, "terminated"))
        if archiver.scrapes:  # Not all of a spider's own downloads have a turn.
            downloader = cast(TurnDownloader, engine.downloader)
            downloader.is_excluded, gate = service.helm.excludes, downloader.gate
            # After Ctrl-C, Scrapy waits for the downloads that it has begun.
            gate.is_shut = lambda: crawl.paused and engine.state is not EngineState.SPIDER_CLOSING
            service.fetching = lambda: gate.passing
        if crawl.recorder.ledger.job.holds_lock:
            service.take_requests(archiver.config.frontier_url)

    def stop(self) -> None:
        if self._service:
            self._service.stop()

    def close(self) -> None:
        if self._service:
            self._service.close()
