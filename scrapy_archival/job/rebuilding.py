"""Making a job's state anew from its WARC files. It can be broken off and run again."""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.layout import CRAWL_LOG, INDEX, OPEN_SUFFIX, UNSORTED_INDEX
from scrapy_archival.formats.reading import Damage, read_records, skipped, whole_length
from scrapy_archival.formats.reading_heads import date_seconds
from scrapy_archival.formats.sorting import sort_lines
from scrapy_archival.formats.stamps import digits14
from scrapy_archival.frontier.database import Database
from scrapy_archival.job import checkpoints, disk, recovery, schema
from scrapy_archival.job.directory import RECORDINGS, WITNESS, Job, Launch, archive_files, is_locked
from scrapy_archival.job.report_data import write_launch_reports
from scrapy_archival.job.rereading import Rereader

Warn = Callable[[object], object]

_RECOVERED = "Recovered"
_DATABASE_SUFFIXES = ("", "-wal", "-shm")
_LAST_OF_CAPTURE = "3>"  # How the ID of the metadata record that ends each of our captures ends


class Rebuilt(NamedTuple):
    launch: Launch  #: The newest
    captures: int
    aside: Path  #: Holds all that was replaced or cut off


def is_sound(job: Job) -> bool:
    """Whether a crawl could go on from the state as it is. A newer format is refused."""
    try:
        if not job.has_database:
            return job.has_recordings  # Which keep no state once they have ended
        version = job.db.value("PRAGMA user_version")
    except sqlite3.DatabaseError:
        return False
    if version > schema.FORMAT_VERSION:
        schema.is_created(job.db, job.folder)
    try:
        job.open_state()
        for launch in job.launches()[-1:]:
            recovery.check_state_is_current(job, launch)
        return bool(job.db.value("PRAGMA quick_check") == "ok")
    except (ArchiveError, sqlite3.DatabaseError):
        return False


def rebuild(job: Job, warn: Warn) -> Rebuilt:
    """The job must be locked, and have a launch folder."""
    # A spider that only records has state and a lock of its own, below the job's.
    if any(map(is_locked, job.folder.glob(f"{RECORDINGS}/*/state/lock"))):
        raise ArchiveError(f"A spider is recording into {job.folder}. Wait for it, or stop it.")
    job.db.close()
    final = job.db.path
    aside = Path(tempfile.mkdtemp(prefix=f"damaged-{digits14(time.time())}-", dir=final.parent))
    for path in [*(Path(f"{final}{suffix}") for suffix in _DATABASE_SUFFIXES), final.parent / "staged"]:
        if path.exists():
            path.rename(aside / path.name)
    disk.sync_path(final.parent)
    # Until the draft is whole the job has no database, and so no crawl takes half a state for a whole one.
    draft = job.db = Database(aside / "rebuilt.sqlite")
    try:
        schema.create(draft)
        draft.execute("INSERT INTO sqlite_sequence VALUES ('runs', ?)", checkpoints.last_owner(job))
        folders = job.launch_folders()
        captures = sum(_rebuild_launch(job, folder, folder == folders[-1], aside, warn) for folder in folders)
        launch = job.launches()[-1]
    finally:
        draft.close()
        job.db = Database(final)
    disk.sync_volume(job.folder)
    draft.path.rename(final)
    job.point_latest_at(launch)
    disk.sync_path(final.parent)
    return Rebuilt(launch, captures, aside)


def _rebuild_launch(job: Job, folder: Path, is_newest: bool, aside: Path, warn: Warn) -> int:
    """Returns how many captures it has. The log, index and reports of a launch that has ended are left alone."""
    mended = [_close(path, aside, warn) for path in archive_files(folder) if is_newest or path.suffix == OPEN_SUFFIX]
    archives = archive_files(folder)
    warcs = [path for path in archives if path.parent.name == "warcs"]
    # Without WARC files nothing says what is left to do, and going on would store everything twice.
    is_blind = not warcs and any((folder / name).exists() for name in ("arcs", "kw3", "mirror"))
    if any(mended):
        _set_aside(folder / "reports/crawl-report.txt", aside)  # It must not say "Finished" to a second attempt.
    goes_on = is_newest and not is_blind and not _says_finished(folder)
    with job.db.transaction():
        launch = job.add_launch(folder.name)._replace(started=date_seconds(folder.name))
        job.db.execute("UPDATE launches SET started = ? WHERE number = ?", launch.started, launch.number)
    for path in archives:
        row = path.name, launch.number, str(path.relative_to(folder)), path.stat().st_size
        job.db.execute(
            "REPLACE INTO files (name, launch, path, owner, length, sha256, closed) VALUES (?, ?, ?, 0, ?, '', true)",
            *row,
        )
    with tempfile.TemporaryDirectory(dir=aside) as scratch:
        log, index = Path(scratch, "log"), Path(scratch, "index")
        with log.open("wb") as log_file, index.open("wb") as index_file:
            captures = Rereader(job, launch, log_file, index_file, keep_links=goes_on).read(warcs, warn)
        if goes_on:
            _replace_lists(folder, log, index, aside)
            write_launch_reports(job, launch._replace(status=_RECOVERED))
    (folder / WITNESS).unlink(missing_ok=True)
    job.set_status(launch, _RECOVERED, finished=not goes_on)
    return captures


def _replace_lists(folder: Path, log: Path, index: Path, aside: Path) -> None:
    for draft, name in (log, CRAWL_LOG), (index, INDEX):
        disk.make_folder((folder / name).parent)
        if (folder / name).exists():
            shutil.copy(folder / name, aside)
        sort_lines(draft, folder / name)
    _set_aside(folder / UNSORTED_INDEX, aside)


def _close(path: Path, aside: Path, warn: Warn) -> bool:
    """End an archive file at its last whole capture, under its final name. Returns whether it needed that."""
    size = path.stat().st_size
    length = _length_of_whole_captures(path) if ".warc" in path.suffixes else whole_length(path)
    if not length:
        warn(f"{path.name} holds no whole capture, and is set aside.")
        _set_aside(path, aside)
        return True
    if length < size:
        warn(f"{path.name} ends in {size - length:,} bytes that are no whole capture. They are set aside.")
        with path.open("rb") as source, (aside / f"{path.name}.from-{length}").open("wb") as tail:
            source.seek(length)
            shutil.copyfileobj(source, tail)
        os.truncate(path, length)
    if path.suffix != OPEN_SUFFIX:
        return length < size
    disk.sync_path(path)
    path.rename(path.with_suffix(""))
    return True


def _length_of_whole_captures(path: Path) -> int:
    damage: list[Damage] = []
    length = 0
    for record, _ in read_records(path, skipped, damage.append):
        if any(found.cut for found in damage):  # What follows is inside the cut record: an archived archive.
            break
        damage.clear()
        if record.type == "metadata" and record.fields.get("warc-record-id", "").endswith(_LAST_OF_CAPTURE):
            length = record.end or length
    return length


def _says_finished(folder: Path) -> bool:
    report = folder / "reports/crawl-report.txt"
    return report.exists() and "crawl status: Finished" in report.read_text(errors="replace").splitlines()


def _set_aside(path: Path, aside: Path) -> None:
    if path.exists():
        shutil.move(path, aside / path.name)
