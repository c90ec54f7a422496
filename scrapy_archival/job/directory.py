"""The job directory: its lock, its database and its launches."""

from __future__ import annotations

import fcntl
import itertools
import time
from pathlib import Path
from typing import IO, NamedTuple, Self

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.stamps import digits14
from scrapy_archival.frontier.database import Database
from scrapy_archival.job import disk, schema

DATABASE = "state/job.sqlite"
CRAWL_LOG = "logs/crawl.log"
PROGRESS_LOG = "logs/progress-statistics.log"
INDEX = "indexes/index.cdxj"
UNSORTED_INDEX = "indexes/index.cdxj.unsorted"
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
        if not job.db.path.exists() or not schema.is_created(job.db, job.folder) or not job.launches():
            job.close()
            raise ArchiveError(f"{folder} holds no job. Give the folder that has state/ in it, such as archives/NAME.")
        return job

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
            raise ArchiveError(
                f"Cannot write to the job directory {self.folder}: {error.strerror}. Name another with ARCHIVE_DIR."
            ) from None
        for _ in range(_LOCK_TRIES):
            if try_lock(self._lock):
                return
            time.sleep(0.05)
        raise ArchiveError(
            f"The job in {self.folder} is already running. Wait for it, stop it, or name another ARCHIVE_DIR."
        )

    def open_state(self) -> None:
        if not schema.is_created(self.db, self.folder):
            if (self.folder / "state/launched").exists():
                raise schema.damaged(self.folder, f"{DATABASE} is missing or empty")
            schema.create(self.db)
        (self.folder / "state/launched").touch()

    @property
    def is_running(self) -> bool:
        try:
            with (self.folder / "state/lock").open("rb") as file:
                return not try_lock(file)
        except FileNotFoundError:
            return False

    def launches(self) -> list[Launch]:
        return list(map(Launch._make, self.db.execute("SELECT * FROM launches ORDER BY number")))

    def launch_folder(self, launch: Launch) -> Path:
        return self.folder / launch.name

    def add_launch(self, name: str = "", checkpoint: str = "", results_from: int = 0) -> Launch:
        """Begin a launch with an empty frontier. Call it inside a transaction."""
        earlier, now = self.launches(), time.time()
        taken = {launch.name for launch in earlier}
        # A launch within a second of the last takes the next second's name, so that names sort by age.
        names = (digits14(now + ahead) for ahead in itertools.count())
        name = name or next(name for name in names if name not in taken and not (self.folder / name).exists())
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
        link.replace(self.folder / "latest")

    def note(self, name: str) -> str:
        """A value that the job keeps from launch to launch."""
        return self.db.value("SELECT value FROM job WHERE name = ?", name) or ""

    def set_note(self, name: str, value: str) -> None:
        self.db.execute("REPLACE INTO job VALUES (?, ?)", name, value)


def try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
