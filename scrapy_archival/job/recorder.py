"""Takes captures on the event loop, has the lanes write them, and commits about once a second."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol, TypeVar

from scrapy_archival import content
from scrapy_archival.formats.cdx import cdxj_line
from scrapy_archival.formats.crawl_log import log_line
from scrapy_archival.formats.fields import one_line, one_word
from scrapy_archival.formats.layout import CRAWL_LOG, UNSORTED_INDEX
from scrapy_archival.formats.stamps import iso_milliseconds
from scrapy_archival.job import disk
from scrapy_archival.job.commit import Commit, Ledger, Result
from scrapy_archival.job.lane_outputs import LaneOutputs
from scrapy_archival.job.lanes import Lane, Written
from scrapy_archival.job.steps import SHA1_COLLISION, Steps, Work
from scrapy_archival.model import Capture, Status

Returned = TypeVar("Returned")

COMMIT_INTERVAL = 1.0
_LEAST_INTERVAL = 0.02
_LARGE = 4 << 20  # A body above this goes to a lane and a file of its own, so that it holds up no page.
_ORDERS_AT_ONCE = 2  # One for each thread of a lane. Captures that come meanwhile make up the next batch.
_BACKLOG_BYTES = 24 << 20
_CAPTURE_WEIGHT = 16 << 10  # What a capture counts as in the backlog, beside its body
_SPOOL_WEIGHT = 256 << 10  # The same for a spooled body, which costs no memory but an open file
_STOP_PATIENCE = 1.5
_RETRY_SECONDS = 0.5


class Client(Protocol):
    """Whoever gives the recorder its work. It is called on the event loop."""

    def settle(self, works: list[Work]) -> None:
        """These are written. What follows from them must go into the same commit."""

    def seal(self, commit: Commit) -> Callable[[], Callable[[], None]]:
        """Add to the commit. The result is called on its thread once it is saved, and its result on the loop."""

    def fail(self, error: Exception) -> None:
        """Nothing more can be written."""


class _Feed:
    """A lane, and the captures waiting for it."""

    def __init__(self, lane: Lane, batch_size: int) -> None:
        self.lane = lane
        self.batch_size = batch_size
        self.waiting: list[Work] = []
        self.orders: list[list[Work]] = []


class Recorder:
    def __init__(self, ledger: Ledger, steps: Steps, client: Client, *, worker: int = 1) -> None:
        self.ledger = ledger
        self.pending = Commit()
        self.saving = Commit()  #: The one that is being written
        self.failure: Exception | None = None
        self._client = client
        self._worker = worker
        self._finds_links = bool(steps.examiners)
        self._loop = loop = asyncio.get_running_loop()
        self._backlog = 0
        self._holding = False
        self._stopping = False
        self._commit_blocked = False
        self._hurry = asyncio.Event()
        self._delivered = asyncio.Event()
        self._committing = asyncio.Lock()
        self._closing_files = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1, "commit")
        files = ledger.job.db.value("SELECT count(*) FROM files WHERE launch = ?", ledger.launch.number)
        serials = itertools.count(files)
        self._feeds: list[_Feed] = []
        for number, batch_size in enumerate((64, 1)):
            outputs = LaneOutputs(ledger.folder, ledger.staging, serials, ledger.announce, str(number))
            lane = Lane(steps, outputs, self._on_loop(partial(self._take_delivery, number)), self._on_loop(self.fail))
            self._feeds.append(_Feed(lane, batch_size))
        self._ticker = loop.create_task(self._commit_regularly())

    @property
    def is_behind(self) -> bool:
        """Whether fetching has to wait for writing."""
        return self._backlog > _BACKLOG_BYTES

    @property
    def is_busy(self) -> bool:
        return self._backlog > 0

    @property
    def out_of_room(self) -> bool:
        return self._commit_blocked or any(feed.lane.out_of_room for feed in self._feeds)

    def submit(self, work: Work) -> None:
        capture = work.capture
        if self.failure:
            capture.close()
        elif capture.status <= 0 and not capture.head:
            self._account([work])
        else:
            is_large = capture.body.size > _LARGE or (self._finds_links and not _unpack_if_small(capture))
            self._backlog += _weight(capture)
            feed = self._feeds[is_large]
            if is_large:
                feed.lane.make_interruptible(capture)
            feed.waiting.append(work)
            self._feed(feed)

    def commit_soon(self) -> None:
        self._hurry.set()

    async def commit(self) -> None:
        # Were a sealed batch dropped with its caller, the next commit would build on what may never have been stored.
        await asyncio.shield(self._commit())

    async def _commit(self) -> None:
        async with self._committing:
            if self.failure:
                return
            commit = self.saving = self.pending
            self.pending = Commit()
            try:
                after_save = self._client.seal(commit)
                on_loop = await self.in_thread(partial(self._write_commit, commit, after_save))
                for payload, feed in itertools.product(commit.payloads, self._feeds):
                    feed.lane.unsaved.pop(payload.digest, None)
                self.saving = Commit()
                on_loop()
            except Exception as error:
                self.fail(error)

    async def in_thread(self, function: Callable[[], Returned]) -> Returned:
        """Run *function* on the thread that writes to the database."""
        return await self._loop.run_in_executor(self._thread, function)

    @contextlib.asynccontextmanager
    async def files_closed(self) -> AsyncIterator[None]:
        """For the length of the block, every archive file is closed and committed, and new captures wait."""
        async with self._closing_files:
            self._holding = True
            try:
                for feed in self._feeds:
                    feed.orders.append([])
                    feed.lane.order([], close_files=True)
                await self._until(lambda: not any(feed.orders for feed in self._feeds))
                await self.commit()
                yield
            finally:
                self._holding = False
                for feed in self._feeds:
                    self._feed(feed)

    async def drain(self, *, patient: bool) -> None:
        """Write what has been submitted. Unless *patient*, what takes more than a moment is left unwritten."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if patient else _STOP_PATIENCE):
                await self._until(lambda: not self.is_busy)
        self._stopping = True
        for feed in self._feeds:
            feed.lane.abandon()
        await self._until(lambda: not self.is_busy)

    async def close(self) -> None:
        """Make the last commit. Call :meth:`drain` first."""
        async with self._committing:
            self._ticker.cancel()
        async with self.files_closed():
            pass
        for feed in self._feeds:
            await self.in_thread(feed.lane.stop)
        self._thread.shutdown()

    def _on_loop(self, function: Callable[[Returned], None]) -> Callable[[Returned], object]:
        return lambda value: self._loop.call_soon_threadsafe(function, value)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition() and not self.failure:
            self._delivered.clear()
            await self._delivered.wait()

    async def _commit_regularly(self) -> None:
        while not self.failure:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(COMMIT_INTERVAL):
                    await self._hurry.wait()
            self._hurry.clear()
            await self.commit()
            await asyncio.sleep(_LEAST_INTERVAL)

    def _write_commit(self, commit: Commit, after_save: Callable[[], Returned]) -> Returned:
        commit.batch.counts.update(commit.tally.counts())
        self.ledger.sync(commit)  # Never repeated: after a failed sync, the next one may succeed with the data lost.
        self._when_there_is_room(lambda: self.ledger.save(commit, time.time()))
        self._when_there_is_room(lambda: self.ledger.publish(commit))
        return self._when_there_is_room(after_save)

    def _when_there_is_room(self, write: Callable[[], Returned]) -> Returned:
        while True:
            try:
                returned = write()
            except Exception as error:
                if self._stopping or not disk.is_full(error):
                    raise
                self._commit_blocked = True
                time.sleep(_RETRY_SECONDS)
            else:
                self._commit_blocked = False
                return returned

    def _feed(self, feed: _Feed) -> None:
        while feed.waiting and len(feed.orders) < _ORDERS_AT_ONCE and not self._holding:
            feed.orders.append(feed.waiting[: feed.batch_size])
            del feed.waiting[: feed.batch_size]
            feed.lane.order(feed.orders[-1])

    def _take_delivery(self, lane_number: int, written: Written) -> None:
        feed, pending = self._feeds[lane_number], self.pending
        ordered = feed.orders.pop(0)
        self._backlog -= sum(_weight(work.capture) for work in ordered)
        self._feed(feed)
        pending.files.update({mark.path: mark for mark in written.marks.files})
        pending.staged += written.marks.staged
        pending.payloads += written.payloads
        self._account(written.works)
        for work in ordered:
            work.capture.close()
        self._delivered.set()

    def _account(self, works: list[Work]) -> None:
        try:
            self._client.settle(works)
            now = time.time()
            for work in works:
                self._log(work, now)
        except Exception as error:  # Half of what follows from a capture must never be committed.
            self.fail(error)

    def _log(self, work: Work, now: float) -> None:
        capture, pending = work.capture, self.pending
        if capture.place:
            pending.lines[UNSORTED_INDEX].append(cdxj_line(capture))
        is_internal = capture.status == Status.RUNTIME_ERROR
        if capture.error and not Status.is_disregard(capture.status) and (capture.started or is_internal):
            log = "logs/runtime-errors.log" if is_internal else "logs/nonfatal-errors.log"
            pending.lines[log].append(_error_line(now, capture, f"{int(capture.status)} {capture.error}"))
        if capture.bad_links:
            lines = [_error_line(now, capture, f"not a URL: {text}") for text in capture.bad_links]
            pending.lines["logs/uri-errors.log"] += lines
        if work.final:
            pending.lines[CRAWL_LOG].append(log_line(capture, now, self._worker))
            pending.results.append(result_of(work, self.ledger.launch.number, now))
            pending.tally.add(capture, work.is_document)

    def fail(self, error: Exception) -> None:
        if not self.failure:
            self.failure = error
            self._delivered.set()
            self._client.fail(error)


