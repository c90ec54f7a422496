"""What the person who started the crawl sees: progress, and a summary at the end."""

from __future__ import annotations

import itertools
import logging
import shutil
import sys
from pathlib import Path

from scrapy_archival.formats.fields import one_line
from scrapy_archival.job.progress import Reading
from scrapy_archival.job.report_data import LaunchFigures
from scrapy_archival.reports.words import counted, duration_text, size_text, status_meaning

logger = logging.getLogger("scrapy_archival")

_CLEAR_LINE = "\r\x1b[K"
_LISTED = 10


def describe(reading: Reading) -> str:
    totals = reading.totals
    return (
        f"{totals.successes:,} done, {totals.queued:,} queued, {counted(reading.hosts, 'host')}, "
        f"{size_text(totals.size)}, {reading.urls_per_second:.1f} URLs/s, {totals.failed:,} failed"
    )


class LiveLine(logging.Filter):
    """A line at the foot of the terminal, which is wiped before anything is logged there."""

    def __init__(self) -> None:
        super().__init__()
        self._shown = False
        for handler in logging.root.handlers:
            handler.addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.INFO:
            self.show("")
        return True

    def show(self, text: str) -> None:
        if text or self._shown:
            sys.stderr.write(_CLEAR_LINE + text[: shutil.get_terminal_size().columns - 1])
            sys.stderr.flush()
        self._shown = bool(text)

    def close(self) -> None:
        self.show("")
        for handler in logging.root.handlers:
            handler.removeFilter(self)


def log_summary(figures: LaunchFigures, status: str, folder: Path, advice: str) -> None:
    totals = figures.totals()
    counts = [f"{counted(totals.successes, 'URL')} archived ({size_text(totals.size)})"]
    for count, what in (
        (totals.duplicate + totals.not_modified, "of them as revisits"),
        (totals.failed, "failed"),
        (totals.disregarded, "left on purpose"),
        (totals.queued, "still queued"),
    ):
        counts += [f"{count:,} {what}"] if count else []
    lines = [f"{status} after {duration_text(figures.seconds(), 2, ' ')}: {', '.join(counts)}."]
    failed = (seed for seed in figures.seeds() if seed.status and not 0 < seed.status < 400 and seed.status < 1000)
    for seed in itertools.islice(failed, _LISTED):
        why = " ".join(filter(None, [str(seed.status), status_meaning(seed.status)]))
        lines.append(f"Seed failed: {seed.url} ({why}{f': {seed.note}' if seed.status < 0 else ''})")
    if more := sum(1 for _ in failed):
        lines.append(f"{more:,} more seeds failed; see reports/seeds-report.txt.")
    for trap in itertools.islice(figures.traps(), _LISTED):
        lines.append(f"Cut short: {counted(trap.urls, 'URL')} on {trap.host} ({trap.reason})")
    lines += [f"Held back: {counted(row.urls, 'URL')} ({row.reason})" for row in figures.held_back()]
    lines += [f"Files: {folder}", f"Report: {folder / 'reports/report.html'}", *filter(None, [advice])]
    logger.info("%s", "\n  ".join(map(one_line, lines)))
