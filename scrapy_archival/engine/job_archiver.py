"""The extension for a crawl with the frontier: it opens the job, watches over it, and closes it."""

from __future__ import annotations

import asyncio
import gc
import sqlite3
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from scrapy import Request
from scrapy.core.engine import EngineState
from scrapy.crawler import Crawler

from scrapy_archival.engine import assembly, terminal
from scrapy_archival.engine.archiver import FAILED, WATCH_INTERVAL, Archiver, logger
from scrapy_archival.engine.spider_requests import SpiderRequests
from scrapy_archival.engine.summaries import Summaries
from scrapy_archival.errors import ArchiveError
from scrapy_archival.fetch.handler import fetch_options
from scrapy_archival.job import launching, schema
from scrapy_archival.job.admission import Wish
from scrapy_archival.job.closing import files_closed_by
from scrapy_archival.job.commit import Commit, Ledger
from scrapy_archival.job.crawl import Crawl, Surroundings, now
from scrapy_archival.job.directory import Job
from scrapy_archival.job.intake import SeedLine, first_seeds
from scrapy_archival.job.progress import Progress
from scrapy_archival.job.report_data import LaunchFigures
from scrapy_archival.job.steps import Work
from scrapy_archival.model import Capture
from scrapy_archival.scope.seeds import job_name
from scrapy_archival.scrapy_internals import wake_engine
from scrapy_archival.settings import Config
from scrapy_archival.spiders.archive import ArchiveSpider

_LOG_INTERVAL = 20.0
_STOP_GRACE = 1.0  # For downloads under way. Those that need longer are made again by the next run.
_RESUME = "Run the same command to go on."
_RAISE_LIMIT = "Run the same command with a higher limit to go on."


