"""The middleware nearest to the download handler, which every exchange passes before anything can change it."""

from __future__ import annotations

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from scrapy_archival.engine.archiver import Archiver, archiver_of
from scrapy_archival.model import Capture, Status


class RecorderMiddleware:
    def __init__(self, archiver: Archiver) -> None:
        self._archiver = archiver

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(archiver_of(crawler))

    def process_response(self, request: Request, response: Response) -> Response:
        self._record(request, Status.BLOCKED, "a downloader middleware or another handler answered instead of the site")
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        status = Status.BLOCKED if isinstance(exception, IgnoreRequest) else Status.RUNTIME_ERROR
        self._record(request, status, f"{type(exception).__name__}: {exception}")

    def _record(self, request: Request, status: Status, error: str) -> None:
        """*status* and *error* are for a request that never reached our handler."""
        capture = request.meta.pop("archive_capture", None)
        turn = request.meta.get("archive_turn")
        crawl = self._archiver.crawl
        if turn in crawl.turns:
            crawl.fetched(turn, capture or Capture(turn.candidate, status=status, error=error))
