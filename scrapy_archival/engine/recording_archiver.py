"""The extension for recording alone, under a scheduler that is not ours."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from scrapy import Request
from scrapy.core.engine import EngineState

from scrapy_archival.engine import assembly
from scrapy_archival.engine.archiver import FAILED, WATCH_INTERVAL, Archiver, logger
from scrapy_archival.fetch.faults import spool_error
from scrapy_archival.fetch.handler import fetch_options
from scrapy_archival.job import launching
from scrapy_archival.job.commit import Commit
from scrapy_archival.job.disk import DiskGuard
from scrapy_archival.job.recorder import Recorder
from scrapy_archival.job.recording import Recording
from scrapy_archival.job.steps import Steps, Work
from scrapy_archival.model import Capture
from scrapy_archival.settings import Config

_GATHERING = 0.1  # Nothing waits for a record, and each hand-over to the writing threads costs the spider the GIL.


class RecordingArchiver(Archiver):
    """Also the recorder's :class:`~scrapy_archival.job.recorder.Client`."""

    _recording: Recording | None = None
    _timed_until = 0.0

    async def wait_for_room(self) -> None:
        while self.is_open and (self._recorder.is_behind or self._disk.full) and not self._stopping:
            self._changed.clear()
            await self._changed.wait()

    def record(self, request: Request, capture: Capture, *, keep: bool) -> bool:
        if not keep:
            capture.close()
        elif error := spool_error(capture):
            self._recorder.fail(error)
        else:
            if not self._gathered:
                asyncio.get_running_loop().call_later(_GATHERING, self._submit)
            self._gathered.append(Work(capture, capture.url))
        return keep and not self._recorder.failure

    def settle(self, works: list[Work]) -> None:
        self._announcer.written(works)
        self._changed.set()

    def seal(self, commit: Commit) -> Callable[[], Callable[[], None]]:
        moment = time.monotonic()
        commit.tally.milliseconds, self._timed_until = round(1000 * (moment - self._timed_until)), moment
        announce = self._announcer.sealed(commit)
        return lambda: announce

    def _open(self) -> None:
        config, crawler = self.config, self._crawler
        config.name = config.name or assembly.name_of_spider(crawler)
        steps = Steps(assembly.writers_of(crawler, config), [], self._warc_date)
        folder = self._checked_folder()
        self._recording, dead = Recording.begin(folder, config.name)
        ledger = launching.open_ledger(self._recording, self._recording.launch, Config())
        self.folder = folder
        self._timed_until = time.monotonic()
        self._gathered: list[Work] = []
        self._changed = asyncio.Event()
        self._disk = DiskGuard(ledger.folder, config.min_free)
        self._recorder = Recorder(ledger, steps, self)
        self._clearing_up = asyncio.create_task(self._clear_up_after(dead))
        self._run(self._watch())
        fetch_options(crawler).spool_dir = ledger.folder
        logger.info("Recording into %s", ledger.folder)
        for name, is_set in (
            ("ARCHIVE_FRONTIER_URL", config.frontier_url),
            ("ARCHIVE_START_PAUSED", config.start_paused),
        ):
            if is_set:
                logger.warning('%s has no effect on this spider without SCHEDULER = "scrapy_archival.Scheduler".', name)

    async def _close(self, reason: str) -> Path:
        recorder, recording = self._recorder, self._recording
        assert recording
        self._submit()
        await recorder.drain(patient=not recorder.out_of_room)
        await recorder.close()
        await self._clearing_up
        status = "Finished" if reason == "finished" else f"Stopped ({FAILED if self._error else reason})"
        self._announcer.files_closed(recording.end(status))
        return recorder.ledger.folder

    def _let_go(self) -> None:
        if self._recording:
            self._recording.close()

    def _submit(self) -> None:
        works, self._gathered = self._gathered, []
        for work in works:
            self._recorder.submit(work)

    async def _watch(self) -> None:
        while True:
            self._disk.check(self._recorder.out_of_room)
            if self._disk.full and self._crawler.engine.state is EngineState.SPIDER_CLOSING:
                self.stop("shutdown")  # Downloads that wait for room would keep Ctrl-C waiting too.
            self._changed.set()
            await asyncio.sleep(WATCH_INTERVAL)

    async def _clear_up_after(self, dead: list[Recording]) -> None:
        for recording in dead:
            with recording:
                try:
                    self._announcer.files_closed(await asyncio.to_thread(recording.end_after_death))
                except Exception as error:  # It is no reason not to record this run.
                    logger.warning("Cannot close the files of the killed run %s: %s", recording.folder.name, error)
