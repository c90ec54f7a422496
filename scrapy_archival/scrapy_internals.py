"""Every use of Scrapy's private names. A test fails when Scrapy moves one."""

from __future__ import annotations

from collections.abc import Container

from scrapy import Request
from scrapy.core.downloader import Downloader
from scrapy.core.engine import ExecutionEngine
from scrapy.crawler import Crawler

from scrapy_archival.urls import suffix_list


def wake_engine(engine: ExecutionEngine) -> None:
    """Have the engine ask its scheduler again now, instead of in five seconds."""
    if engine._slot and not engine._slot.closing:
        engine._slot.nextcall.schedule()


def requests_in_progress(engine: ExecutionEngine) -> Container[Request]:
    """A request leaves these once all the output of its callback is dealt with."""
    return engine._slot.inprogress if engine._slot else ()


def use_bundled_suffix_list() -> None:
    """Scrapy's cookie middleware would download the list at the first cookie."""
    from scrapy.downloadermiddlewares import cookies

    cookies._split_domain = suffix_list()


class UndelayedDownloader(Downloader):
    """Scrapy's downloader without its ``DOWNLOAD_DELAY``, and with a hook that runs while pipelines are still open."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._delay = 0.0

    async def after_last_download(self) -> None:
        raise NotImplementedError

    async def _close_async(self) -> None:
        try:
            await self.after_last_download()
        finally:
            await super()._close_async()
