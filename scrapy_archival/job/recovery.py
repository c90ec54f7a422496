"""Bringing a launch's files back to what was last committed."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.layout import INDEX, OPEN_SUFFIX, UNSORTED_INDEX
from scrapy_archival.formats.sorting import sort_lines
from scrapy_archival.job import checkpoints, disk, schema
from scrapy_archival.job.commit import COMMITS, close_file
from scrapy_archival.job.directory import WITNESS, Job, Launch, archive_files
from scrapy_archival.job.lane_outputs import publish


def recover(job: Job, launch: Launch) -> None:
    """Clear up after all of the launch's owners, of whom none may be alive. A crash in here is harmless too."""
    folder = job.launch_folder(launch)
    check_state_is_current(job, launch)
    for (owner,) in job.db.execute("SELECT owner FROM runs WHERE launch = ?", launch.number).fetchall():
        recover_owner(job, launch, owner)
    for name, length in job.db.execute("SELECT path, length FROM logs WHERE launch = ?", launch.number).fetchall():
        if (log := folder / name).exists() and log.stat().st_size > length:
            os.truncate(log, length)
            disk.sync_path(log)
    (folder / WITNESS).unlink(missing_ok=True)
    checkpoints.remove_drafts(job)


def recover_owner(job: Job, launch: Launch, owner: int) -> None:
    """Close the archive files of an owner that has ended, and publish what it staged and committed."""
    folder, db = job.launch_folder(launch), job.db
    for name, length in db.execute("SELECT path, length FROM files WHERE owner = ? AND NOT closed", owner).fetchall():
        path = folder / name
        if not length:
            disk.while_open(path).unlink(missing_ok=True)
            if path.parent.exists():
                disk.sync_path(path.parent)
            db.execute("DELETE FROM files WHERE name = ?", path.name)
            continue
        _cut(job, disk.while_open(path), length)
        close_file(job, path)
    staging = job.staging_folder(owner)
    if staging.exists():
        publish(staging, folder, json.loads(db.value("SELECT staged FROM runs WHERE owner = ?", owner) or "[]"))
        disk.sync_volume(folder)
        shutil.rmtree(staging)
        disk.sync_path(staging.parent)
    db.execute("DELETE FROM runs WHERE owner = ?", owner)


def sort_index(folder: Path) -> None:
    if (folder / UNSORTED_INDEX).exists():
        sort_lines(folder / UNSORTED_INDEX, folder / INDEX)
        disk.sync_path((folder / INDEX).parent)
        (folder / UNSORTED_INDEX).unlink()


def reopen_index(folder: Path) -> None:
    """Undo :func:`sort_index`, so that lines can be added. Sorting has kept the committed length."""
    if (folder / UNSORTED_INDEX).exists():
        (folder / INDEX).unlink(missing_ok=True)
    elif (folder / INDEX).exists():
        (folder / INDEX).rename(folder / UNSORTED_INDEX)
        disk.sync_path((folder / INDEX).parent)


def _cut(job: Job, path: Path, length: int) -> None:
    size = path.stat().st_size if path.exists() else length
    if size < length:
        raise _wrong_length(job, path, length, size)
    if size > length:
        os.truncate(path, length)
        disk.sync_path(path)


def check_state_is_current(job: Job, launch: Launch) -> None:
    """State from an old backup would have us cut away, or fetch again, what is safely archived."""
    folder = job.launch_folder(launch)
    witness = (folder / WITNESS).read_bytes() if (folder / WITNESS).exists() else b""
    if witness.isdigit() and int(witness) > int(job.note(COMMITS) or 0):
        raise schema.damaged(job.folder, "it is older than the archive files")
    on_disk = {path.name.removesuffix(OPEN_SUFFIX) for path in archive_files(folder) if path.parent.name == "warcs"}
    rows = job.db.execute("SELECT path, length, sha256, closed FROM files WHERE launch = ?", launch.number).fetchall()
    for name in on_disk - {Path(row[0]).name for row in rows}:
        raise schema.damaged(job.folder, f"it does not know {name}")
    for name, length, sha256, closed in rows:
        path, open_path = folder / name, disk.while_open(folder / name)
        if open_path.exists():
            path, fits = open_path, open_path.stat().st_size >= length
        elif path.exists():
            fits = path.stat().st_size == length
        else:
            fits = closed or sha256 or not length  # A file may be shipped from the moment that it has its name.
        if not fits:
            raise _wrong_length(job, path, length, path.stat().st_size if path.exists() else 0)


def _wrong_length(job: Job, path: Path, length: int, size: int) -> ArchiveError:
    return schema.damaged(job.folder, f"it counts on {length} bytes of {path.name}, which has {size}")
