"""Counting what an exclusion would drop. It reads every queued URL, which a page cannot wait for."""

from __future__ import annotations

import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path

from scrapy_archival.control.remote import Remote
from scrapy_archival.control.shared_queues import Matches
from scrapy_archival.job.directory import Job

_PATIENCE = 0.05
_FRESH_FOR = 5.0  # A count that nobody has come back for is out of date after this.


class _Count:
    def __init__(self, folder: Path, pattern: str) -> None:
        self.outcome: Future[Matches] = Future()
        self._stale_at = float("inf")
        threading.Thread(target=self._count, args=(folder, pattern), daemon=True).start()

    @property
    def is_stale(self) -> bool:
        return time.monotonic() > self._stale_at

    def _count(self, folder: Path, pattern: str) -> None:
        try:
            with Job.existing(folder) as job:
                self.outcome.set_result(Remote(job).matches(pattern))
        except Exception as error:
            self.outcome.set_exception(error)
        self._stale_at = time.monotonic() + _FRESH_FOR


class Counts:
    def __init__(self) -> None:
        self._counts: dict[tuple[Path, str], _Count] = {}
        self._lock = threading.Lock()

    def matches(self, folder: Path, pattern: str) -> Matches | None:
        """``None`` while the count goes on; ask again. Once it has been given, the next call counts afresh."""
        key = folder, pattern
        with self._lock:
            self._counts = {other: count for other, count in self._counts.items() if not count.is_stale}
            count = self._counts[key] = self._counts.get(key) or _Count(folder, pattern)
        if not wait([count.outcome], _PATIENCE).done:
            return None
        with self._lock:
            self._counts.pop(key, None)
        return count.outcome.result()
