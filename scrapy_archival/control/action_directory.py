"""Heritrix's action directory: files of URLs that are dropped into ``action/`` while a crawl runs."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import shutil
import stat
import time
from contextlib import suppress
from pathlib import Path

from scrapy_archival.control.desk import Desk
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats import journal
from scrapy_archival.formats.stamps import digits17
from scrapy_archival.job.crawl import Crawl
from scrapy_archival.scope.seeds import read_seeds

logger = logging.getLogger(__name__)

ACTION_FILE = re.compile(r"[^.].*?(?P<scoped>\.s)?\.(?P<kind>seeds|schedule|force|include|recover)(?:\.gz)?")
_UNFINISHED = (".part", ".tmp", "~")
_QUIET_SECONDS = 0.5  # A file that has not changed for this long is taken to be whole.


class ActionDirectory:
    def __init__(self, crawl: Crawl, desk: Desk) -> None:
        ledger = crawl.recorder.ledger
        self._crawl = crawl
        self._desk = desk
        self._folder = ledger.job.folder / "action"
        self._done = ledger.folder / "actions-done"
        self._left: set[Path] = set()

    async def attend(self) -> None:
        """Deal with the files that are there, in the order of their names."""
        files = {}
        for path in sorted(set(self._folder.glob("[!.]*")) - self._left):
            with suppress(FileNotFoundError):  # It was taken away again.
                if name := self._wanted(path):
                    files[path] = name, _version(path)
        if not files:
            return
        with self._desk.holding_open():
            await asyncio.sleep(_QUIET_SECONDS)
            for path, (name, version) in files.items():
                with suppress(FileNotFoundError):
                    await self._until_ready(path, version)
                    await self._take(path, name["kind"], scoped=bool(name["scoped"]))

    def _wanted(self, path: Path) -> re.Match[str] | None:
        name, facts = ACTION_FILE.fullmatch(path.name), path.lstat()
        if not name:
            if not path.name.endswith(_UNFINISHED):
                self._leave(path, "its name must end in .seeds, .schedule, .force, .include or .recover")
        elif not stat.S_ISREG(facts.st_mode) or facts.st_uid not in (0, os.geteuid()):
            self._leave(path, "it must be a plain file that belongs to the job's owner")
        else:
            return name
        return None

    def _leave(self, path: Path, reason: str) -> None:
        self._left.add(path)
        logger.warning("The action file %r is left alone: %s.", path.name, reason)

    async def _until_ready(self, path: Path, before: tuple[int, int]) -> None:
        while (version := _version(path)) != before or not self._crawl.started:
            before = version
            await asyncio.sleep(_QUIET_SECONDS)

    async def _take(self, path: Path, kind: str, *, scoped: bool) -> None:
        """The file is moved only after the commit, so after a crash it is read again."""
        intake, fault = self._crawl.intake, ""
        try:
            if kind == "seeds":
                await self._desk.add_seeds(read_seeds(str(path)))
            elif next(journal.read_journal(path), None) is None:
                raise ArchiveError("It holds no URL. Give one on each line, starting with http:// or https://")
            elif kind == "include":
                await intake.mark_seen(path)
            elif kind == "recover":
                await intake.mark_seen(path, (journal.SUCCEEDED, journal.INCLUDED))
                await intake.schedule(path, (journal.QUEUED, ""), scoped=scoped)
            else:
                await intake.schedule(path, force=kind == "force", scoped=scoped)
        except ArchiveError as error:
            fault = str(error)
        self._desk.note(f"action file {path.name}{fault and f' failed: {fault}'}")
        await self._crawl.recorder.commit()
        if not self._crawl.recorder.failure:
            self._put_away(path, fault)

    def _put_away(self, path: Path, fault: str) -> None:
        target = self._done / f"{digits17(time.time())}.{path.name}"
        try:
            self._done.mkdir(exist_ok=True)
            shutil.move(path, target)
            if fault:
                target.with_name(f"{target.name}.exception").write_text(f"{fault}\n", errors="replace")
        except OSError as error:
            self._leave(path, f"it has been read, but cannot be moved ({error.strerror})")


def _version(path: Path) -> tuple[int, int]:
    facts = path.stat()
    return facts.st_size, facts.st_mtime_ns
