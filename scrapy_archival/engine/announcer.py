"""Signals and ``archive/...`` stats, which tell only of what is committed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from scrapy.crawler import Crawler

from scrapy_archival import signals
from scrapy_archival.fetch.stock import is_heard
from scrapy_archival.job.commit import Commit
from scrapy_archival.job.steps import Work
from scrapy_archival.job.tally import OUTCOMES
from scrapy_archival.model import NO_BODY, Capture


class Announcer:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._count = 0
        self._captures: list[Capture] = []

    def written(self, works: list[Work]) -> None:
        """These belong to the next commit."""
        stored = [work.capture for work in works if work.capture.digest]
        self._count += len(stored)
        if is_heard(self._crawler, signals.capture_stored):
            self._captures += [replace(capture, body=NO_BODY, payload=NO_BODY) for capture in stored]

    def sealed(self, commit: Commit) -> Callable[[], None]:
        """What to call once the commit is saved."""
        announce = partial(self._committed, commit, self._count, self._captures)
        self._count, self._captures = 0, []
        return announce

    def files_closed(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self._crawler.stats.inc_value("archive/files_closed")
            self._crawler.signals.send_catch_log(signals.file_closed, path=path)

    async def launch_closed(self, folder: Path) -> None:
        await self._crawler.signals.send_catch_log_async(signals.launch_closed, folder=folder)

    def _committed(self, commit: Commit, count: int, captures: list[Capture]) -> None:
        stats = self._crawler.stats
        if count:
            stats.inc_value("archive/captures", count)
        for outcome in OUTCOMES:
            if counted := commit.batch.counts.get(("outcome", outcome)):
                stats.inc_value(f"archive/urls/{outcome}", counted.urls)
                stats.inc_value("archive/bytes", counted.size)
        for capture in captures:
            self._crawler.signals.send_catch_log(signals.capture_stored, capture=capture)
        self.files_closed(mark.path for mark in commit.files.values() if mark.sha256)
