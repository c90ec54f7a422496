"""A job's life as Heritrix tells it: built, launched, finished, torn down. All of it is kept on disk."""

from __future__ import annotations

import fcntl
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from scrapy_archival.console.folder import JOB_LOG, SEEDS, JobFolder
from scrapy_archival.console.plan import Plan
from scrapy_archival.control.pulse import PAUSED, PAUSING, PREPARING, RUNNING, STOPPING, pulse_file
from scrapy_archival.control.remote import FINISHED, Remote
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.job.checkpoints import find_checkpoint
from scrapy_archival.job.directory import Job, is_locked
from scrapy_archival.job.intake import first_seeds

UNBUILT, NASCENT = "", "NASCENT"
#: What the console last did to the job, or that its crawl ended well.
BUILT, LAUNCHED, ENDED, TORN_DOWN = "built", "launched", "ended", "torn down"

_ACTIONS = {
    UNBUILT: ["build", "launch"],
    NASCENT: ["launch", "teardown"],
    PREPARING: ["terminate", "teardown"],
    PAUSED: ["unpause", "checkpoint", "terminate", "teardown"],
    PAUSING: ["unpause", "checkpoint", "terminate", "teardown"],
    RUNNING: ["pause", "checkpoint", "terminate", "teardown"],
    STOPPING: ["teardown"],
    FINISHED: ["teardown"],
}
# By the words that a launch's status has in it.
_EXITS = {
    "Finished": "FINISHED",
    "ARCHIVE_MAX_TIME": "FINISHED_TIME_LIMIT",
    "ARCHIVE_MAX_BYTES": "FINISHED_DATA_LIMIT",
    "ARCHIVE_MAX_DOCUMENTS": "FINISHED_DOCUMENT_LIMIT",
    "error": "FINISHED_ABNORMAL",
    "Stopped": "ABORTED",
}
_START_PATIENCE = 15.0
_POLL_INTERVAL = 0.05
_launching = threading.Lock()


def set_stage(folder: JobFolder, stage: str) -> None:
    (folder.path / "state").mkdir(exist_ok=True)
    with replacing(_stage_file(folder)) as file:
        file.write(stage.encode())


def seeds_file(folder: JobFolder, plan: Plan) -> Path:
    """The one file with all of the job's seeds."""
    if not plan.seed_lines:
        if not folder.file(SEEDS).is_file():
            raise ArchiveError(f"The job has no {SEEDS}. Add one, or start the job with the command that made it.")
        return folder.file(SEEDS)
    path = folder.path / "state" / SEEDS
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        file.write("\n".join([*plan.seed_lines, folder.read_text(SEEDS)]).encode(errors="replace"))
    return path


