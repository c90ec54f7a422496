"""Finding out which archive files recovery closes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scrapy_archival.job.directory import Job


@contextmanager
def files_closed_by(job: Job) -> Iterator[list[Path]]:
    """The list is filled at the end of the block, with the files that were open before it and are closed now."""
    folders = {launch.number: job.launch_folder(launch) for launch in job.launches()}
    were_open = [
        folders[launch] / path for launch, path in job.db.execute("SELECT launch, path FROM files WHERE NOT closed")
    ]
    closed: list[Path] = []
    yield closed
    closed += filter(Path.exists, were_open)
