"""The extension of a worker: it joins the parent's launch, and reports to the parent instead of to the user."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO, Any

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider
from scrapy.settings import Settings

from scrapy_archival.engine.archiver import WATCH_INTERVAL
from scrapy_archival.engine.summaries import summary
from scrapy_archival.engine.workers import messages
from scrapy_archival.engine.workers.messages import Briefing
from scrapy_archival.engine.workers.parent_line import ParentLine, die
from scrapy_archival.engine.workers.sharer import Sharer
from scrapy_archival.errors import ArchiveError
from scrapy_archival.frontier.store import Count
from scrapy_archival.job import launching
from scrapy_archival.job.commit import Commit
from scrapy_archival.job.directory import Job
from scrapy_archival.job.steps import Work
from scrapy_archival.job.worker_lock import hold_worker_lock
from scrapy_archival.settings import Config


class WorkerCrawler(Crawler):
    def __init__(self, spidercls: type[Spider], settings: Settings, parent: ParentLine, briefing: Briefing) -> None:
        super().__init__(spidercls, settings)
        self.parent = parent
        self.briefing = briefing


class WorkerArchiver(Sharer):
    _lock: IO[bytes]  # Held until the process exits

    def __init__(self, crawler: WorkerCrawler, config: Config, error: ArchiveError | None) -> None:
        super().__init__(crawler, config, error)
        self._parent, self._briefing = crawler.parent, crawler.briefing
        self._announcer.wants_captures = lambda: self._briefing.wants_captures
        self._items: list[dict[str, Any]] = []
        self._stats_reported: Counter[str] = Counter()
        self._may_go_on = asyncio.Event()
        config.max_time = 0
        crawler.signals.connect(_wait_for_more, signals.spider_idle)

    def _open(self) -> None:
        briefing, loop = self._briefing, asyncio.get_running_loop()
        self._lock = hold_worker_lock(briefing.folder)
        if os.getppid() != briefing.parent_id:  # Another run may have found the lock free, and begun.
            die()
        self._job = Job(briefing.folder)
        ledger = launching.join(self._job, briefing.launch, briefing.owner)
        self._join(ledger, briefing.wish, replace(self._surroundings(), worker=briefing.number))
        crawl = self.crawl
        for directive in crawl.admission.directives:
            crawl.admission.scope.add_directive(directive)
        for seed in briefing.logins:
            crawl.intake.on_seed(seed)
        self._start()
        crawl.recorder.commit_soon()
        self._nudge_others()  # They hand hosts over once a commit has shown them the newcomer.
        loop.add_signal_handler(signal.SIGTERM, self._leave)
        threading.Thread(target=self._pass_on_orders, args=[loop], name="orders", daemon=True).start()
        self._run(self._watch())

    async def _finish(self, reason: str) -> None:
        await self.crawl.close(patient=False)

    async def _watch(self) -> None:
        told = None
        while True:
            self._check_on_crawl()
            if (standing := messages.Standing(len(self.crawl.turns), self.crawl.paused)) != told:
                self._parent.send(told := standing)
            await asyncio.sleep(WATCH_INTERVAL)

    def _pass_on_orders(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # The loop is closed, and the process about to exit.
            while True:
                loop.call_soon_threadsafe(self._obey, self._parent.receive())

    def _obey(self, order: object) -> None:
        match order:
            case messages.Nudge():
                self.crawl.recorder.commit_soon()
            case messages.Login(seed):
                self.crawl.intake.on_seed(seed)
            case messages.CloseFiles() if not self._stopping:
                self._may_go_on = asyncio.Event()
                self._run(self._keep_files_closed(self._may_go_on))
            case messages.GoOn():
                self._may_go_on.set()
            case messages.Stop():
                self._may_go_on.set()
                self._leave()

    def _leave(self) -> None:
        self.crawl.started = False  # No more turns, whatever the operator orders
        self.stop("shutdown", self._grace)

    async def _keep_files_closed(self, may_go_on: asyncio.Event) -> None:
        async with self.crawl.recorder.files_closed():
            self._parent.send(messages.FilesClosed())
            await may_go_on.wait()

    def _nudge_others(self) -> None:
        self._parent.send(messages.Nudge())

    def _written(self, works: list[Work]) -> None:
        super()._written(works)
        if self._briefing.wants_items:
            self._items += [summary(work.capture) for work in works if work.final]

    def _announcement(self, commit: Commit) -> Callable[[], None]:
        commit.tally.milliseconds = 0  # The parent keeps the launch's time.
        news = self._announcer.news_of(commit).with_outcomes(commit.tally.counts())
        stats = Counter({name: n for name, n in self._crawler.stats.get_stats().items() if type(n) is int})
        news.stats.update(stats - self._stats_reported)
        items, self._items, self._stats_reported = self._items, [], stats
        if not any(news) and not items:
            return lambda: None
        commit.batch.counts[messages.REPORTS, str(self._briefing.owner)] = Count(1)
        self._parent.send(messages.Report(news, items))
        return partial(self._parent.send, messages.Committed())


def _wait_for_more() -> None:
    """Only the parent says when the crawl is over."""
    raise DontCloseSpider
