"""The archive spider's items: one for each URL, if a feed or a pipeline is there to take it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from scrapy.crawler import Crawler

from scrapy_archival.formats.stamps import iso_milliseconds
from scrapy_archival.job.steps import Work
from scrapy_archival.model import Capture

_BACKLOG = 1000


class Summaries:
    def __init__(self, crawler: Crawler, wake: Callable[[], None]) -> None:
        self.are_wanted = False
        self.under_way: set[asyncio.Task[None]] = set()
        self._crawler = crawler
        self._wake = wake

    @property
    def are_behind(self) -> bool:
        return len(self.under_way) > _BACKLOG

    def written(self, works: list[Work]) -> None:
        for work in works if self.are_wanted else ():
            if work.final:
                self.add(summary(work.capture))

    def add(self, item: dict[str, Any]) -> None:
        task = asyncio.create_task(self._crawler.engine.scraper.start_itemproc_async(item, response=None))
        self.under_way.add(task)
        task.add_done_callback(self._done)

    async def finish(self) -> None:
        self.are_wanted = False
        await asyncio.gather(*self.under_way)

    def _done(self, task: asyncio.Task[None]) -> None:
        self.under_way.remove(task)
        self._wake()


def summary(capture: Capture) -> dict[str, Any]:
    """Every item has every field, since a CSV feed takes its columns from the first."""
    candidate = capture.candidate
    file, offset, _ = capture.place or (None, None, None)
    return {
        "url": candidate.url,
        "status": int(capture.status),
        "time": iso_milliseconds(capture.started) if capture.started else None,
        "mime": capture.mime if capture.mime[:1].isalnum() else None,  # Else a spreadsheet may take it for a formula.
        "size": capture.payload.size,
        "digest": capture.digest or None,
        "revisit": capture.original is not None,
        "record_id": capture.record_id or None,
        "file": file,
        "offset": offset,
        "hops": candidate.hops,
        "via": candidate.via or None,
        "seed": candidate.seed or None,
        "error": capture.error or None,
    }
