"""A spider's own requests on their way through the frontier. Scrapy's middlewares do all else for them."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import CannotResolveHostError, DownloadFailedError, IgnoreRequest

from scrapy_archival import urls
from scrapy_archival.fetch.rebuilt import candidate_of, is_local
from scrapy_archival.frontier.dispatcher import Turn
from scrapy_archival.frontier.store import PREREQUISITE, Entry
from scrapy_archival.logins.masking import mask_url
from scrapy_archival.model import Capture, Status
from scrapy_archival.scrapy_internals import requests_in_progress

if TYPE_CHECKING:
    from scrapy_archival.engine.job_archiver import JobArchiver

logger = logging.getLogger("scrapy_archival")

_IN_MEMORY = "memory"  # In place of the text of a request that cannot be stored
_UNFILTERED = "request"  # The key of an entry that leaves no fingerprint in the seen set


class SpiderRequests:
    def __init__(self, crawler: Crawler, archiver: JobArchiver) -> None:
        self.ready: deque[Request] = deque()  #: To be given to the engine without a turn
        self.is_stopping = False  #: Downloads are being broken off
        self._crawler = crawler
        self._archiver = archiver
        self._unstored: dict[int, Request] = {}  # By their entries' numbers
        self._unstored_keys: set[str] = set()  # Not in the seen set, so that after a crash they can be made again
        self._turns: dict[Request, Turn] = {}  # Until they are fetched
        self._when_done: dict[Request, Callable[[], None]] = {}
        self._refusals: dict[Request, tuple[Entry, Exception]] = {}

    def add(self, request: Request) -> bool:
        """Returns whether it is new."""
        crawl, stats = self._archiver.crawl, self._crawler.stats
        key = _UNFILTERED
        if not request.meta.pop("skip_dupefilter_once", False) and not request.dont_filter:
            key = f"request:{self._crawler.request_fingerprinter.fingerprint(request).hex()}"
            if key in self._unstored_keys or crawl.admission.has_seen(key):
                stats.inc_value("dupefilter/filtered")
                return False
        stats.inc_value("scheduler/enqueued")
        if is_local(request):
            self._unstored_keys.add(key)
            self.ready.append(request)
            return True
        candidate = candidate_of(request)
        candidate.url, candidate.via = mask_url(candidate.url), mask_url(candidate.via)
        if request.meta.get("is_start_request") and self._archiver.spider:
            crawl.trust_host(urls.hostname(candidate.url))
        text = self._text_of(request)
        priority = min(max(-request.priority, PREREQUISITE + 1), -PREREQUISITE)
        stored_key = key if text else _UNFILTERED
        entry = crawl.admission.add_request(
            candidate, priority, stored_key, text or _IN_MEMORY, is_filtered=stored_key != _UNFILTERED
        )
        if not text:
            self._unstored_keys.add(key)
            self._unstored[entry.seq] = request
        return True

    def request_for(self, turn: Turn) -> Request | None:
        """``None`` if it is lost, which is logged."""
        crawl = self._archiver.crawl
        try:
            request = self._restore(turn.entry)
        except ValueError as error:
            logger.warning("The request for %s is lost: %s.", turn.entry.url, error)
            self._crawler.stats.inc_value("archive/requests_lost")
            lost = Capture(turn.candidate, status=Status.UNFETCHABLE, error=f"the request is lost: {error}")
            crawl.fetched_for_spider(turn, lost)
            return None
        self._turns[request] = turn
        self.hold(request, turn)
        return request

    def hold(self, request: Request, turn: Turn) -> None:
        """Keep the turn's entry queued until the output of the request's callback is."""
        self._when_done[request] = self._archiver.crawl.hold(turn)

    def refused(self, entry: Entry, status: int, reason: str) -> None:
        """The frontier will not fetch it, and its errback has to hear so."""
        try:
            request = self._restore(entry)
        except ValueError:
            self._archiver.crawl.frontier.finish(entry)
            return
        failure = CannotResolveHostError if status == Status.HOST_UNRESOLVED else DownloadFailedError
        self._refusals[request] = entry, (IgnoreRequest if Status.is_disregard(status) else failure)(reason)
        self.ready.append(request)

    def take_refusal(self, request: Request) -> Exception | None:
        if request not in self._refusals:
            return None
        entry, error = self._refusals.pop(request)
        self._when_done[request] = partial(self._archiver.crawl.frontier.finish, entry)
        return error

    def fetched(self, request: Request, capture: Capture, *, keep: bool) -> bool:
        """Returns whether the capture will be written."""
        if self.is_stopping and (capture.truncated or capture.status <= 0):
            capture.close()
            self._give_up(request)
            return False
        return self._archiver.crawl.fetched_for_spider(self._turns.pop(request, None), capture, keep=keep)

    def downloaded(self, request: Request, *, failed: bool) -> None:
        """The downloader is done with it. If its turn still runs, a middleware has answered or replaced it."""
        if self.is_stopping and failed:
            self._give_up(request)
        elif turn := self._turns.pop(request, None):
            self._archiver.crawl.fetched_for_spider(turn, Capture(turn.candidate), keep=False)

    def reap(self) -> bool:
        """Finish the entries of the requests that the engine is done with. Returns whether there were any."""
        in_progress = requests_in_progress(self._crawler.engine)
        done = [request for request in self._when_done if request not in in_progress]
        for request in done:
            self._when_done.pop(request)()
        return bool(done)

    def _give_up(self, request: Request) -> None:
        """Leave it to the next run. If it had no turn, any callback that is under way may have been waiting for it."""
        if turn := self._turns.pop(request, None):
            self._archiver.crawl.abandon(turn)
        if request in self._when_done:
            self._when_done[request] = _nothing
        else:
            self.reap()
            self._when_done = dict.fromkeys(self._when_done, _nothing)

    @property
    def _spider(self) -> Spider:
        assert self._crawler.spider
        return self._crawler.spider

    def _text_of(self, request: Request) -> str:
        from scrapy_archival.engine.request_text import to_text

        try:
            return to_text(request, self._spider)
        except ValueError as error:
            if not self._crawler.stats.get_value("scheduler/unserializable"):
                message = "%s is queued in memory only, and a stop would lose it: %s. This message is shown once."
                logger.warning(message, mask_url(request.url), error)
            self._crawler.stats.inc_value("scheduler/unserializable")
            return ""

    def _restore(self, entry: Entry) -> Request:
        from scrapy_archival.engine.request_text import from_text

        self._crawler.stats.inc_value("scheduler/dequeued")
        if entry.request != _IN_MEMORY:
            return from_text(entry.request, self._spider)
        if entry.seq not in self._unstored:
            raise ValueError("it could not be stored, and the run that made it has ended")
        return self._unstored.pop(entry.seq)


def _nothing() -> None:
    pass
