"""What a job has still to upload. The files on disk are the queue, so a crash loses nothing of it."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from scrapy_archival.formats.layout import OPEN_SUFFIX
from scrapy_archival.job.directory import Job

_ARCHIVE_FOLDERS = ("warcs", "arcs")
_UNFINISHED = (OPEN_SUFFIX, ".part", ".unsorted")
_SITE_FOLDERS = ("mirror", "kw3")  # Their files are named by sites, and are whole once they have their names.


def closed_archives(launch: Path) -> list[Path]:
    return [path for path in _archives(launch) if path.suffix not in _UNFINISHED]


def is_being_written(launch: Path) -> bool:
    return any(path.suffix == OPEN_SUFFIX for path in _archives(launch))


def other_files(launch: Path) -> Iterator[Path]:
    """Indexes, logs and the like. Reports come last, so that the manifest names nothing that is yet to arrive."""
    for top in sorted(launch.iterdir(), key=lambda path: (path.name == "reports", path.name)):
        if top.name not in _ARCHIVE_FOLDERS and not top.name.startswith("."):
            below = (Path(parent, name) for parent, _, names in os.walk(top) for name in names)
            for path in below if top.is_dir() else [top]:
                if top.name in _SITE_FOLDERS or path.suffix not in _UNFINISHED:
                    yield path


def is_needed_by_recovery(job_folder: Path, archive: Path) -> bool:
    """A file gets its final name a moment before the job's state says so, and until then it must stay."""
    with Job(job_folder) as job:
        return job.db.path.exists() and bool(
            job.db.value("SELECT 1 FROM files WHERE name = ? AND NOT closed", archive.name)
        )


def _archives(launch: Path) -> list[Path]:
    return sorted(path for folder in _ARCHIVE_FOLDERS for path in (launch / folder).glob("*"))


class Receipts:
    """The files of one launch that one destination has confirmed, each as it was when it was sent."""

    def __init__(self, launch: Path, file: IO[str]) -> None:
        self._launch = launch
        self._file = file
        file.seek(0)
        self._lines = set(file.read().split("\n"))

    @classmethod
    @contextmanager
    def locked(cls, launch: Path, label: str) -> Iterator[Receipts]:
        """Several runs may share a job, and take turns."""
        path = launch.parent / f"state/uploads/{launch.name}-{label}"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+", encoding="ascii", errors="replace") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield cls(launch, file)

    def describe(self, path: Path) -> str:
        status = path.stat()
        return json.dumps([str(path.relative_to(self._launch)), status.st_size, status.st_mtime_ns])

    def __contains__(self, description: str) -> bool:
        return description in self._lines

    def add(self, description: str) -> None:
        self._file.write(f"\n{description}")  # The break comes first, to end a line that a crash has torn.
        self._file.flush()