class ConsoleJob:
    """A job as it is at the moment that this is made, or refreshed."""

    def __init__(self, folder: JobFolder) -> None:
        self.folder = folder
        self.name = folder.name
        self.job = Job(folder.path)
        self.remote: Remote | None = None  #: Once there is a launch
        self.state = UNBUILT
        self.fault = ""  #: Why the job's state cannot be read
        self._stage = ""
        self.refresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.job.close()

    def refresh(self) -> None:
        is_alive = False
        try:
            is_alive = is_locked(self._runner_lock) or self.job.is_running
            with suppress(FileNotFoundError):
                self._stage = _stage_file(self.folder).read_text()
            if self.job.launch_folders():
                self.job.close()
                self.job = Job.existing(self.folder.path)
                self.remote = Remote(self.job)
        except (ArchiveError, OSError, sqlite3.Error) as error:  # One job's fault must not hide the others.
            self.fault = "" if is_alive else str(error)
        if self.remote and self.remote.is_running:
            self.state = self.remote.state
        elif is_alive:
            self.state = STOPPING if self._has_reported() else PREPARING
        elif self._stage in (LAUNCHED, ENDED) or (self.remote and not self._stage):
            self.state = FINISHED
        else:
            self.state = NASCENT if self._stage == BUILT else UNBUILT

    @property
    def is_active(self) -> bool:
        return self.state not in (UNBUILT, NASCENT, FINISHED)

    @property
    def has_failed(self) -> bool:
        """Whether the last crawl that the console started was killed, or gave an error."""
        return self._stage == LAUNCHED and not self.is_active

    @property
    def is_launchable(self) -> bool:
        return not self.is_active and self.folder.has_plan and not self.folder.is_profile

    @property
    def available_actions(self) -> list[str]:
        is_possible = {"launch": self.is_launchable, "checkpoint": not (self.remote and self.job.is_node)}
        return [action for action in _ACTIONS[self.state] if is_possible.get(action, True)]

    @property
    def exit_status(self) -> str | None:
        if self.state != FINISHED:
            return None
        ending = self.remote.ending if self.remote and not self.has_failed else ""
        return next((status for words, status in _EXITS.items() if words in ending), "FINISHED_ABNORMAL")

    def steered(self) -> Remote:
        if not self.remote or not self.is_active:
            raise ArchiveError("The job is not running. Launch it first.")
        return self.remote

    def build(self) -> None:
        """Check the settings and the seeds."""
        if self.is_active:
            raise ArchiveError("The job is already running.")
        plan = self.folder.plan()
        first_seeds(str(seeds_file(self.folder, plan)))
        for warning in plan.warnings:
            self.folder.log(warning, "WARNING")
        set_stage(self.folder, BUILT)

    def launch(self, checkpoint: str = "", *, afresh: bool = False) -> None:
        """The crawl has a session of its own, and so outlives the console. This waits until it can be steered."""
        with _launching:
            self.refresh()
            if self.folder.is_profile:
                raise ArchiveError("A profile cannot be launched. Copy it to a job.")
            settings = ["ARCHIVE_NEW_LAUNCH=1"] if afresh or checkpoint else []
            settings += [f"ARCHIVE_CHECKPOINT={find_checkpoint(self.job, checkpoint)}"] if checkpoint else []
            self.build()
            self._spawn(settings)
        self._wait_while(PREPARING, seconds=_START_PATIENCE)

    def terminate(self) -> None:
        self._wait_while(PREPARING, seconds=0 if self.job.is_running else _START_PATIENCE)
        if self.state != STOPPING:
            self.steered().terminate()
        self._wait_while(STOPPING)

    def teardown(self) -> None:
        if self.is_active:
            self.terminate()
        set_stage(self.folder, TORN_DOWN)

    def delete(self) -> None:
        if self.state != UNBUILT:
            raise ArchiveError("Only an unbuilt job can be deleted. Tear it down first.")
        self.job.close()
        shutil.rmtree(self.folder.path)

    @property
    def _runner_lock(self) -> Path:
        """Held for the whole life of a process that the console started, which is longer than the job's own lock."""
        return self.folder.path / "state/runner.lock"

    def _spawn(self, settings: list[str]) -> None:
        command = [sys.executable, "-P", "-m", "scrapy_archival.console.runner", str(self.folder.path), *settings]
        self.folder.log("Launching.")
        with self._runner_lock.open("ab") as lock, self.folder.file(JOB_LOG).open("ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            set_stage(self.folder, LAUNCHED)
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        threading.Thread(target=process.wait, daemon=True).start()

    def _has_reported(self) -> bool:
        try:
            return self._stage != LAUNCHED or (
                pulse_file(self.job).stat().st_mtime > _stage_file(self.folder).stat().st_mtime
            )
        except FileNotFoundError:
            return False

    def _wait_while(self, state: str, seconds: float = float("inf")) -> None:
        deadline = time.monotonic() + seconds
        self.refresh()
        while self.state == state and time.monotonic() < deadline:
            time.sleep(_POLL_INTERVAL)
            self.refresh()


def _stage_file(folder: JobFolder) -> Path:
    return folder.path / "state/stage"
