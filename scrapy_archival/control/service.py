"""The tasks that keep one process of a crawl open to the operator."""

from __future__ import annotations

import asyncio
import logging
import shlex
from collections.abc import Awaitable, Callable

from scrapy_archival.control.action_directory import ActionDirectory
from scrapy_archival.control.channel import Inbox
from scrapy_archival.control.desk import Desk
from scrapy_archival.control.helm import Helm
from scrapy_archival.control.orders import Order
from scrapy_archival.control.pulse import PAUSED, PAUSING, PREPARING, RUNNING, STOPPING, PulseWriter, Sample
from scrapy_archival.control.shared_queues import SharedQueues
from scrapy_archival.job.crawl import Crawl, now
from scrapy_archival.job.progress import Progress
from scrapy_archival.job.report_data import LaunchFigures

logger = logging.getLogger(__name__)

_REQUEST_INTERVAL = 0.1
_ORDER_INTERVAL = 0.25
_ACTION_INTERVAL = 0.5
_PULSE_INTERVAL = 1.0
_TERMINATE_GRACE = 1.0  # For downloads under way. Those that need longer are made again by the next run.


class Service:
    """Every process follows the orders. One process of each job directory also calls :meth:`take_requests`."""

    def __init__(self, crawl: Crawl, wake: Callable[[], None], terminate: Callable[[float], None]) -> None:
        self._crawl = crawl
        self._wake = wake
        self._terminate = terminate
        self._starts_paused = crawl.paused
        self.helm = Helm(crawl, wake)
        self.fetching: Callable[[], int] = lambda: crawl.fetching
        self._tasks: set[asyncio.Task[None]] = set()
        self._reporter: _Reporter | None = None
        self._every(_ORDER_INTERVAL, self._follow)
        self._every(_ORDER_INTERVAL, self.helm.sweep)

    def take_requests(self, frontier_url: str) -> None:
        crawl, ledger = self._crawl, self._crawl.recorder.ledger
        inbox = Inbox(ledger.job)
        reporter = self._reporter = _Reporter(crawl, self.helm, self.fetching)

        def changed() -> None:
            reporter.report()
            self._wake()

        desk = Desk(crawl, self.helm, SharedQueues(crawl.recorder, frontier_url), changed)
        if frontier_url:  # Starting one node is no order to the others.
            crawl.paused |= self._starts_paused
        elif crawl.paused != self._starts_paused:  # An order, so that the workers follow it
            desk.give(Order("pause" if self._starts_paused else "unpause"), "by resuming the job")
        if crawl.paused:
            logger.info("Paused. To go on: scrapy-archival control %s unpause", shlex.quote(str(ledger.job.folder)))

        async def serve() -> None:
            for request in inbox.requests():
                self._start(desk.serve(request))  # So that a long checkpoint does not hold up a pause.
            reporter.report_if_due()

        self._every(_REQUEST_INTERVAL, serve)
        self._every(_ACTION_INTERVAL, ActionDirectory(crawl, desk).attend)

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        self.helm.terminating = True
        if self._reporter:
            self._reporter.report()

    def close(self) -> None:
        if self._reporter:
            self._reporter.writer.close()

    async def _follow(self) -> None:
        self.helm.follow()
        await self.helm.survey()
        if self.helm.terminating:
            await self._crawl.recorder.commit()
            self._terminate(_TERMINATE_GRACE if self._crawl.turns else 0.0)

    def _every(self, interval: float, step: Callable[[], Awaitable[None]]) -> None:
        async def repeat() -> None:
            while True:
                await step()
                await asyncio.sleep(interval)

        self._start(repeat())

    def _start(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._crawl.recorder.fail(error)


class _Reporter:
    def __init__(self, crawl: Crawl, helm: Helm, fetching: Callable[[], int]) -> None:
        ledger = crawl.recorder.ledger
        self.writer = PulseWriter(ledger.job, ledger.launch.name)
        self._crawl = crawl
        self._helm = helm
        self._fetching = fetching
        self._progress = Progress(crawl)
        self._figures = LaunchFigures(ledger.job, ledger.launch)
        self._due = 0.0

    def report_if_due(self) -> None:
        if now() >= self._due or self._state() != self.writer.pulse.state:
            self.report()

    def report(self) -> None:
        pulse, reading = self.writer.pulse, self._progress.read()
        pulse.state, pulse.fetching, pulse.disk_full = self._state(), self._fetching(), self._crawl.disk.full
        pulse.urls_per_second, pulse.bytes_per_second = reading.urls_per_second, reading.bytes_per_second
        # The time is that of the last commit, as the totals are, or a steady rate would look uneven.
        pulse.add(Sample(self._figures.seconds(), reading.totals.successes, reading.totals.queued))
        self.writer.write()
        self._due = now() + _PULSE_INTERVAL

    def _state(self) -> str:
        crawl = self._crawl
        if self._helm.terminating:
            return STOPPING
        if not crawl.started:
            return PREPARING
        if crawl.paused or crawl.disk.full:
            return PAUSING if self._fetching() else PAUSED
        return RUNNING
