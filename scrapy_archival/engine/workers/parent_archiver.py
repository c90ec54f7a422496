"""The extension of a crawl with workers. It crawls as ever, and besides briefs, hears and outlives them."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from scrapy.crawler import Crawler

from scrapy_archival.addon import Addon
from scrapy_archival.engine.archiver import logger
from scrapy_archival.engine.workers import messages
from scrapy_archival.engine.workers.sharer import Sharer
from scrapy_archival.engine.workers.worker_handle import WorkerHandle
from scrapy_archival.errors import ArchiveError
from scrapy_archival.frontier.quotas import CRAWL
from scrapy_archival.job import launching
from scrapy_archival.job.admission import Wish
from scrapy_archival.job.closing import files_closed_by
from scrapy_archival.job.commit import Ledger
from scrapy_archival.job.crawl import Crawl, Surroundings
from scrapy_archival.scope.seeds import Seed
from scrapy_archival.settings import Config

# More than a process fetches before the others know of it. So near to a limit, the parent goes on alone.
_LAST_URLS = 10_000
_LAST_BYTES = 1_000_000_000
_STOP_PATIENCE = 10.0
_ITEM_WAIT = 0.01


class _ParentCrawl(Crawl):
    def __init__(self, ledger: Ledger, config: Config, wish: Wish, around: Surroundings) -> None:
        super().__init__(ledger, config, wish, around)
        self.workers: list[WorkerHandle] = []  #: Those that are briefed, and not yet cleared up after
        self.changing_workers = asyncio.Lock()

    @property
    def fetching(self) -> int:
        """A worker that has not yet heard of a pause may start a request at any moment."""
        standings = [worker.standing for worker in self.workers]
        return len(self.turns) + sum(max(busy, self.paused and not paused) for busy, paused in standings)

    async def checkpoint(self, name: str = "") -> str:
        async with self._workers_files_closed():
            return await super().checkpoint(name)

    def tell_workers(self, message: object, but: WorkerHandle | None = None) -> None:
        for worker in self.workers:
            if worker is not but:
                worker.tell(message)

    @asynccontextmanager
    async def _workers_files_closed(self) -> AsyncIterator[None]:
        async with self.changing_workers:
            for worker in self.workers:
                worker.has_closed_files.clear()
            self.tell_workers(messages.CloseFiles())
            try:
                await asyncio.gather(*(worker.has_closed_files.wait() for worker in self.workers))
                yield
            finally:
                self.tell_workers(messages.GoOn())


class ParentArchiver(Sharer):
    crawl: _ParentCrawl
    _crawl_class = _ParentCrawl

    def __init__(self, crawler: Crawler, config: Config, error: ArchiveError | None) -> None:
        super().__init__(crawler, config, error)
        addon = crawler.get_addon(Addon)
        assert addon
        assert addon.likeness
        self._likeness = addon.likeness
        self._workers = [WorkerHandle(number, spawned) for number, spawned in enumerate(addon.workers, 2)]
        self._attending: list[asyncio.Task[None]] = []  # Not among the tasks that closing cancels
        self._seeds_are_in = asyncio.Event()
        self._logins: list[Seed] = []

    def stop(self, reason: str, grace: float = 0.0) -> None:
        self._dismiss_workers()
        super().stop(reason, grace)

    async def write_what_is_fetched(self) -> None:
        await self._see_workers_off()
        await super().write_what_is_fetched()

    def _join(self, ledger: Ledger, wish: Wish, around: Surroundings) -> None:
        super()._join(ledger, wish, around)
        self._wish = wish
        intake, note_seed = self.crawl.intake, self.crawl.intake.on_seed

        def share_login(seed: Seed) -> None:
            note_seed(seed)
            if seed.login:
                self._logins.append(seed)
                self.crawl.tell_workers(messages.Login(seed))

        intake.on_seed = share_login
        self._attending = [self._watched(self._attend(worker)) for worker in self._workers]

    def _start(self) -> None:
        super()._start()
        self._seeds_are_in.set()

    async def _finish(self, reason: str) -> None:
        await self._see_workers_off()
        await super()._finish(reason)

    def _let_go(self) -> None:
        for task in self._attending:
            task.cancel()
        for worker in self._workers:
            worker.close()
        super()._let_go()

    def _check_on_crawl(self) -> None:
        super()._check_on_crawl()
        if self._is_near_a_limit() and not all(worker.is_dismissed for worker in self._workers):
            logger.info("A limit is near, so this process goes on without workers, to stop at it exactly.")
            self._dismiss_workers()
        # Scrapy's extension counts only this process's.
        if 0 < self.config.close_after_pages <= self._pages:
            self.stop("closespider_pagecount", self._grace)

    @property
    def _pages(self) -> int:
        return int(self._crawler.stats.get_value("response_received_count", 0))

    def _is_near_a_limit(self) -> bool:
        config, used = self.config, self.crawl.frontier.store.count(*CRAWL)
        return (
            0 < config.max_documents <= used.urls + _LAST_URLS * config.workers
            or 0 < config.max_bytes <= used.size + _LAST_BYTES * config.workers
            or 0 < config.close_after_pages <= self._pages + _LAST_URLS * config.workers
        )

    def _nudge_others(self) -> None:
        self.crawl.tell_workers(messages.Nudge())

    def _dismiss_workers(self) -> None:
        for worker in self._workers:
            worker.dismiss()
        self._seeds_are_in.set()

    async def _see_workers_off(self) -> None:
        self._dismiss_workers()
        if self._attending:
            await asyncio.wait(self._attending, timeout=_STOP_PATIENCE)
            for worker in self._workers:
                worker.kill()
            await asyncio.wait(self._attending)

    async def _attend(self, worker: WorkerHandle) -> None:
        try:
            async for message in worker.messages():
                await self._hear(worker, message)
            status = await worker.exit_status()
            if status > 0:
                self.fail(ArchiveError(f"Worker {worker.number} has failed, so the crawl stops."))
            elif status and not worker.is_dismissed:
                cause = signal.strsignal(-status)
                logger.warning("Worker %d has died (%s). The others take over its hosts.", worker.number, cause)
            if worker.owner:
                await self._clear_up_after(worker)
        finally:
            worker.kill()
            worker.has_closed_files.set()

    async def _hear(self, worker: WorkerHandle, message: object) -> None:
        match message:
            case messages.Ready():
                await self._brief(worker)
            case messages.Report():
                worker.unconfirmed = message
            case messages.Committed():
                await self._pass_on_report(worker)
            case messages.Standing():
                worker.standing = message
            case messages.Nudge():
                self.crawl.recorder.commit_soon()
                self.crawl.tell_workers(message, but=worker)
            case messages.FilesClosed():
                worker.has_closed_files.set()
            case messages.Logged(name, level, text):
                logging.getLogger(name).log(level, "Worker %d: %s", worker.number, text)

    async def _brief(self, worker: WorkerHandle) -> None:
        """Until now the parent has crawled alone, so a small job never waits for a worker."""
        await self._seeds_are_in.wait()
        crawl, ledger = self.crawl, self.crawl.recorder.ledger
        async with crawl.changing_workers:
            await crawl.recorder.commit()  # The worker reads the scope and the operator's orders from the store.
            owner = await crawl.recorder.in_thread(lambda: ledger.job.add_run(ledger.launch))
            if worker.is_dismissed:
                return
            worker.owner = owner
            crawl.workers.append(worker)
            briefing = messages.Briefing(
                number=worker.number,
                owner=owner,
                parent_id=os.getpid(),
                name=self.config.name,
                folder=self.folder,
                launch=ledger.launch,
                wish=self._wish,
                likeness=self._likeness,
                wants_captures=self._announcer.wants_captures(),
                wants_items=self.summaries.are_wanted,
                logins=self._logins,
            )
            worker.tell(briefing)

    async def _pass_on_report(self, worker: WorkerHandle) -> None:
        report, worker.unconfirmed = worker.unconfirmed, None
        assert report
        worker.confirmed += 1
        self._announcer.announce(report.news)
        for item in report.items:
            while self.summaries.are_behind:  # noqa: ASYNC110  The worker waits too, once the socket is full.
                await asyncio.sleep(_ITEM_WAIT)
            self.summaries.add(item)

    async def _clear_up_after(self, worker: WorkerHandle) -> None:
        crawl, ledger = self.crawl, self.crawl.recorder.ledger

        def clear_up() -> list[Path]:
            with files_closed_by(ledger.job) as closed:
                launching.clear_up_after(ledger.job, ledger.launch, worker.owner, self.config)
            return closed

        self._announcer.files_closed(await crawl.recorder.in_thread(clear_up))
        if ledger.store.count(messages.REPORTS, str(worker.owner)).urls > worker.confirmed:
            await self._pass_on_report(worker)
        crawl.workers.remove(worker)
        crawl.recorder.commit_soon()
        self._nudge_others()
