"""The Scrapy extension that gives a crawl its browser."""

from __future__ import annotations

from contextlib import AsyncExitStack
from pathlib import Path
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler

from scrapy_archival.browser.finding import find_chromium, read_script
from scrapy_archival.browser.renderer import Renderer
from scrapy_archival.engine.archiver import Checked
from scrapy_archival.engine.job_archiver import job_archiver_of
from scrapy_archival.errors import ArchiveError
from scrapy_archival.job.crawl import Crawl
from scrapy_archival.settings import Config


class BrowserCapture(Checked):
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._running = AsyncExitStack()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        extension = cls(crawler)
        crawler.signals.connect(extension.open, signals.spider_opened)
        crawler.signals.connect(extension.close, signals.spider_closed)
        return extension

    def check(self, job: Path) -> None:
        config = job_archiver_of(self._crawler).config
        if "warc" not in config.writers:
            raise ArchiveError("The browser reads pages back from WARC files. Add warc to ARCHIVE_WRITERS.")
        if config.frontier_url:
            raise ArchiveError(
                "The browser cannot read what other machines have fetched. "
                "Use ARCHIVE_WORKERS instead of ARCHIVE_FRONTIER_URL, or crawl without the browser."
            )
        find_chromium(config.browser_path)
        read_script(config.browser_script)

    async def open(self) -> None:
        archiver = job_archiver_of(self._crawler)
        if archiver.is_open:
            try:
                await self._start(archiver.crawl, archiver.config)
            except Exception as error:
                archiver.crawl.paused = True
                archiver.fail(error)

    async def close(self) -> None:
        await self._running.aclose()

    async def _start(self, crawl: Crawl, config: Config) -> None:
        from scrapy_archival.browser.chromium import Chromium
        from scrapy_archival.browser.visit import Plan

        plan = Plan(config.browser_timeout, read_script(config.browser_script), screenshot=config.browser_screenshots)
        chromium = Chromium(find_chromium(config.browser_path), config.user_agent)
        renderer = crawl.companion = Renderer(crawl, chromium, plan, config.browser_pages)
        crawl.dispatcher.intercept = renderer.intercept
        await self._running.enter_async_context(chromium)
        self._running.push_async_callback(renderer.stop)
