"""The launches of recording alone. Each has a state of its own while it runs, so that several can run at once."""

from __future__ import annotations

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from scrapy_archival.formats.layout import UNSORTED_INDEX
from scrapy_archival.job import disk, launching, schema
from scrapy_archival.job.closing import files_closed_by
from scrapy_archival.job.directory import RECORDINGS, Job, Launch, new_launch_name, unwritable


class Recording(Job):
    """A job of one launch, whose files go into a job directory that it shares."""

    def __init__(self, shared: Path, name: str) -> None:
        super().__init__(shared / RECORDINGS / name)
        self._shared = shared

    @classmethod
    def begin(cls, shared: Path, job_name: str) -> tuple[Self, list[Self]]:
        """A new recording, and those whose processes have died. All are locked."""
        with _one_at_a_time(shared):
            others = [cls(shared, state.name) for state in (shared / RECORDINGS).iterdir() if state.is_dir()]
            dead = [other for other in others if not other.is_running]
            new = cls(shared, new_launch_name(shared, {other.folder.name for other in others}))
            for recording in (new, *dead):
                recording.lock()
            new.open_state()
            with new.db.transaction():
                launch = new.add_launch(new.folder.name)
                new.set_note("name", job_name)
            Job(shared).point_latest_at(launch)
        return new, dead

    @property
    def launch(self) -> Launch:
        return self.launches()[0]

    def launch_folder(self, launch: Launch) -> Path:
        return self._shared / launch.name

    def end(self, status: str) -> list[Path]:
        """Close the launch and forget its state. Returns the files that were still open."""
        with files_closed_by(self) as closed:
            launching.end(self, self.launch, status, finished=True)
        self._forget()
        return closed

    def end_after_death(self) -> list[Path]:
        """Nothing will be fetched again, so whole records past the last commit are kept too."""
        from scrapy_archival.formats.reading import whole_length

        if not (schema.is_created(self.db, self.folder) and self.launches() and self._launch_exists()):
            self._forget()
            return []
        folder = self.launch_folder(self.launch)
        for (name,) in self.db.execute("SELECT path FROM files WHERE NOT closed AND sha256 = ''").fetchall():
            if (path := disk.while_open(folder / name)).exists():
                self.db.execute("UPDATE files SET length = max(length, ?) WHERE path = ?", whole_length(path), name)
        self._index_afresh(folder)
        return self.end("Killed")

    def _launch_exists(self) -> bool:
        return self.launch_folder(self.launch).exists()

    def _index_afresh(self, folder: Path) -> None:
        from scrapy_archival.formats.indexing import index_entries
        from scrapy_archival.formats.reading_streams import ArchiveFile

        rows = self.db.execute("SELECT path FROM files WHERE length ORDER BY path").fetchall()
        names = [name for (name,) in rows if ".warc" in name] or [name for (name,) in rows]
        disk.make_folder((folder / UNSORTED_INDEX).parent)
        with (folder / UNSORTED_INDEX).open("wb") as index:
            for name in names:
                path = next(filter(Path.exists, (folder / name, disk.while_open(folder / name))), None)
                if path:
                    index.writelines(entry.cdxj() for entry in index_entries(ArchiveFile.at(path), lambda _: None))
            self.db.execute("REPLACE INTO logs VALUES (?, ?, ?)", self.launch.number, UNSORTED_INDEX, index.tell())

    def _forget(self) -> None:
        with _one_at_a_time(self._shared):
            self.close()
            shutil.rmtree(self.folder)


@contextmanager
def _one_at_a_time(shared: Path) -> Iterator[None]:
    """So that no run takes another, which is just beginning or ending, for dead."""
    try:
        disk.make_folder(shared / RECORDINGS)
        lock = (shared / RECORDINGS / "lock").open("ab")
    except OSError as error:
        raise unwritable(shared, error) from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
