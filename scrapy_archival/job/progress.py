"""How a running crawl is getting on, for the terminal and for progress-statistics.log."""

from __future__ import annotations

import resource
import sys
import time
from collections import deque
from typing import NamedTuple

from scrapy_archival.job.crawl import Crawl, now
from scrapy_archival.job.directory import PROGRESS_LOG
from scrapy_archival.job.report_data import LaunchFigures
from scrapy_archival.reports.data import ProgressSample, Totals
from scrapy_archival.reports.progress import progress_header, progress_line

_RATE_SECONDS = 10.0
_INSTANT = 0.001  # To divide by, when no time has passed
_PEAK_UNIT = 1 if sys.platform == "darwin" else 1024


class Reading(NamedTuple):
    """The launch as last committed."""

    seconds: float
    totals: Totals
    hosts: int  #: With URLs queued, and held by this process or a worker
    urls_per_second: float
    bytes_per_second: float


class Progress:
    def __init__(self, crawl: Crawl) -> None:
        ledger = crawl.recorder.ledger
        self._crawl = crawl
        self._figures = LaunchFigures(ledger.job, ledger.launch)
        self._recent = deque([(now(), self._figures.totals())])
        self._has_header = (ledger.folder / PROGRESS_LOG).exists()

    def read(self) -> Reading:
        moment, totals, recent = now(), self._figures.totals(), self._recent
        while len(recent) > 1 and recent[1][0] < moment - _RATE_SECONDS:
            recent.popleft()
        since, before = recent[0]
        recent.append((moment, totals))
        span, seconds = max(moment - since, _INSTANT), max(self._crawl.seconds, _INSTANT)
        hosts = sum(1 for queue in self._crawl.frontier.queues.values() if queue.size)
        ledger = self._crawl.recorder.ledger
        hosts += int(ledger.job.db.value("SELECT total(load) FROM owners WHERE owner != ?", ledger.owner))
        return Reading(
            seconds, totals, hosts, (totals.successes - before.successes) / span, (totals.size - before.size) / span
        )

    def log(self) -> None:
        """Add a line to progress-statistics.log."""
        crawl = self._crawl
        seconds, totals, hosts, urls_per_second, bytes_per_second = self.read()
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _PEAK_UNIT
        sample = ProgressSample(
            time=time.time(),
            discovered=totals.processed + totals.queued,
            queued=totals.queued,
            downloaded=totals.successes,
            urls_per_second=urls_per_second,
            mean_urls_per_second=totals.successes / seconds,
            bytes_per_second=bytes_per_second,
            mean_bytes_per_second=totals.size / seconds,
            failures=totals.failed,
            busy=len(crawl.turns),
            memory=memory,
            peak_memory=memory,
            congestion=hosts / max(len(crawl.turns), 1),
            max_depth=max((queue.size for queue in crawl.frontier.queues.values()), default=0),
            mean_depth=totals.queued // max(hosts, 1),
        )
        header = [] if self._has_header else [progress_header()]
        crawl.recorder.pending.lines[PROGRESS_LOG] += [*header, progress_line(sample)]
        self._has_header = True
