"""The extension that opens a job when the spider opens, watches over it, and closes it."""

from __future__ import annotations

import asyncio
import gc
import logging
import sqlite3
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from scrapy import signals
from scrapy.core.engine import EngineState
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider

from scrapy_archival.engine import assembly, terminal
from scrapy_archival.errors import ArchiveError
from scrapy_archival.fetch.handler import fetch_options
from scrapy_archival.job import launching, schema
from scrapy_archival.job.crawl import Crawl, Surroundings, now
from scrapy_archival.job.directory import Job
from scrapy_archival.job.intake import SeedLine, first_seeds
from scrapy_archival.job.progress import Progress
from scrapy_archival.job.report_data import LaunchFigures
from scrapy_archival.scope.seeds import job_name
from scrapy_archival.scrapy_internals import wake_engine
from scrapy_archival.settings import Config

if TYPE_CHECKING:
    from scrapy_archival.spiders.archive import ArchiveSpider

logger = logging.getLogger("scrapy_archival")

_WATCH_INTERVAL = 0.25
_LOG_INTERVAL = 20.0
_STOP_GRACE = 1.0  # For downloads under way. Those that need longer are made again by the next run.
_FAILED = "archive_error"
_RESUME = "Run the same command to go on."


def archiver_of(crawler: Crawler) -> Archiver:
    archiver = crawler.get_extension(Archiver)
    assert archiver
    return archiver


