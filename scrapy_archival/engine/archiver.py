"""The extension that keeps a crawler's captures, in what is common to a job and to recording alone."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.utils.asyncio import is_asyncio_available

from scrapy_archival.engine.announcer import Announcer
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.warc import WarcWriter, new_record_id
from scrapy_archival.model import Capture
from scrapy_archival.settings import Config

if TYPE_CHECKING:
    from scrapy_archival.job.crawl import Crawl

logger = logging.getLogger("scrapy_archival")

FAILED = "archive_error"  #: The ``finish_reason``
WATCH_INTERVAL = 0.25


def archiver_of(crawler: Crawler) -> Archiver:
    archiver = crawler.get_extension(Archiver)  # type: ignore[type-abstract]
    assert archiver
    return archiver


def citation(record_id: str, url: str, date: str) -> dict[str, Any]:
    """For a request's ``meta``."""
    return {"archive_record": {"id": record_id, "url": url, "date": date}}


class Checked(ABC):
    """An extension that can refuse its settings before the job is touched, so that no empty launch is left."""

    @abstractmethod
    def check(self, job: Path) -> None:
        """May raise :class:`ArchiveError`."""


class Archiver(ABC):
    """Opens the archive when the spider opens, and closes it. An error in between stops the crawl."""

    folder: Path  #: The job directory, from when the spider has opened
    crawl: Crawl  #: From the same time; absent when recording alone

    def __init__(self, crawler: Crawler, config: Config, error: ArchiveError | None) -> None:
        self.config = config
        self.is_open = False
        self._crawler = crawler
        self._error: Exception | None = error
        self._announcer = Announcer(crawler)
        self._warc_date = WarcWriter(config.crawl_info(), version=config.warc_version).date
        self._tasks: list[asyncio.Task[None]] = []
        self._stopping: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        from scrapy_archival.addon import Addon  # The add-on imports this module.

        addon = crawler.get_addon(Addon)
        assert addon
        archiver = cls(crawler, addon.config, addon.error)
        crawler.signals.connect(archiver.open, signals.spider_opened)
        crawler.signals.connect(archiver.close, signals.spider_closed)
        return archiver

    def open(self) -> None:
        try:
            if self._error:
                raise self._error
            if not is_asyncio_available():
                raise ArchiveError("scrapy_archival needs the asyncio reactor, or none. Remove TWISTED_REACTOR.")
            self._open()
        except Exception as error:
            self._report(error)
            raise CloseSpider(FAILED, error=True) from None
        self.is_open = True

    async def close(self, reason: str) -> None:
        for task in self._tasks:
            task.cancel()
        try:
            if self.is_open:
                await self._announcer.launch_closed(await self._close(reason))
        except Exception as error:
            self._report(error)
        finally:
            self._let_go()
        if self._error:
            self._crawler.stats.set_value("finish_reason_error", True)

    def stop(self, reason: str, grace: float = 0.0) -> None:
        """Close the spider, breaking off the downloads that are not done in *grace* seconds."""

        async def stop() -> None:
            await asyncio.sleep(grace)
            await self._crawler.engine.close_spider_async(reason=reason, mode="fast", error=reason == FAILED)

        self._stopping = self._stopping or asyncio.create_task(stop())

    def fail(self, error: Exception) -> None:
        self._report(error)
        self.stop(FAILED)

    def cite(self, capture: Capture) -> dict[str, Any]:
        """Choose the ID of the capture's WARC record before it is written. Returns what tells a callback of it."""
        if capture.status <= 0 or "warc" not in self.config.writers:
            return {}
        capture.record_id = new_record_id()
        return citation(capture.record_id, capture.url, self._warc_date(capture))

    @abstractmethod
    async def wait_for_room(self) -> None:
        """Hold a download back while writing is behind."""

    @abstractmethod
    def record(self, request: Request, capture: Capture, *, keep: bool) -> bool:
        """Take over the capture of one of the spider's own requests. Returns whether it will be written."""

    @abstractmethod
    def _open(self) -> None: ...

    @abstractmethod
    async def _close(self, reason: str) -> Path:
        """Returns the launch's folder."""

    @abstractmethod
    def _let_go(self) -> None:
        """Free what :meth:`_open` took, however far it got."""

    def _checked_folder(self) -> Path:
        """The job directory, if no extension objects."""
        folder = (self.config.dir or Path("archives", self.config.name)).absolute()
        for extension in self._crawler.extensions.middlewares:
            if isinstance(extension, Checked):
                extension.check(folder)
        return folder

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        """In the background, until the spider closes."""
        self._tasks.append(self._watched(work))

    def _watched(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """A task whose error stops the crawl."""

        def check(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self.fail(error)

        task = asyncio.create_task(work)
        task.add_done_callback(check)
        return task

    def _report(self, error: Exception) -> None:
        self._error = error
        if isinstance(error, ArchiveError):
            logger.error("%s", error)
        elif isinstance(error, OSError | sqlite3.OperationalError):
            logger.error("Stopping, because the job cannot be written: %s. Mend that, and run the same command.", error)
        else:
            logger.error("Stopping, because of an error: %r. What was committed is safe.", error, exc_info=error)
