"""``ARCHIVE_REPLAY``: a spider's downloads are answered from an archive, and nothing is fetched."""

from __future__ import annotations

import logging
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, StopDownload
from scrapy.http import Response
from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.misc import load_object

from scrapy_archival.engine.archiver import FAILED, citation
from scrapy_archival.errors import ArchiveError
from scrapy_archival.fetch.order import public_url
from scrapy_archival.fetch.responses import Responses
from scrapy_archival.fetch.stock import Signals, StockDownloads
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.warc import WarcWriter
from scrapy_archival.middlewares.replay_answers import Recording
from scrapy_archival.middlewares.replay_playback import Playback, ReplayMissError
from scrapy_archival.model import Candidate, Capture
from scrapy_archival.scrapy_internals import use_bundled_suffix_list
from scrapy_archival.spiders.archive import ArchiveSpider
from scrapy_archival.urls import origin

__all__ = ["ReplayMiddleware", "ReplayMissError", "configure"]

logger = logging.getLogger(__name__)

HITS = "archive/replay/hits"
MISSES = "archive/replay/misses"

_LAST = sys.maxsize  # Every other middleware sees what it would see live.
_ABOVE_COMMAND_LINE = 50
_LOCAL_SCHEMES = ("data", "file")


def configure(settings: BaseSettings) -> None:
    """Take away all that could fetch, wait, or touch the state of the live crawl."""
    local = {scheme: default_settings.DOWNLOAD_HANDLERS_BASE[scheme] for scheme in _LOCAL_SCHEMES}
    overrides = {
        "AUTOTHROTTLE_ENABLED": False,
        "DOWNLOAD_DELAY": 0,
        "DOWNLOAD_HANDLERS": dict.fromkeys(default_settings.DOWNLOAD_HANDLERS_BASE) | local,
        "DOWNLOAD_HANDLERS_BY_NAME": {},
        "HTTPCACHE_ENABLED": False,
        "JOBDIR": None,
    }
    for name in "SCHEDULER", "DOWNLOADER":
        if load_object(settings[name]).__module__.startswith("scrapy_archival."):  # These need a job.
            overrides[name] = getattr(default_settings, name)
    for name, value in overrides.items():
        settings.set(name, value, _ABOVE_COMMAND_LINE)
    settings.setdefault_in_component_priority_dict("DOWNLOADER_MIDDLEWARES", ReplayMiddleware, _LAST)
    settings.setdefault_in_component_priority_dict("SPIDER_MIDDLEWARES", ArchivedDocuments, _LAST)


class ReplayMiddleware:
    """Answers before a request reaches a download slot or a handler."""

    recording: Recording  #: From when the spider has opened

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._stats = crawler.stats
        self._downloads: StockDownloads | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = cls(crawler)
        crawler.signals.connect(middleware._open, signals.spider_opened)
        crawler.signals.connect(middleware._close, signals.spider_closed)
        return middleware

    async def process_request(self, request: Request) -> Response | None:
        if request.url.partition(":")[0] in _LOCAL_SCHEMES and "download_handler" not in request.meta:
            return None
        try:
            response = await self._download(request)
        except ReplayMissError as miss:
            self._stats.inc_value(MISSES)
            logger.warning("Replay miss: %s", one_line(str(miss)))
            raise
        self._stats.inc_value(HITS)
        self._crawler.signals.send_catch_log(
            signals.response_downloaded, response=response, request=request, spider=self._crawler.spider
        )
        return response

    async def _download(self, request: Request) -> Response:
        downloads = self._open()  # Components may download as they open, before this one does.
        meta = request.meta
        meta.pop("archive_record", None)  # A redirect or a retry inherits it.
        is_temporary = meta.get("body_file") is True
        if is_temporary:
            descriptor, meta["body_file"] = tempfile.mkstemp()
            os.close(descriptor)
        capture = Capture(Candidate(public_url(request.url)))
        try:
            return await downloads.download(request, capture)
        except BaseException as error:
            if is_temporary and not isinstance(error, StopDownload):  # Its response points to the file.
                Path(meta["body_file"]).unlink()  # noqa: ASYNC240
                meta["body_file"] = True
            raise
        finally:
            capture.close()
            if (record := capture.original) and record.record_id:
                meta.update(citation(record.record_id, record.url, record.date))

    def _open(self) -> StockDownloads:
        if self._downloads:
            return self._downloads
        from scrapy_archival.addon import Addon  # The add-on loads this module.

        crawler, addon = self._crawler, self._crawler.get_addon(Addon)
        assert addon
        assert addon.config.replay
        try:
            if addon.error:
                raise addon.error
            if isinstance(crawler.spider, ArchiveSpider) and not crawler.spider.scrapes():
                raise ArchiveError("the archive spider only archives. Replay a subclass that defines parse.")
            self.recording = Recording(addon.config.replay)
        except (ArchiveError, OSError) as error:
            logger.error("Cannot replay: %s", error)
            raise CloseSpider(FAILED, error=True) from None
        use_bundled_suffix_list()
        responses = Responses(like_twisted=crawler.settings.getbool("TWISTED_REACTOR_ENABLED"))
        playback = Playback(
            self.recording, WarcWriter(addon.config.crawl_info(), version=addon.config.warc_version).date
        )
        self._downloads = StockDownloads(crawler.settings, playback, Signals(crawler), responses)
        logger.info("Replaying %s; nothing will be fetched.", addon.config.replay)
        return self._downloads

    def _close(self) -> None:
        if misses := self._stats.get_value(MISSES):
            logger.warning("Requests that the archive could not answer: %d. None of them was fetched.", misses)


class ArchivedDocuments:
    """A spider middleware that gives a subclass of the archive spider what the frontier gave it live."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for request in start:
            yield request
        spider, replay = self._crawler.spider, self._crawler.get_downloader_middleware(ReplayMiddleware)
        if replay and isinstance(spider, ArchiveSpider) and spider.parses():
            meta = dict.fromkeys(("verbatim_url", "dont_redirect", "dont_obey_robotstxt", "allow_offsite"), True)
            for url in replay.recording.urls():
                if url != f"{origin(url)}/robots.txt":
                    yield Request(url, meta=meta, dont_filter=True)
