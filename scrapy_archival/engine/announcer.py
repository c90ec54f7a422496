"""Signals and ``archive/...`` stats, which tell only of what is committed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from scrapy.crawler import Crawler

from scrapy_archival import signals
from scrapy_archival.fetch.stock import is_heard
from scrapy_archival.frontier.store import Count
from scrapy_archival.job.commit import Commit
from scrapy_archival.job.steps import Work
from scrapy_archival.job.tally import OUTCOMES
from scrapy_archival.model import NO_BODY, Capture


class News(NamedTuple):
    """What there is to tell of one commit."""

    stats: Counter[str]
    captures: list[Capture]
    closed_files: list[Path]

    def with_outcomes(self, counts: Mapping[tuple[str, str], Count]) -> News:
        stats = self.stats.copy()
        for outcome in OUTCOMES:
            if counted := counts.get(("outcome", outcome)):
                stats.update({f"archive/urls/{outcome}": counted.urls, "archive/bytes": counted.size})
        return self._replace(stats=stats)


class Announcer:
    def __init__(self, crawler: Crawler) -> None:
        self.wants_captures: Callable[[], bool] = partial(is_heard, crawler, signals.capture_stored)
        self._crawler = crawler
        self._closed: set[Path] = set()  # A dead worker's file may be in its last report, and be found by recovery too.
        self._count = 0
        self._captures: list[Capture] = []

    def written(self, works: list[Work]) -> None:
        """These belong to the next commit."""
        stored = [work.capture for work in works if work.capture.digest]
        self._count += len(stored)
        if self.wants_captures():
            self._captures += [replace(capture, body=NO_BODY, payload=NO_BODY) for capture in stored]

    def sealed(self, commit: Commit) -> Callable[[], None]:
        """What to call once the commit is saved."""
        news = self.news_of(commit)
        return lambda: self.announce(news.with_outcomes(commit.batch.counts))

    def news_of(self, commit: Commit) -> News:
        stats = Counter({"archive/captures": self._count} if self._count else {})
        news = News(stats, self._captures, [mark.path for mark in commit.files.values() if mark.sha256])
        self._count, self._captures = 0, []
        return news

    def announce(self, news: News) -> None:
        for name, count in news.stats.items():
            self._crawler.stats.inc_value(name, count)
        for capture in news.captures:
            self._crawler.signals.send_catch_log(signals.capture_stored, capture=capture)
        self.files_closed(news.closed_files)

    def files_closed(self, paths: Iterable[Path]) -> None:
        for path in (path for path in paths if path not in self._closed):
            self._closed.add(path)
            self._crawler.stats.inc_value("archive/files_closed")
            self._crawler.signals.send_catch_log(signals.file_closed, path=path)

    async def launch_closed(self, folder: Path) -> None:
        await self._crawler.signals.send_catch_log_async(signals.launch_closed, folder=folder)
