"""What the commands that read archives share: their arguments, their progress and their complaints."""

from __future__ import annotations

import argparse
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.holdings import launches
from scrapy_archival.formats.reading_streams import ArchiveFile

_TERMINAL_SECONDS = 0.5
_LOG_SECONDS = 10.0
_ERASE_LINE = "\r\x1b[K"


def add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="ARCHIVE", help="a job, a launch, a folder, or a WARC, ARC or WACZ file"
    )


def add_originals(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--originals",
        action="append",
        default=[],
        type=Path,
        metavar="ARCHIVE",
        help="where else the originals of revisits may be; may be repeated",
    )


def current_launches(path: Path) -> list[Path]:
    """A job's latest launch and, if that is a patch or began at a checkpoint, those that it builds on."""
    folders = launches(path)
    if len(folders) < 2:
        return folders
    from scrapy_archival.job.directory import Job

    try:
        with Job.existing(path) as job:
            known = job.launches()
    except ArchiveError:  # The archives are read without the state too.
        return folders[-1:]
    names = {launch.name for launch in known if launch.number >= known[-1].results_from}
    return [folder for folder in folders if folder.name in names] or folders[-1:]


def check_target(target: Path, files: Iterable[ArchiveFile]) -> None:
    if target.exists() and any(target.samefile(file.path) for file in files):
        raise ArchiveError(f"{target} is one of the archives. Give --output another name.")


class Monitor:
    """Tells standard error how far long work has come, and what went wrong on the way."""

    def __init__(self) -> None:
        self.complaints = 0
        self._files: list[ArchiveFile] = []
        self._on_terminal = sys.stderr.isatty()
        self._is_showing = False
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._show_progress, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        self._erase()

    @property
    def status(self) -> int:
        """What the command should exit with."""
        return 1 if self.complaints else 0

    def watch(self, files: Iterable[ArchiveFile], *, prints: bool = False) -> None:
        """Measure progress by *files*. A command that *prints* to the terminal as it reads shows its own."""
        if not (prints and sys.stdout.isatty()):
            self._files = list(files)

    def complain(self, problem: object) -> None:
        self.complaints += 1
        self.say(problem, to_error=True)

    def say(self, text: object, *, to_error: bool = False) -> None:
        with self._lock:
            self._erase()
            print(one_line(str(text)), file=sys.stderr if to_error else sys.stdout)

    def _erase(self) -> None:
        if self._is_showing:
            print(end=_ERASE_LINE, file=sys.stderr, flush=True)
            self._is_showing = False

    def _show_progress(self) -> None:
        while not self._ended.wait(_TERMINAL_SECONDS if self._on_terminal else _LOG_SECONDS):
            if total := sum(file.size for file in self._files):
                done = sum(file.progress for file in self._files)
                with self._lock:
                    self._erase()
                    line = f"{done / total:.0%} of {total / 1e6:,.0f} MB read"
                    print(line, end="" if self._on_terminal else "\n", file=sys.stderr, flush=True)
                    self._is_showing = self._on_terminal
