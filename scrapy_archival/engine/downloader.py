"""The frontier's downloader. Turns skip its slots and Scrapy's middlewares; a spider's own requests pass both."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from pydispatch.dispatcher import getAllReceivers, liveReceivers  # type: ignore[import-untyped]
from scrapy import Request, Spider, signals
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.extensions.corestats import CoreStats
from scrapy.http import Response
from twisted.internet.defer import Deferred, fail
from twisted.python.failure import Failure

from scrapy_archival.engine.job_archiver import job_archiver_of
from scrapy_archival.engine.shortcut import Shortcut
from scrapy_archival.fetch.handler import RecordingHandler
from scrapy_archival.fetch.order import public_url
from scrapy_archival.fetch.rebuilt import candidate_of, is_local, rebuild
from scrapy_archival.job.gate import Gate
from scrapy_archival.middlewares.turns import TurnRecorder
from scrapy_archival.model import Capture, Status
from scrapy_archival.scrapy_internals import UndelayedDownloader

Outcome = TypeVar("Outcome")

_FOR_SPIDERS_ONLY = (
    "scrapy.downloadermiddlewares.",
    *(f"scrapy_archival.middlewares.{name}" for name in ("cookies", "recorder", "robots")),
)
_FOR_TURNS_TOO = "scrapy.downloadermiddlewares.httpproxy"
_LARGEST_PARSED = 1 << 30


class TurnDownloader(UndelayedDownloader):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.is_excluded: Callable[[str], bool] = lambda _: False  #: By the operator
        self._archiver = archiver = job_archiver_of(crawler)
        self._tasks: dict[asyncio.Task[Response | Request], tuple[Request, Deferred[Response | Request]]] = {}
        self._recorder = TurnRecorder(archiver, self.settings.getint("DOWNLOAD_WARNSIZE") or _LARGEST_PARSED)
        middlewares = [*filter(_applies_to_turns, self.middleware.middlewares), self._recorder]
        self._turn_middleware = DownloaderMiddlewareManager(*middlewares, crawler=crawler)
        handlers = self.settings.getdict("DOWNLOAD_HANDLERS")
        self._recorded_schemes = tuple(f"{name}:" for name, handler in handlers.items() if handler is RecordingHandler)
        self._send = self.handlers.download_request_async
        self.handlers.download_request_async = self._send_through_gate  # type: ignore[method-assign]
        # Turns alone are paced by the frontier, and our handler makes their captures.
        self._only_turns = not archiver.scrapes and all(handler is RecordingHandler for handler in handlers.values())
        download = RecordingHandler.from_crawler(crawler).download_request
        self._shortcut = Shortcut(crawler, archiver, download, self._recorder)

    @property
    def shortcut(self) -> Shortcut | None:
        """For turns, if no component would miss them."""
        return self._shortcut if self._only_turns and self._is_unobserved else None

    @cached_property
    def _is_unobserved(self) -> bool:
        listeners = liveReceivers(getAllReceivers(self.crawler, signals.response_received))
        is_heard = any(not isinstance(getattr(listener, "__self__", None), CoreStats) for listener in listeners)
        return not is_heard and all(map(_leaves_turns_alone, self._turn_middleware.middlewares))

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        if "archive_turn" not in request.meta:
            self._only_turns = False
            if refusal := self._archiver.requests.take_refusal(request):
                return fail(refusal)
            return super().fetch(request).addBoth(self._note_downloaded, request)
        self.active.add(request)
        result: Deferred[Response | Request] = Deferred()
        send = self._send if self._only_turns else self._send_through_gate
        task = asyncio.create_task(self._turn_middleware.download_async(send, request))
        self._tasks[task] = request, result
        task.add_done_callback(self._finish)
        return result

    def needs_backout(self) -> bool:
        return 0 < self.total_concurrency <= len(self.active) if self._only_turns else super().needs_backout()

    async def stop(self) -> int:
        self._archiver.requests.is_stopping = True
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
        return len(tasks) + await self._shortcut.stop(at_once=True) + await super().stop()

    async def after_last_download(self) -> None:
        await self._shortcut.stop(at_once=False)
        await self._archiver.write_what_is_fetched()

    @cached_property
    def gate(self) -> Gate:
        return Gate(self._archiver.crawl.dispatcher, self._archiver.config.per_queue)

    async def _send_through_gate(self, request: Request) -> Response:
        if is_local(request) or request.url.startswith("dns:") or not self._archiver.is_open:
            return await self._send(request)
        meta = request.meta
        if (turn := meta.get("archive_turn")) and not request.url.startswith(self._recorded_schemes):
            for name, value in turn.headers:
                request.headers.setdefault(name, value)
        url = public_url(request.url)

        def refuse_if_excluded() -> None:
            if not turn and not meta.get("is_robotstxt_request") and self.is_excluded(url):
                reason = "operator: excluded"
                meta["archive_capture"] = Capture(
                    candidate_of(request), status=Status.BLOCKED_BY_OPERATOR, error=reason
                )
                raise IgnoreRequest(reason)

        async with self.gate.passage(url, refuse_if_excluded, lambda: meta.get("archive_capture")):
            started = time.time()
            try:
                response = await self._send(request)
            except Exception as error:
                _ensure_capture(request, error, started)
                raise
            _ensure_capture(request, response, started)
            return response

    def _note_downloaded(self, outcome: Outcome, request: Request) -> Outcome:
        self._archiver.requests.downloaded(request, failed=isinstance(outcome, Failure))
        return outcome

    def _finish(self, task: asyncio.Task[Response | Request]) -> None:
        request, result = self._tasks.pop(task)
        self.active.remove(request)
        if task.cancelled():
            if "archive_turn" in request.meta:
                self._recorder.abandon(request)
            else:
                self._archiver.requests.downloaded(request, failed=True)
            result.errback(DownloadCancelledError("The crawl is stopping"))
        elif error := task.exception():
            result.errback(error)
        else:
            result.callback(task.result())


def _applies_to_turns(middleware: object) -> bool:
    module = type(middleware).__module__
    return module == _FOR_TURNS_TOO or not module.startswith(_FOR_SPIDERS_ONLY)


def _leaves_turns_alone(middleware: object) -> bool:
    if type(middleware) is HttpProxyMiddleware:
        return not middleware.proxies.keys() - {"no"}
    return isinstance(middleware, TurnRecorder)


def _ensure_capture(request: Request, outcome: Response | Exception, started: float) -> None:
    """Another handler than ours leaves none."""
    if "archive_capture" not in request.meta:
        capture = request.meta["archive_capture"] = rebuild(request, outcome, started)
        if turn := request.meta.get("archive_turn"):
            # A browser follows redirects by itself, and its page must not pass for that of the URL asked for.
            is_elsewhere = capture.url != public_url(turn.candidate.url)
            capture.candidate = turn.candidate.follow(capture.url, "R") if is_elsewhere else turn.candidate
