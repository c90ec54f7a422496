"""Turns that nothing in Scrapy would look at go from the frontier to the handler and the recorder directly.

The engine's way there and back, with its deferreds, signals and a callback that does nothing, costs as much again as
the download itself.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from scrapy_archival.engine.job_archiver import JobArchiver
from scrapy_archival.middlewares.turns import TurnRecorder

_GRACE = 1.0


class Shortcut:
    def __init__(
        self,
        crawler: Crawler,
        archiver: JobArchiver,
        download: Callable[[Request], Awaitable[Response]],
        recorder: TurnRecorder,
    ) -> None:
        self._crawler = crawler
        self._archiver = archiver
        self._download = download
        self._recorder = recorder
        self._limit = crawler.settings.getint("CONCURRENT_REQUESTS")
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def is_full(self) -> bool:
        return 0 < self._limit <= len(self._tasks)

    def start(self, request: Request, next_request: Callable[[], Request | None]) -> None:
        """Download *request*, and after it whatever *next_request* has ready."""
        self._tasks.add(asyncio.create_task(self._work(request, next_request)))

    async def stop(self, *, at_once: bool) -> int:
        """Returns how many downloads were broken off. The next run makes them again."""
        if self._tasks and not at_once:
            await asyncio.wait(self._tasks, timeout=_GRACE)
        tasks = list(self._tasks)
        await asyncio.sleep(0)  # A task that is cancelled before it has begun would not give its turn back.
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
        return len(tasks)

    async def _work(self, request: Request | None, next_request: Callable[[], Request | None]) -> None:
        engine, stats = self._crawler.engine, self._crawler.stats
        try:
            while request:
                try:
                    response = await self._download(request)
                except asyncio.CancelledError:
                    self._recorder.abandon(request)
                    raise
                except Exception as error:
                    self._recorder.process_exception(request, error)
                else:
                    self._recorder.process_response(request, response)
                    stats.inc_value("response_received_count")
                request = next_request() if engine.running and not engine.paused else None
        except Exception as error:
            self._archiver.crawl.recorder.fail(error)
        finally:
            self._tasks.discard(asyncio.current_task())
            self._archiver.wake()
