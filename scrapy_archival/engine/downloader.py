"""A downloader without slots, for turns: the frontier has already paced them."""

from __future__ import annotations

import asyncio

from scrapy import Request, Spider
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadCancelledError
from scrapy.http import Response
from twisted.internet.defer import Deferred

from scrapy_archival.engine.archiver import archiver_of


class TurnDownloader(Downloader):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._archiver = archiver_of(crawler)
        self._tasks: dict[asyncio.Task[Response | Request], tuple[Request, Deferred[Response | Request]]] = {}

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        if "archive_turn" not in request.meta:
            return super().fetch(request)
        self.active.add(request)
        result: Deferred[Response | Request] = Deferred()
        task = asyncio.create_task(self.middleware.download_async(self.handlers.download_request_async, request))
        self._tasks[task] = request, result
        task.add_done_callback(self._finish)
        return result

    def needs_backout(self) -> bool:
        return 0 < self.total_concurrency <= len(self.active)

    async def stop(self) -> int:
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
        return len(tasks) + await super().stop()

    def _finish(self, task: asyncio.Task[Response | Request]) -> None:
        request, result = self._tasks.pop(task)
        self.active.remove(request)
        if task.cancelled():
            if capture := request.meta.pop("archive_capture", None):
                capture.close()
            self._archiver.crawl.abandon(request.meta["archive_turn"])
            result.errback(DownloadCancelledError("The crawl is stopping"))
        elif error := task.exception():
            result.errback(error)
        else:
            result.callback(task.result())
