"""progress-statistics.log, in Heritrix's columns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from scrapy_archival.formats.stamps import iso_seconds
from scrapy_archival.reports.data import ProgressSample
from scrapy_archival.reports.words import short_decimal

_KB = 1024
_WIDTHS = {
    "timestamp": 20,
    "discovered": 11,
    "queued": 11,
    "downloaded": 12,
    "doc/s(avg)": 16,
    "KB/s(avg)": 10,
    "dl-failures": 13,
    "busy-thread": 13,
    "mem-use-KB": 12,
    "heap-size-KB": 13,
    "congestion": 12,
    "max-depth": 11,
    "avg-depth": 11,
}
_WORD = re.compile(r"[^\s()]+")


def progress_header() -> bytes:
    return _line(*_WIDTHS)


def progress_line(sample: ProgressSample) -> bytes:
    return _line(
        iso_seconds(sample.time),
        sample.discovered,
        sample.queued,
        sample.downloaded,
        f"{short_decimal(sample.urls_per_second)}({short_decimal(sample.mean_urls_per_second)})",
        f"{int(sample.bytes_per_second / _KB)}({int(sample.mean_bytes_per_second / _KB)})",
        sample.failures,
        sample.busy,
        sample.memory // _KB,
        sample.peak_memory // _KB,
        short_decimal(sample.congestion),
        sample.max_depth,
        sample.mean_depth,
    )


def read_progress(path: Path) -> Iterator[ProgressSample]:
    """The samples in our log or Heritrix's; none if there is no such file."""
    if not path.exists():
        return
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for line in lines:
            try:
                sample = _parse(line)
            except (ValueError, OverflowError):  # The header, an event such as "CRAWL ENDED", or a cut line
                continue
            yield sample


def _line(*values: object) -> bytes:
    columns = [f"{value:>{width}}" for value, width in zip(values, _WIDTHS.values(), strict=True)]
    return f"{' '.join(columns)}\n".encode()


def _parse(line: str) -> ProgressSample:
    time, *words = _WORD.findall(line)
    found, queued, done, rate, mean_rate, speed, mean_speed, failures, busy, memory, peak, congestion, most, mean = [
        0.0 if word == "NaN" else float(word) for word in words
    ]
    return ProgressSample(
        time=datetime.fromisoformat(time).timestamp(),
        discovered=int(found),
        queued=int(queued),
        downloaded=int(done),
        urls_per_second=rate,
        mean_urls_per_second=mean_rate,
        bytes_per_second=speed * _KB,
        mean_bytes_per_second=mean_speed * _KB,
        failures=int(failures),
        busy=int(busy),
        memory=int(memory) * _KB,
        peak_memory=int(peak) * _KB,
        congestion=congestion,
        max_depth=int(most),
        mean_depth=int(mean),
    )
