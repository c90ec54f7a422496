"""The extension through which a running crawl is steered."""

from __future__ import annotations

from functools import partial
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler

from scrapy_archival.control.service import Service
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
        if archiver.is_open:
            self._service = Service(archiver.crawl, archiver.wake, partial(archiver.stop, "terminated"))
            if archiver.crawl.recorder.ledger.job.holds_lock:
                self._service.take_requests(joins_others=bool(archiver.config.frontier_url))

    def stop(self) -> None:
        if self._service:
            self._service.stop()

    def close(self) -> None:
        if self._service:
            self._service.close()