def result_of(work: Work, launch: int, now: float) -> Result:
    capture, candidate = work.capture, work.capture.candidate
    file, offset, _ = capture.place or ("", 0, 0)
    whole = capture.status in (200, 304) and not capture.truncated and SHA1_COLLISION not in capture.annotations
    return Result(
        work.key,
        launch,
        candidate.url,
        candidate.hops,
        candidate.via,
        candidate.seed,
        int(capture.status),
        one_line(capture.error or " ".join(capture.annotations)),
        round(capture.started or now, 3),
        capture.mime,
        work.unchanged.digest if work.unchanged else capture.digest,
        file,
        offset,
        one_line(capture.header("etag")) if whole else "",
        one_line(capture.header("last-modified")) if whole else "",
        work.interval,
    )


def _unpack_if_small(capture: Capture) -> bool:
    """Returns whether it is small as the extractors will read it."""
    if "content-encoding" in capture.headers or capture.payload.read(2) == content.GZIP_MAGIC:
        unpacked = content.unpacked(capture, _LARGE + 1)
        if len(unpacked) > _LARGE:
            return False
        capture.unpacked = unpacked
    return True


def _weight(capture: Capture) -> int:
    return len(capture.unpacked) + (_SPOOL_WEIGHT if capture.body.file else _CAPTURE_WEIGHT + capture.body.size)


def _error_line(now: float, capture: Capture, text: str) -> bytes:
    return f"{iso_milliseconds(now)} {one_word(capture.url)} {one_line(text)}\n".encode()
