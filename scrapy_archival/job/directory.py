"""The job directory: its lock, its database and its launches."""

from __future__ import annotations

import fcntl
import itertools
import sqlite3
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, Self

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.layout import OPEN_SUFFIX
from scrapy_archival.formats.stamps import digits14
from scrapy_archival.frontier.database import Database
from scrapy_archival.job import disk, schema

DATABASE = "state/job.sqlite"
RECORDINGS = "state/recordings"
PROGRESS_LOG = "logs/progress-statistics.log"
WITNESS = ".commits"  #: In a launch that has open files: a number that the job's count of commits has reached
_LAUNCH_NAME = "[0-9]" * 14
_ARCHIVE_SUFFIXES = (".warc.gz", ".arc", ".arc.gz")
_LOCK_TRIES = 10  # For a moment, so that neither a process that is just dying nor a look at the lock is in the way.


class Launch(NamedTuple):
    number: int
    name: str
    started: float
    status: str
    finished: bool
    checkpoint: str  #: The one that it was started from, if any
    results_from: int  #: The first launch whose results count as this one's; an earlier one after a checkpoint


class Job:
    """A job on disk. Any number of processes may read it; the one that crawls or mends it holds its lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.db = Database(self.folder / DATABASE)
        self._lock: IO[bytes] | None = None

    @classmethod
    def existing(cls, folder: Path) -> Self:
        job = cls(folder)
        try:
            with job._reporting_damage():
                if job._has_state() and job.launches():
                    return job
            raise job.absent()
        except BaseException:
            job.close()
            raise

    def absent(self) -> ArchiveError:
        return ArchiveError(
            f"{self.folder} holds no job. Give the folder that has state/ in it, such as archives/NAME."
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        if type(error) is sqlite3.DatabaseError:  # Its subclasses are for other faults.
            raise schema.damaged(self.folder, error) from None

    def close(self) -> None:
        self.db.close()
        if self._lock:
            self._lock.close()
            self._lock = None

    def lock(self) -> None:
        """Create the directory if need be, and keep others from crawling it. A process's death frees its lock."""
        try:
            disk.make_folder(self.folder / "state")
            disk.make_folder(self.folder / "action")
            self._lock = (self.folder / "state/lock").open("ab")
        except OSError as error:
            raise unwritable(self.folder, error) from None
        for _ in range(_LOCK_TRIES):
            if try_lock(self._lock):
                return
            time.sleep(0.05)
        raise ArchiveError(
            f"The job in {self.folder} is already running. Wait for it, stop it, or name another ARCHIVE_DIR."
        )

    def open_state(self) -> None:
        """Create the state of a new job, and refuse one that is missing or is older than the newest launch."""
        if not self._has_state():
            schema.create(self.db)
            disk.sync_path(self.db.path.parent)
        # Folders first: a launch is in the database before it is on disk.
        folders, launches = self.launch_folders(), self.launches()
        if folders and folders[-1].name > max((launch.name for launch in launches), default=""):
            raise schema.damaged(self.folder, f"it does not know the launch {folders[-1].name}")

    @property
    def is_node(self) -> bool:
        """Whether the newest launch is one part of a job whose frontier is in Redis."""
        return bool(self.db.row("SELECT 1 FROM facts WHERE kind = 'node' LIMIT 1"))

    @property
    def has_recordings(self) -> bool:
        """Whether a spider has been recorded here under Scrapy's own scheduler."""
        return (self.folder / RECORDINGS).is_dir()

    @property
    def has_database(self) -> bool:
        """Ask before connecting: SQLite deletes the write-ahead log of a file that is missing or empty."""
        return self.db.path.exists() and self.db.path.stat().st_size > 0

    @contextmanager
    def reading(self) -> Iterator[None]:
        """For the length of the block, this thread sees the state as of one commit."""
        with self._reporting_damage():
            self.db.execute("BEGIN")
            try:
                yield
            finally:
                self.db.connection.rollback()

    def _has_state(self) -> bool:
        was_launched = bool(self.launch_folders())  # Asked first, as a job's state is made before its first launch
        if self.has_database and schema.is_created(self.db, self.folder):
            return True
        if was_launched and self.has_recordings:
            raise ArchiveError(
                f"{self.folder} only holds recordings of a spider, which have no frontier to read, steer or resume. "
                'To give the spider one, set SCHEDULER = "scrapy_archival.Scheduler" and another ARCHIVE_DIR.'
            )
        if was_launched:
            raise schema.damaged(self.folder, f"{DATABASE} is missing or empty")
        return False

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise ArchiveError(f"Cannot read {self.db.path} ({error}). Check the rights to its folder.") from None
        except sqlite3.DatabaseError as error:
            raise schema.damaged(self.folder, error) from None

    @property
    def is_running(self) -> bool:
        return is_locked(self.folder / "state/lock")

    @property
    def holds_lock(self) -> bool:
        """Whether this is the process that locked the job, and not one of its workers or a reader."""
        return self._lock is not None

    def launches(self) -> list[Launch]:
        return list(map(Launch._make, self.db.execute("SELECT * FROM launches ORDER BY number")))

    def launch_folders(self) -> list[Path]:
        """Those on disk, whatever the database says, oldest first."""
        return sorted(path for path in self.folder.glob(_LAUNCH_NAME) if path.is_dir())

    def launch_folder(self, launch: Launch) -> Path:
        return self.folder / launch.name

    def add_launch(self, name: str = "", checkpoint: str = "", results_from: int = 0) -> Launch:
        """Begin a launch with an empty frontier. Call it inside a transaction."""
        earlier, now = self.launches(), time.time()
        name = name or new_launch_name(self.folder, {launch.name for launch in earlier})
        number = earlier[-1].number + 1 if earlier else 1
        launch = Launch(number, name, now, "", False, checkpoint, results_from or number)
        for table in schema.LAUNCH_TABLES:
            self.db.execute(f"DELETE FROM {table}")
        self.db.execute("UPDATE launches SET finished = true")
        self.db.execute("INSERT INTO launches VALUES (?, ?, ?, ?, ?, ?, ?)", *launch)
        return launch

    def set_status(self, launch: Launch, status: str, finished: bool = False) -> None:
        self.db.execute(
            "UPDATE launches SET status = ?, finished = ? WHERE number = ?", status, finished, launch.number
        )

    def add_run(self, launch: Launch) -> int:
        """The number of a new owner of files and leases."""
        owner: int = self.db.value("INSERT INTO runs (launch) VALUES (?) RETURNING owner", launch.number)
        return owner

    def staging_folder(self, owner: int) -> Path:
        return self.folder / f"state/staged/{owner}"

    def point_latest_at(self, launch: Launch) -> None:
        disk.make_folder(self.launch_folder(launch) / "logs")
        link = self.folder / "state/latest"
        link.unlink(missing_ok=True)
        link.symlink_to(launch.name, target_is_directory=True)
        latest = self.folder / "latest"
        if latest.is_dir() and not latest.is_symlink():
            raise ArchiveError(f"{latest} should be a link, but a copy has made it a folder. Move it out of the job.")
        link.replace(latest)

    def note(self, name: str) -> str:
        """A value that the job keeps from launch to launch."""
        return self.db.value("SELECT value FROM job WHERE name = ?", name) or ""

    def launch_note(self, name: str) -> str:
        """One of the notes that admission keeps for the newest launch, as last committed."""
        return self.db.value("SELECT value FROM facts WHERE kind = 'launch' AND key = ?", name) or ""

    def set_note(self, name: str, value: str) -> None:
        self.db.execute("REPLACE INTO job VALUES (?, ?)", name, value)


def new_launch_name(job_folder: Path, taken: Container[str]) -> str:
    """A launch within a second of the last takes the next second's name, so that names sort by age."""
    names = map(digits14, itertools.count(time.time()))
    return next(name for name in names if name not in taken and not (job_folder / name).exists())


def archive_files(launch_folder: Path) -> list[Path]:
    """Its WARC and ARC files, open or closed, without what people keep beside them, such as checksums."""
    paths = (*launch_folder.glob("warcs/[!.]*"), *launch_folder.glob("arcs/[!.]*"))
    return sorted(path for path in paths if path.name.removesuffix(OPEN_SUFFIX).endswith(_ARCHIVE_SUFFIXES))


def unwritable(job_folder: Path, error: OSError) -> ArchiveError:
    return ArchiveError(
        f"Cannot write to the job directory {job_folder}: {error.strerror}. Name another with ARCHIVE_DIR."
    )


def is_locked(path: Path) -> bool:
    """The lock that this takes is shared, so two who look at once do not see each other."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
