"""The middleware nearest to the download handler, which a spider's requests pass before anything can change them."""

from __future__ import annotations

import logging
import time
from typing import Self
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from scrapy_archival.engine.archiver import archiver_of
from scrapy_archival.fetch import rebuilt
from scrapy_archival.logins.masking import mask_secrets, mask_url
from scrapy_archival.model import Capture, Status

logger = logging.getLogger("scrapy_archival")


def _uncite_if_cached(response: Response, request: Request) -> None:
    """The cache has put its response in the place of the 304 or the error that the record holds."""
    if "cached" in response.flags:
        request.meta.pop("archive_record", None)


class RecorderMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._archiver = archiver_of(crawler)
        self._stats = crawler.stats
        self._left: WeakKeyDictionary[Request, float] = WeakKeyDictionary()  # When each went to the downloader
        self._early: list[tuple[Request, Capture, bool]] = []  # Components may download as they open, before we do.

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = cls(crawler)
        crawler.signals.connect(middleware._record_early, signals.spider_opened)
        if crawler.settings.getbool("HTTPCACHE_ENABLED"):
            crawler.signals.connect(_uncite_if_cached, signals.response_received)
        return middleware

    async def process_request(self, request: Request) -> None:
        await self._archiver.wait_for_room()
        self._left[request] = time.time()

    def process_response(self, request: Request, response: Response) -> Response:
        self._record(request, response)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._record(request, exception)

    def _record(self, request: Request, outcome: Response | Exception) -> None:
        meta = request.meta
        meta.pop("archive_record", None)  # A redirect or a retry inherits it.
        capture = self._capture_of(request, outcome)
        if capture is None:
            return
        is_cached = isinstance(outcome, Response) and "cached" in outcome.flags
        keep = not is_cached and not meta.get("dont_archive")
        if not keep:
            self._stats.inc_value(f"archive/skipped/{'cached' if is_cached else 'opted_out'}")
        elif rebuilt.REBUILT in capture.annotations:
            self._stats.inc_value("archive/rebuilt")
        mask_secrets(capture, in_urls=True)
        capture.error = capture.error and mask_url(capture.error)
        citation = self._archiver.cite(capture)
        if self._archiver.is_open:
            keep = self._archiver.record(request, capture, keep=keep)
        else:
            self._early.append((request, capture, keep))
        if keep:
            meta.update(citation)

    def _record_early(self) -> None:
        for request, capture, keep in self._early:
            if self._archiver.is_open:
                self._archiver.record(request, capture, keep=keep)
            else:
                capture.close()
        self._early.clear()

    def _capture_of(self, request: Request, outcome: Response | Exception) -> Capture | None:
        capture: Capture | None = request.meta.pop("archive_capture", None)
        left = self._left.pop(request, None)
        if capture or rebuilt.is_local(request):
            return capture
        if left is not None:
            # It may have waited in the downloader's slot, which only the handler's own figure leaves out.
            latency = request.meta.get("download_latency")
            return rebuilt.rebuild(request, outcome, max(left, time.time() - latency) if latency else left)
        if isinstance(outcome, Response):
            self._note_answered(outcome)
            return None
        capture = rebuilt.failure(rebuilt.candidate_of(request), outcome)
        if not isinstance(outcome, IgnoreRequest):
            capture.status = Status.RUNTIME_ERROR
        elif "robots.txt" in str(outcome):
            capture.status = Status.ROBOTS_DENIED
        return capture

    def _note_answered(self, response: Response) -> None:
        name = f"archive/skipped/{'cached' if 'cached' in response.flags else 'answered_by_middleware'}"
        if not self._stats.get_value(name):
            message = "%s came from a cache or a middleware, not from the site, and is not recorded. See the stat %s."
            logger.warning(message, mask_url(response.url), name)
        self._stats.inc_value(name)
