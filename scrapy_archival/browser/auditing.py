"""Opening archived pages in a browser that has only the archive, to see what they lack."""

from __future__ import annotations

import asyncio
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from scrapy_archival.browser.exchange import Answer, Question, UnansweredError, answer_from, is_page
from scrapy_archival.browser.shelf import last_mime
from scrapy_archival.errors import ArchiveError
from scrapy_archival.job.directory import Job
from scrapy_archival.model import Candidate
from scrapy_archival.reader import Archive
from scrapy_archival.reports.audit import Missing, PageAudit

if TYPE_CHECKING:
    from scrapy_archival.browser.chromium import Chromium
    from scrapy_archival.browser.visit import Plan


def archived_pages(job: Job) -> Iterator[Candidate]:
    """Those of the newest crawl and its patches. A key with a space in it is not a plain GET's."""
    query = """SELECT max(launch), key, status, mime, url, hops, via, seed FROM results
        WHERE launch >= ? AND status IN (200, 304) AND key NOT GLOB '* *' AND rtrim(hops, 'R') NOT GLOB '*[PI]'
        GROUP BY key"""
    for _, key, status, mime, *fields in job.db.execute(query, job.launches()[-1].results_from):
        if is_page(200, mime if status == 200 else last_mime(job.db, key)):
            yield Candidate(*fields)


class _Replay:
    """The :class:`~scrapy_archival.browser.exchange.Supply` of one page, which notes what it cannot give."""

    is_waiting = False

    def __init__(self, job: Job, archive: Archive) -> None:
        self.asked: set[str] = set()
        self.missing: dict[str, Missing] = {}
        self._job = job
        self._archive = archive

    async def answer(self, question: Question) -> Answer:
        url, method, _, body = question
        self.asked.add(name := question.name(url))
        try:
            capture = self._archive.get(url, method=method, body=body)
        except (ArchiveError, OSError) as error:
            reason = str(error)
        else:
            if capture and (capture.payload.size or not capture.original):
                with closing(capture):
                    return answer_from(capture)
            reason = "the original of its revisit is not in the job" if capture else self._why_absent(name)
        self.missing[name] = Missing(url, method, reason)
        raise UnansweredError(reason)

    def _why_absent(self, key: str) -> str:
        db = self._job.db
        if row := db.row("SELECT status, note FROM results WHERE key = ? ORDER BY launch DESC LIMIT 1", key):
            return "fetched, but its record is not in the job" if row[0] > 0 else row[1] or f"status {row[0]}"
        return db.value("SELECT reason FROM dropped WHERE key = ?", key) or "never fetched"


async def audit(
    job: Job, urls: Iterable[str], chromium: Chromium, plan: Plan, at_once: int, report: Callable[[PageAudit], object]
) -> None:
    archive, remaining = Archive(job.folder), iter(urls)

    async def work() -> None:
        for url in remaining:
            replay = _Replay(job, archive)
            sight = await chromium.visit(url, replay, plan)
            missing = sorted(replay.missing.values())
            report(PageAudit(url, len(replay.asked), missing, sight.trouble, b64encode(sight.thumbnail).decode()))

    async with chromium:
        await asyncio.gather(*(work() for _ in range(at_once)))
