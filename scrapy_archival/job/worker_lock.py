"""The lock that workers share, which keeps recovery away from their files for the moment that they outlive a parent."""

from __future__ import annotations

import fcntl
import time
from pathlib import Path
from typing import IO

from scrapy_archival.errors import ArchiveError

_LOCK = "state/workers.lock"
_PATIENCE = 30.0


def hold_worker_lock(job_folder: Path) -> IO[bytes]:
    file = (job_folder / _LOCK).open("ab")
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def wait_for_workers(job_folder: Path) -> None:
    """Call with the job locked, so that any worker is a dead run's."""
    if not (job_folder / _LOCK).exists():
        return None
    deadline = time.monotonic() + _PATIENCE
    with (job_folder / _LOCK).open("ab") as file:
        while time.monotonic() < deadline:
            try:
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.02)
    raise ArchiveError(f"A worker of an earlier run is stuck. Kill the process that has {job_folder / _LOCK} open.")
