"""The extension that has a job's closed files uploaded, by a process of its own."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from scrapy_archival.engine.archiver import Checked, archiver_of
from scrapy_archival.engine.upload_destination import Destination
from scrapy_archival.formats.fields import one_line
from scrapy_archival.signals import file_closed, launch_closed

logger = logging.getLogger(__name__)

FILES = "archive/upload/files"
BYTES = "archive/upload/bytes"
FAILURES = "archive/upload/failures"

_LONGEST_SILENCE = 60.0  # Scrapy's default for UPLOAD_TIMEOUT lets FTP wait for ever.
_WATCH_INTERVAL = 0.1
_STOP_GRACE = 1.5


class Uploader(Checked):
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._outbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._work: asyncio.Task[bool] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        uploader = cls(crawler)
        crawler.signals.connect(uploader._open, signals.spider_opened)
        crawler.signals.connect(uploader._file_closed, file_closed)
        crawler.signals.connect(uploader._launch_closed, launch_closed)
        crawler.signals.connect(uploader._stop, signals.engine_stopped)
        return uploader

    def check(self, job: Path) -> None:
        self._destination = Destination.read(self._crawler.settings)
        self._destination.check(self._crawler.settings, job)

    def _open(self) -> None:
        settings, archiver = self._crawler.settings, archiver_of(self._crawler)
        if not archiver.is_open:
            return
        plain = _plain_settings(settings) | {
            self._destination.setting: self._destination.uri,
            "UPLOAD_TIMEOUT": settings["UPLOAD_TIMEOUT"] or _LONGEST_SILENCE,
        }
        self._outbox.put_nowait(
            {"job": str(archiver.folder), "settings": plain, "delete": archiver.config.upload_delete}
        )
        self._work = asyncio.create_task(self._run_worker())
        logger.info("Closed files will be uploaded to %s", self._destination)

    def _file_closed(self, path: Path) -> None:
        if self._work:  # Earlier ones are found when the worker starts.
            self._outbox.put_nowait({"launch": str(path.parents[1])})

    async def _launch_closed(self, folder: Path) -> None:
        if not (work := self._work):
            return
        self._outbox.put_nowait({"ended": str(folder)})
        while self._crawler.crawling and not work.done():  # No signal tells of Ctrl-C.
            await asyncio.wait([work], timeout=_WATCH_INTERVAL)
        await asyncio.wait([work], timeout=_STOP_GRACE)
        if not work.done():
            logger.warning("Stopped before all was uploaded. The next run of this job uploads the rest.")
        elif work.result():
            logger.info("All files are uploaded to %s", self._destination)
        else:
            logger.error(
                "Not all files could be uploaded to %s. They are safe in %s; the next run of this job uploads them.",
                self._destination,
                folder.parent,
            )
            self._crawler.stats.set_value("finish_reason_error", True)
        await self._stop()

    async def _stop(self) -> None:
        if self._work and self._work.cancel():
            await asyncio.wait([self._work])

    async def _run_worker(self) -> bool:
        """Whether everything was uploaded."""
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(  # noqa: ASYNC220  asyncio's would fight Twisted for SIGCHLD.
                [sys.executable, "-P", "-m", "scrapy_archival.engine.upload_worker"],
                stdin=theirs.fileno(),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # A project's storage may be in an egg.
                start_new_session=True,  # Ctrl-C is for the crawler, which allows it a last moment.
            )
        try:
            reader, writer = await asyncio.open_connection(sock=ours)
            sending = asyncio.create_task(self._send_messages(writer))
            try:
                return await self._follow(reader)
            finally:
                sending.cancel()
                writer.close()
        finally:
            process.kill()
            process.wait()

    async def _send_messages(self, writer: asyncio.StreamWriter) -> None:
        while True:
            writer.write(json.dumps(await self._outbox.get()).encode() + b"\n")

    async def _follow(self, reader: asyncio.StreamReader) -> bool:
        stats = self._crawler.stats
        with suppress(OSError):
            async for line in reader:
                match json.loads(line):
                    case {"stored": path, "size": size}:
                        stats.inc_value(FILES)
                        stats.inc_value(BYTES, size)
                        logger.debug("Uploaded %s", one_line(path))
                    case {"failed": path, "why": why}:
                        stats.inc_value(FAILURES)
                        logger.warning("%s", one_line(f"Could not upload {path} yet: {why}"))
                    case {"done": True}:
                        return True
        return False


def _plain_settings(settings: BaseSettings) -> dict[str, Any]:
    """Those that were changed and can be sent as JSON, since a project's own storage may read any."""
    plain = {}
    for name, value in settings.copy_to_dict().items():
        if settings.getpriority(name):
            with suppress(TypeError, ValueError):
                plain[name] = json.loads(json.dumps(value, default=_import_path))
    return plain


def _import_path(value: object) -> str:
    if not isinstance(value, type):
        raise TypeError("not a class")
    return f"{value.__module__}.{value.__qualname__}"
