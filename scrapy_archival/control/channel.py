"""Requests to a running crawl, as files in a folder that only the job's owner can enter.

The client holds a lock on its request for as long as it waits, so one that was given up is never carried out. The
answer is a second line in the same file, which by then has no name and so cannot be left behind.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from scrapy_archival.errors import ArchiveError
from scrapy_archival.job.directory import Job, is_locked, try_lock

Message = dict[str, Any]

_SUFFIX = ".request"
_POLL_INTERVAL = 0.02
_PATIENCE = 120.0  # Until a request is taken. A large job may be that long in recovery.


def control_folder(job: Job) -> Path:
    return job.folder / "state/control"


def ask(job: Job, action: str, **values: object) -> Message:
    """Have the running crawl do something. A change is committed by the time that this returns."""
    not_running = ArchiveError(f"The job in {job.folder} is not running. Start or resume it first.")
    if not job.is_running:
        raise not_running
    path = _made_folder(job) / f"{time.time_ns()}-{os.urandom(4).hex()}{_SUFFIX}"
    draft, deadline = path.with_suffix(".part"), time.monotonic() + _PATIENCE
    try:
        with draft.open("x+b", buffering=0) as file:
            try_lock(file)
            _give_to_owner(file.fileno(), job)
            file.write(_line({"action": action, **values}))
            draft.rename(path)
            answer = b""
            while not answer.endswith(b"\n"):
                time.sleep(_POLL_INTERVAL)
                was_running = job.is_running
                answer += file.read()
                if not was_running and not answer.endswith(b"\n"):
                    raise not_running
                if time.monotonic() > deadline and path.exists():
                    raise ArchiveError(f"The job in {job.folder} is locked, but no crawl answers. Try again later.")
    finally:
        draft.unlink(missing_ok=True)
        path.unlink(missing_ok=True)
    message: Message = json.loads(answer)
    if "error" in message:
        raise ArchiveError(message["error"])
    return message


class Request:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.text = file.readline()

    def answer(self, message: Message) -> None:
        with suppress(OSError), self._file:  # A full disk must not stop the crawl here.
            self._file.write(_line(message))


class Inbox:
    """The crawl's end of the channel."""

    def __init__(self, job: Job) -> None:
        self._folder = _made_folder(job)
        self._folder.chmod(0o700)

    def requests(self) -> Iterator[Request]:
        """Oldest first."""
        for path in sorted(path for path in self._folder.iterdir() if path.suffix == _SUFFIX):
            with suppress(FileNotFoundError):  # The client has just given up.
                request = Request(path.open("r+b")) if is_locked(path) else None
                path.unlink()
                if request:
                    yield request


def _made_folder(job: Job) -> Path:
    folder = control_folder(job)
    with suppress(FileExistsError, PermissionError):
        folder.mkdir(mode=0o700)
        _give_to_owner(folder, job)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise ArchiveError(f"The job in {job.folder} is another user's. Only its owner can control it.")
    return folder


def _give_to_owner(made: int | Path, job: Job) -> None:
    """The crawl has to write to what root makes here."""
    if not os.geteuid() and (owner := (job.folder / "state/lock").stat().st_uid):
        os.chown(made, owner, -1, follow_symlinks=isinstance(made, int))


def _line(message: Message) -> bytes:
    return f"{json.dumps(message)}\n".encode()