class Archiver:
    crawl: Crawl  #: From when the spider has opened
    folder: Path  #: The job directory, from the same time

    def __init__(self, crawler: Crawler, config: Config, error: ArchiveError | None) -> None:
        self._crawler = crawler
        self._config = config
        self._error: Exception | None = error
        self._job: Job | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._stops: list[asyncio.Task[None]] = []
        self._progress: Progress | None = None
        self._line: terminal.LiveLine | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        from scrapy_archival.addon import Addon  # The add-on imports this module.

        addon = crawler.get_addon(Addon)
        assert addon
        archiver = cls(crawler, addon.config, addon.error)
        crawler.signals.connect(archiver.open, signals.spider_opened)
        crawler.signals.connect(archiver.close, signals.spider_closed)
        return archiver

    @property
    def spider(self) -> ArchiveSpider:
        return self._crawler.spider  # type: ignore[return-value]

    def open(self) -> None:
        try:
            if self._error:
                raise self._error
            self._open()
        except Exception as error:
            self._report(error)
            raise CloseSpider(_FAILED, error=True) from None

    def wake(self) -> None:
        wake_engine(self._crawler.engine)

    async def close(self, reason: str) -> None:
        for task in self._tasks:
            task.cancel()
        try:
            if self._job and self._progress:
                self._progress.log()
                await self.crawl.close(patient=reason == "finished")
                self._end(self._job, reason)
        except Exception as error:
            self._report(error)
        finally:
            if self._line:
                self._line.close()
            if self._job:
                self._job.close()
        if self._error:
            self._crawler.stats.set_value("finish_reason_error", True)

    def _open(self) -> None:
        config, crawler, wish = self._config, self._crawler, self.spider.wish()
        wish.build_scope(config, lambda _: False)
        needs_seeds = wish.seeds or not (config.import_journal or config.checkpoint)
        if not config.name:
            named_by_seeds = needs_seeds and not (config.dir and wish.seeds == "-")
            config.name = (
                job_name(wish.seeds) if named_by_seeds else config.dir.name if config.dir else self.spider.name
            )
        seeds = first_seeds(wish.seeds) if needs_seeds else ()
        around = Surroundings(
            assembly.writers_of(crawler, config),
            assembly.link_finder(config),
            assembly.name_lookup_test(crawler),
            self.wake,
            self._fail,
            self.spider.settled,
        )
        job = self._job = Job(config.dir or Path("archives", config.name))
        self.folder = job.folder
        job.lock()
        launch, resumed = launching.begin(job, config)
        self.crawl = crawl = Crawl(launching.open_ledger(job, launch, config), config, wish, around)
        self._progress = Progress(crawl)
        options = fetch_options(crawler)
        options.spool_dir, options.guard, options.keep_going = job.folder / "state", crawl.guard, config.fetch_rule
        logger.info("%s %s", "Resuming" if resumed else "Archiving into", job.launch_folder(launch))
        if sys.stderr.isatty() and crawler.settings.getbool("LOG_ENABLED"):
            self._line = terminal.LiveLine()
        self._tasks = [asyncio.create_task(work) for work in (self._load(seeds), self._watch(self._progress))]
        # Start-up has made many objects that live for good, and a crawl makes few cycles.
        gc.freeze()
        gc.set_threshold(20_000, 10, 10)

    async def _load(self, seeds: Iterable[SeedLine]) -> None:
        crawl = self.crawl
        try:
            await crawl.intake.start(self._config, self.spider.wish(), seeds, crawl.recorder.ledger.launch.number)
        except Exception as error:
            self._fail(error)
        else:
            crawl.feeding -= 1
            crawl.started = True
            self.wake()

    async def _watch(self, progress: Progress) -> None:
        crawl, interval = self.crawl, self._config.checkpoint_interval
        log_due, checkpoint_due = now(), now() + interval
        try:
            while True:
                self._check_on_crawl()
                if self._line:
                    self._line.show(terminal.describe(progress.read()))
                if now() >= log_due:
                    progress.log()
                    if not self._line and crawl.started:
                        logger.info("%s", terminal.describe(progress.read()))
                    log_due = now() + _LOG_INTERVAL
                if interval and now() >= checkpoint_due and crawl.started:
                    checkpoint_due = float("inf")
                    self._tasks.append(asyncio.create_task(self._take_checkpoints(interval)))
                await asyncio.sleep(_WATCH_INTERVAL)
        except Exception as error:
            self._fail(error)

    async def _take_checkpoints(self, interval: float) -> None:
        try:
            while True:
                logger.info("Took the checkpoint %s.", await self.crawl.checkpoint())
                await asyncio.sleep(interval)
        except Exception as error:
            self._fail(error)

    def _check_on_crawl(self) -> None:
        crawl = self.crawl
        was_full = crawl.disk.full
        crawl.disk.check(crawl.recorder.out_of_room)
        if was_full and not crawl.disk.full:
            self.wake()
        # No signal tells of Ctrl-C, and Scrapy would wait for every download however long.
        if self._crawler.engine.state is EngineState.SPIDER_CLOSING:
            self._stop("shutdown", _STOP_GRACE)
        elif crawl.limit_reached == "ARCHIVE_MAX_TIME":
            crawl.paused = True
            self._stop("limit", _STOP_GRACE)

    def _stop(self, reason: str, grace: float = 0.0) -> None:
        async def stop() -> None:
            await asyncio.sleep(grace if self.crawl.turns else 0)
            await self._crawler.engine.close_spider_async(reason=reason, mode="fast", error=reason == _FAILED)

        if not self._stops:
            self._stops.append(asyncio.create_task(stop()))

    def _fail(self, error: Exception) -> None:
        self._report(error)
        self._stop(_FAILED)

    def _report(self, error: Exception) -> None:
        self._error = error
        is_damage = isinstance(error, sqlite3.DatabaseError) and not isinstance(error, sqlite3.OperationalError)
        if self._job and is_damage:
            logger.error("%s", schema.damaged(self._job.folder, error))
        elif isinstance(error, ArchiveError):
            logger.error("%s", error)
        elif isinstance(error, OSError | sqlite3.OperationalError):
            logger.error("Stopping, because the job cannot be written: %s. Mend that, and run the same command.", error)
        else:
            logger.error("Stopping, because of an error: %r. What was committed is safe.", error, exc_info=error)

    def _end(self, job: Job, reason: str) -> None:
        crawl, launch = self.crawl, self.crawl.recorder.ledger.launch
        figures, limit = LaunchFigures(job, launch), crawl.limit_reached
        finished = crawl.started and not self._error and not crawl.frontier.has_work
        if finished:
            status, advice = (
                "Finished",
                "Run the same command with a higher limit to go on." * bool(figures.held_back()),
            )
        elif limit and not self._error:
            status, advice = f"Stopped at the limit {limit}", "Run the same command with a higher limit to go on."
        else:
            status = {_FAILED: "Stopped by an error", "shutdown": "Stopped"}.get(reason, f"Stopped ({reason})")
            advice = _RESUME
        launching.end(job, launch, status, finished=finished)
        terminal.log_summary(figures, status, job.launch_folder(launch), advice)
        if finished and not figures.any_seed_answered():
            raise ArchiveError("No seed got a response, so nothing was archived. Check the seeds and the network.")
