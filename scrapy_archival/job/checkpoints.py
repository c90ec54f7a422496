"""Named copies of a launch's frontier, from which a later launch can start."""

from __future__ import annotations

import os
import re
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.stamps import digits14
from scrapy_archival.frontier.database import Database
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.job import disk, schema
from scrapy_archival.job.directory import Job, Launch

_SUFFIX = ".sqlite"
_DRAFT = ".part"
_NAME = re.compile(r"\w[\w.-]{0,59}")


def checkpoint_names(job: Job) -> list[str]:
    """Oldest first."""
    paths = sorted(_folder(job).glob(f"*{_SUFFIX}"), key=lambda path: path.stat().st_mtime_ns)
    return [path.name.removesuffix(_SUFFIX) for path in paths]


def find_checkpoint(job: Job, name: str) -> str:
    names = checkpoint_names(job)
    if name in names or (name == "latest" and names):
        return name if name in names else names[-1]
    raise ArchiveError(f"The job has no checkpoint {name!r}. It has: {', '.join(names) or 'none'}.")


class Snapshot:
    """The job's state at the moment that this is made. Saving it, on any thread, holds up no commit."""

    def __init__(self, job: Job, name: str = "") -> None:
        names = checkpoint_names(job)
        self.name = name or f"cp{len(names) + 1:05}-{digits14(time.time())}"
        if self.name in (*names, "latest") or not _NAME.fullmatch(self.name):
            raise ArchiveError(
                f"{self.name[:100]!r} cannot name a checkpoint. Give a new name of up to 60 letters, digits, - _ and ."
            )
        self._target = _folder(job) / f"{self.name}{_SUFFIX}"
        self._taken = time.time_ns()
        self._source = sqlite3.connect(job.db.path, isolation_level=None, check_same_thread=False)
        self._source.execute("BEGIN")
        self._source.execute("SELECT count(*) FROM launches").fetchall()

    def save(self) -> None:
        draft = self._target.with_suffix(f".{self._taken}{_DRAFT}")
        disk.make_folder(draft.parent)
        try:
            with closing(self._source), closing(sqlite3.connect(draft)) as copy:
                self._source.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
            os.utime(draft, ns=(self._taken, self._taken))  # Which orders the checkpoints
            disk.sync_path(draft)
            draft.rename(self._target)
            disk.sync_path(draft.parent)
        except (OSError, sqlite3.OperationalError) as error:
            raise ArchiveError(f"The checkpoint {self.name} cannot be saved ({error}). Check the disk.") from None
        finally:
            draft.unlink(missing_ok=True)


def launch_from(job: Job, name: str) -> Launch:
    """A new launch with the checkpoint's frontier. The job's files and its record of payloads stay as they are."""
    path = _folder(job) / f"{name}{_SUFFIX}"
    _check_readable(path, name)
    db = job.db
    db.execute("ATTACH ? AS checkpoint", str(path))
    try:
        with db.transaction():
            since = db.value("SELECT results_from FROM checkpoint.launches ORDER BY number DESC LIMIT 1")
            launch = job.add_launch(checkpoint=name, results_from=since)
            for table in schema.LAUNCH_TABLES:
                db.execute(f"INSERT INTO main.{table} SELECT * FROM checkpoint.{table}")
            SqliteStore(db, owner=0).revive()  # The budgets may have been raised since.
    finally:
        db.execute("DETACH checkpoint")
    return launch


def remove_drafts(job: Job) -> None:
    """A crash may have left half a copy of the database."""
    for draft in _folder(job).glob(f"*{_DRAFT}"):
        draft.unlink(missing_ok=True)


def last_owner(job: Job) -> int:
    """The highest owner's number that a checkpoint knows. Entries are numbered by it, so it may not be given again."""
    owners = [0]
    for path in _folder(job).glob(f"*{_SUFFIX}"):
        with suppress(sqlite3.DatabaseError), closing(Database(path)) as checkpoint:
            owners.append(checkpoint.value("SELECT seq FROM sqlite_sequence WHERE name = 'runs'") or 0)
    return max(owners)


def _check_readable(path: Path, name: str) -> None:
    with suppress(sqlite3.DatabaseError), closing(Database(path)) as checkpoint:
        if checkpoint.value("PRAGMA quick_check") == "ok" and schema.is_created(checkpoint, path):
            return
    raise ArchiveError(f"The checkpoint {name!r} is damaged. Name another in ARCHIVE_CHECKPOINT.")


def _folder(job: Job) -> Path:
    return job.folder / "state/checkpoints"