class JobArchiver(Archiver):
    _crawl_class = Crawl

    def __init__(self, crawler: Crawler, config: Config, error: ArchiveError | None) -> None:
        super().__init__(crawler, config, error)
        spider = crawler.spider
        self.spider = spider if isinstance(spider, ArchiveSpider) else None  #: ``None`` for any other spider
        self.requests = SpiderRequests(crawler, self)
        self.summaries = Summaries(crawler, self.wake)
        self._job: Job | None = None
        self._line: terminal.LiveLine | None = None
        # A spider's deprecated attributes reach these two after the add-on has read them.
        config.delay = crawler.settings.getfloat("DOWNLOAD_DELAY")
        config.per_queue = crawler.settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")

    @property
    def scrapes(self) -> bool:
        """Whether the spider has requests or items of its own."""
        return not self.spider or self.spider.scrapes()

    @property
    def _grace(self) -> float:
        return _STOP_GRACE if self.crawl.turns or self.scrapes else 0.0

    def wake(self) -> None:
        wake_engine(self._crawler.engine)

    async def wait_for_room(self) -> None:
        """No turn is given out while writing is behind, which is brake enough."""

    def record(self, request: Request, capture: Capture, *, keep: bool) -> bool:
        return self.requests.fetched(request, capture, keep=keep)

    async def write_what_is_fetched(self) -> None:
        """Call after the last download, while the pipelines still take items."""
        if self.is_open:
            self.requests.reap()
            await self.crawl.recorder.drain(patient=False)
            await self.summaries.finish()

    def _open(self) -> None:
        config, spider = self.config, self.spider
        wish = spider.wish() if spider else Wish()
        wish.build_scope(config, lambda _: False)
        has_other_start = config.import_journal or config.checkpoint or not spider or spider.has_own_start()
        needs_seeds = bool(wish.seeds or not has_other_start)
        config.name = config.name or self._name(wish, needs_seeds)
        seeds = first_seeds(wish.seeds) if needs_seeds else ()
        around = self._surroundings()
        job = self._job = Job(self._checked_folder())
        job.lock()
        job.open_state()
        with files_closed_by(job) as recovered:
            launch, resumed = launching.begin(job, config)
        self._join(launching.open_ledger(job, launch, config), wish, around)
        self._progress = Progress(self.crawl)
        logger.info("%s %s", "Resuming" if resumed else "Archiving into", job.launch_folder(launch))
        if spider:
            self.summaries.are_wanted = not self.scrapes and assembly.takes_items(self._crawler)
            if sys.stderr.isatty() and self._crawler.settings.getbool("LOG_ENABLED"):
                self._line = terminal.LiveLine()
        self._run(self._load(wish, seeds, recovered))
        self._run(self._watch())

    def _surroundings(self) -> Surroundings:
        config, crawler, spider = self.config, self._crawler, self.spider
        return Surroundings(
            writers=assembly.writers_of(crawler, config),
            finder=assembly.link_finder(config),
            looks_up=assembly.name_lookup_test(crawler) if spider else lambda _: False,
            keeps_robots=bool(spider),
            wake=self.wake,
            fail=self.fail,
            written=self._written,
            sealed=self._sealed,
            refused=self.requests.refused,
        )

    def _join(self, ledger: Ledger, wish: Wish, around: Surroundings) -> None:
        self.crawl = self._crawl_class(ledger, self.config, wish, around)
        self.folder = ledger.job.folder
        fetch_options(self._crawler).spool_dir = self.folder / "state"
        if self.spider:
            self._take_over_the_process()

    def _name(self, wish: Wish, needs_seeds: bool) -> str:
        folder = self.config.dir
        if needs_seeds and not (folder and wish.seeds == "-"):
            return job_name(wish.seeds)
        return folder.name if folder else assembly.name_of_spider(self._crawler)

    def _take_over_the_process(self) -> None:
        """What the archive spider does, and another spider would not expect."""
        options = fetch_options(self._crawler)
        options.guard, options.keep_going = self.crawl.guard, self.config.fetch_rule
        # Start-up has made many objects that live for good, and a crawl makes few cycles.
        gc.freeze()
        gc.set_threshold(20_000, 10, 10)

    async def _close(self, reason: str) -> Path:
        await self._finish(reason)
        return self.crawl.recorder.ledger.folder

    async def _finish(self, reason: str) -> None:
        patient = reason == "finished"
        await self.crawl.recorder.drain(patient=patient)
        await self.crawl.recorder.commit()  # Progress counts only what is committed.
        self._progress.log()
        await self.crawl.close(patient=patient)
        self._end(self.crawl.recorder.ledger.job, reason)

    def _let_go(self) -> None:
        if self._line:
            self._line.close()
        if self._job:
            self._job.close()

    def _written(self, works: list[Work]) -> None:
        self._announcer.written(works)
        self.summaries.written(works)

    def _sealed(self, commit: Commit) -> Callable[[], None]:
        return self._announcer.sealed(commit)

    def _start(self) -> None:
        self.crawl.feeding -= 1
        self.crawl.started = True
        self.wake()

    async def _load(self, wish: Wish, seeds: Iterable[SeedLine], recovered: list[Path]) -> None:
        crawl = self.crawl
        self._announcer.files_closed(recovered)
        await crawl.intake.start(self.config, wish, seeds, crawl.recorder.ledger.launch.number)
        self._start()
        while interval := self.config.checkpoint_interval:
            await asyncio.sleep(interval)
            try:
                logger.info("Took the checkpoint %s.", await crawl.checkpoint())
            except ArchiveError as error:  # One that does not fit on the disk is no reason to stop.
                logger.error("%s", error)

    async def _watch(self) -> None:
        progress, log_due = self._progress, now()
        while True:
            self._check_on_crawl()
            if self._line:
                self._line.show(terminal.describe(progress.read()))
            if now() >= log_due:
                progress.log()
                if self.spider and not self._line and self.crawl.started:
                    logger.info("%s", terminal.describe(progress.read()))
                log_due = now() + _LOG_INTERVAL
            await asyncio.sleep(WATCH_INTERVAL)

    def _check_on_crawl(self) -> None:
        crawl = self.crawl
        was_full = crawl.disk.full
        crawl.disk.check(crawl.recorder.out_of_room)
        if self.requests.reap() or (was_full and not crawl.disk.full):
            self.wake()
        # No signal tells of Ctrl-C, and Scrapy would wait for every download however long.
        if self.spider and self._crawler.engine.state is EngineState.SPIDER_CLOSING:
            self.stop("shutdown", self._grace)
        elif crawl.limit_reached == "ARCHIVE_MAX_TIME":
            crawl.paused = True
            self.stop("limit", self._grace)

    def _report(self, error: Exception) -> None:
        is_damage = isinstance(error, sqlite3.DatabaseError) and not isinstance(error, sqlite3.OperationalError)
        super()._report(schema.damaged(self._job.folder, error) if self._job and is_damage else error)

    def _end(self, job: Job, reason: str) -> None:
        crawl, launch = self.crawl, self.crawl.recorder.ledger.launch
        figures, limit = LaunchFigures(job, launch), crawl.limit_reached
        # A spider that is stopped may have had more to give from its start().
        ran_out = not crawl.frontier.has_work and (reason == "finished" or not self.scrapes)
        finished = crawl.started and not self._error and ran_out
        if finished:
            status, advice = "Finished", _RAISE_LIMIT if figures.held_back() else ""
        elif limit and not self._error:
            status, advice = f"Stopped at the limit {limit}", _RAISE_LIMIT
        else:
            status = {FAILED: "Stopped by an error", "shutdown": "Stopped"}.get(reason, f"Stopped ({reason})")
            advice = _RESUME
        with files_closed_by(job) as closed:
            launching.end(job, launch, status, finished=finished)
        self._announcer.files_closed(closed)
        terminal.log_summary(figures, status, job.launch_folder(launch), advice)
        if finished and not figures.any_seed_answered():
            self._report(
                ArchiveError("No seed got a response, so nothing was archived. Check the seeds and the network.")
            )


def job_archiver_of(crawler: Crawler) -> JobArchiver:
    archiver = crawler.get_extension(JobArchiver)
    assert archiver
    return archiver
