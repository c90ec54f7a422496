"""What the running launch already holds, committed or not."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from contextlib import closing

from scrapy_archival.browser.exchange import Answer, UnansweredError, answer_from
from scrapy_archival.frontier.database import Database
from scrapy_archival.job.commit import Commit, Result
from scrapy_archival.job.dedup import Originals
from scrapy_archival.job.history import read_whole
from scrapy_archival.job.recorder import Recorder, result_of
from scrapy_archival.job.steps import Work
from scrapy_archival.model import Capture

_MEMORY = 32 << 20
_OVERHEAD = 4096  # Of a capture, beside its body
_ANSWERED_AT_ONCE = 256 << 10


def last_mime(database: Database, key: str) -> str:
    """The media type that a 304 confirms without naming it."""
    query = "SELECT mime FROM results WHERE key = ? AND status = 200 ORDER BY launch DESC LIMIT 1"
    return database.value(query, key) or ""


class Shelf:
    def __init__(self, recorder: Recorder, *, is_patch: bool) -> None:
        """To a patch, whatever the launches before it have archived counts too, and their failures do not."""
        ledger = recorder.ledger
        self._recorder = recorder
        self._db = ledger.job.db
        self._launch = ledger.launch.number
        self._since = 0 if is_patch else ledger.launch.results_from
        self._originals = Originals(ledger.job)
        self._unsaved: dict[str, Result] = {}
        self._recent: OrderedDict[str, Capture] = OrderedDict()
        self._recent_size = 0

    def add(self, work: Work) -> None:
        capture = work.capture
        self._unsaved[work.key] = result_of(work, self._launch, 0.0)
        self._forget(work.key)
        if capture.head and not (capture.body.file or capture.payload.file or work.unchanged):
            self._keep(work.key, capture)

    def saved(self, commit: Commit) -> None:
        for result in commit.results:
            self._unsaved.pop(result.key, None)

    def result(self, key: str) -> Result | None:
        """How the fetch of this key has ended, if it has."""
        query = (
            "SELECT * FROM results WHERE key = ? AND launch >= ? AND (status > 0 OR launch = ?) ORDER BY launch DESC"
        )
        row = self._unsaved.get(key) or self._db.row(query, key, self._since, self._launch)
        return Result._make(row) if row else None

    async def answer(self, result: Result) -> Answer:
        if result.status <= 0:
            raise UnansweredError(result.note)
        if capture := self._recent.get(result.key):
            self._recent.move_to_end(result.key)
            is_quick = capture.payload.size < _ANSWERED_AT_ONCE
            return answer_from(capture) if is_quick else await asyncio.to_thread(answer_from, capture)
        if answer := await asyncio.to_thread(self._read, result):
            return answer
        await self._recorder.commit()  # Until then, the original of a revisit may not be found.
        if answer := await asyncio.to_thread(self._read, result):
            return answer
        raise UnansweredError("its record cannot be read")

    def _read(self, result: Result) -> Answer | None:
        file, offset = result.file, result.offset
        if result.status == 304 and (confirmed := self._originals.find([result.digest]).get(result.digest)):
            file, offset = confirmed.file, confirmed.offset
        if not (capture := read_whole(self._originals, file, offset)):
            return None
        with closing(capture):
            return answer_from(capture)

    def _keep(self, key: str, capture: Capture) -> None:
        """Without its links, which would weigh more than its body."""
        self._recent[key] = Capture(
            capture.candidate, status=capture.status, headers=capture.headers, payload=capture.payload
        )
        self._recent_size += capture.payload.size + _OVERHEAD
        while self._recent_size > _MEMORY:
            self._forget(next(iter(self._recent)))

    def _forget(self, key: str) -> None:
        if capture := self._recent.pop(key, None):
            self._recent_size -= capture.payload.size + _OVERHEAD
