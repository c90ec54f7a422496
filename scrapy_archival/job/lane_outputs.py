"""The files that one thread appends to or stages."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from scrapy_archival.formats.outputs import Series
from scrapy_archival.formats.stamps import digits17
from scrapy_archival.job import disk

_BUFFER_SIZE = 1 << 20
_HOST = re.sub(r"[^\w.-]", "-", os.uname().nodename)


class Abandoned(BaseException):
    """The crawl is stopping, and will not wait for this record. Like a cancellation, it is not to be caught."""


class OpenFile:
    """An archive file under its ``.open`` name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name
        self.size = 0
        self.marked = 0  # Up to here the file holds whole captures only.
        self.descriptor = os.open(disk.while_open(path), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        self._buffer: list[bytes] = []
        self._written = 0
        self._hash = hashlib.sha256()
        self._marked_hash = self._hash.copy()

    def write(self, data: bytes) -> None:
        self._buffer.append(data)
        self.size += len(data)
        if self.size - self._written > _BUFFER_SIZE:
            self.flush()

    def flush(self) -> None:
        data, self._buffer = b"".join(self._buffer), []
        disk.write_at(self.descriptor, data, self._written)
        self._hash.update(data)
        self._written = self.size

    def mark(self, closed: bool) -> FileMark:
        self.marked, self._marked_hash = self.size, self._hash.copy()
        return FileMark(self.path, self.descriptor, self.size, self._hash.hexdigest() if closed else "")

    def roll_back(self) -> None:
        self._buffer, self._hash = [], self._marked_hash.copy()
        self.size = self._written = self.marked
        os.ftruncate(self.descriptor, self.marked)


class FileMark(NamedTuple):
    path: Path
    descriptor: int  #: The commit that closes the file closes this too
    length: int
    sha256: str  #: Set once the file is complete


class Marks(NamedTuple):
    """What has been written since the last marks were taken."""

    files: list[FileMark]
    staged: list[tuple[str, str]]  #: Name in the staging folder, and path in the launch


class LaneOutputs:
    """An :class:`~scrapy_archival.formats.outputs.Outputs` whose writes can be undone back to the last marks."""

    def __init__(
        self, folder: Path, staging: Path, serials: Iterator[int], announce: Callable[[Path], None], name: str
    ) -> None:
        """*announce* makes a file's name durable before the file exists. *name* is unique among the lanes."""
        self.abandon = threading.Event()
        self._folder = folder
        self._staging = staging
        self._serials = serials
        self._announce = announce
        self._staged_names = (f"{name}-{number}" for number in itertools.count())
        self._current: dict[Series, OpenFile] = {}
        self._complete: list[OpenFile] = []
        self._staged: list[tuple[str, str]] = []

    def file(self, series: Series) -> OpenFile:
        file = self._current.get(series)
        if file and file.size < series.max_size:
            return file
        if file:
            self._complete.append(self._current.pop(series))
        name = f"{series.prefix}-{digits17(time.time())}-{next(self._serials):05}-{os.getpid()}~{_HOST}{series.suffix}"
        path = self._folder / _inside(f"{series.folder}/{name}")
        self._announce(path)
        disk.make_folder(path.parent)
        file = self._current[series] = OpenFile(path)
        disk.sync_path(path.parent)
        if series.header:
            file.write(series.header(name))
        return file

    @contextmanager
    def stage(self, path: str) -> Iterator[IO[bytes]]:
        if not self._staged:
            disk.make_folder(self._staging)
        name = next(self._staged_names)
        self._staged.append((name, _inside(path)))
        with open(f"{self._staging}/{name}", "wb") as file:  # noqa: PTH123  A Path costs more than the write.
            yield file

    def complete_files(self) -> None:
        self._complete += self._current.values()
        self._current.clear()

    def mark(self) -> Marks:
        grown = [file for file in self._current.values() if file.size > file.marked]
        for file in self._complete + grown:
            file.flush()
        files = [file.mark(closed=True) for file in self._complete] + [file.mark(closed=False) for file in grown]
        marks = Marks(files, self._staged)
        self._complete, self._staged = [], []
        return marks

    def roll_back(self) -> None:
        for file in [*self._complete, *self._current.values()]:
            file.roll_back()
            if not file.size:
                os.close(file.descriptor)
                disk.while_open(file.path).unlink()
        self._complete = [file for file in self._complete if file.size]
        self._current = {series: file for series, file in self._current.items() if file.size}
        for name, _ in self._staged:
            (self._staging / name).unlink(missing_ok=True)
        self._staged = []


def _inside(path: str) -> str:
    if path.startswith("/") or "\0" in path or (".." in path and ".." in PurePosixPath(path).parts):
        raise ValueError(f"{path!r} is not a path inside the launch folder")
    return path


def publish(staging: Path, folder: Path, staged: list[tuple[str, str]]) -> None:
    """Give staged files their names. Those that have them already are passed over."""
    for name, path in staged:
        source, target = f"{staging}/{name}", f"{folder}/{path}"
        try:
            os.replace(source, target)  # noqa: PTH105
        except FileNotFoundError:
            if Path(source).exists():
                Path(target).parent.mkdir(parents=True, exist_ok=True)
                Path(source).replace(target)
