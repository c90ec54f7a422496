"""The process that uploads. Threads inside a storage library cannot be stopped, and a process can.

Its standard input is a socket to the crawler, on which both sides send a JSON object a line.
"""

from __future__ import annotations

import asyncio
import inspect
import json
import os
import queue
import shutil
import socket
import threading
import time
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import IO, Any
from urllib.parse import urlsplit

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import BlockingFeedStorage, S3FeedStorage
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import build_from_crawler, load_object

from scrapy_archival.engine.upload_destination import Destination
from scrapy_archival.engine.upload_queue import (
    Receipts,
    closed_archives,
    is_being_written,
    is_needed_by_recovery,
    other_files,
)
from scrapy_archival.formats.holdings import launches
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.job import disk

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 300.0
_PAUSES_AT_THE_END = (1, 2, 4)
_FAILURES_IN_A_ROW = 3  # More than one, so that a file which is refused does not hold up the others.


class StorageDownError(Exception):
    pass


class Worker:
    def __init__(self, job: Path, settings: dict[str, Any], delete: bool, channel: socket.socket) -> None:
        self._job = job
        self._delete = delete
        self._channel = channel
        self._crawler = Crawler(Spider, settings | {"TWISTED_REACTOR_ENABLED": False})
        self._spider = self._crawler.spider = Spider.from_crawler(self._crawler, "upload")
        self._destination = Destination.read(self._crawler.settings)
        self._storage: Any = None
        self._failures = self._failures_in_a_row = 0

    def run(self, messages: queue.SimpleQueue[dict[str, str]]) -> None:
        due, pause, ended = launches(self._job), _FIRST_PAUSE, ""
        while not ended:
            if self._send(due, whole=[]):
                due, pause = [], _FIRST_PAUSE
            try:
                message = messages.get(timeout=pause if due else None)
            except queue.Empty:
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            while not (ended := message.get("ended", "")):
                due = list(dict.fromkeys([*due, Path(message["launch"])]))
                if messages.empty():
                    break
                message = messages.get()
        self._finish(Path(ended))

    def _finish(self, own: Path) -> None:
        others = [launch for launch in launches(self._job) if launch.name != own.name]
        whole = [own, *(launch for launch in others if not is_being_written(launch))]
        for pause in 0, *_PAUSES_AT_THE_END:
            time.sleep(pause)
            if self._send([own, *others], whole):
                self._tell(done=True)
                return

    def _send(self, due: list[Path], whole: list[Path]) -> bool:
        """Upload the archives of the launches in *due*, and the rest of those in *whole*. True if nothing failed."""
        self._failures = self._failures_in_a_row = 0
        try:
            for launch in due:
                with Receipts.locked(launch, self._destination.label) as receipts:
                    self._send_files(closed_archives(launch), launch, receipts, delete=self._delete)
                    if launch in whole:
                        self._send_files(other_files(launch), launch, receipts, delete=False)
        except StorageDownError:
            pass
        except OSError as error:
            self._fail(self._job, error)
        return not self._failures

    def _send_files(self, paths: Iterable[Path], launch: Path, receipts: Receipts, *, delete: bool) -> None:
        for path in paths:
            try:
                if (description := receipts.describe(path)) not in receipts:
                    size = path.stat().st_size
                    self._store(path, PurePath(self._job.name, launch.name, path.relative_to(launch)))
                    receipts.add(description)
                    self._failures_in_a_row = 0
                    self._tell(stored=str(path), size=size)
                if delete and not is_needed_by_recovery(self._job, path):
                    path.unlink()
            except Exception as error:
                if path.exists():  # Closed files may be moved away.
                    self._fail(path, error)
                if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
                    raise StorageDownError from None

    def _store(self, path: Path, name: PurePath) -> None:
        with path.open("rb") as source:
            if folder := self._destination.folder:
                # Scrapy's file storage neither syncs nor hides a half-written file.
                disk.make_folder((folder / name).parent)
                with replacing(folder / name) as target:
                    shutil.copyfileobj(source, target)
                disk.sync_path((folder / name).parent)
            else:
                asyncio.run(self._feed(source, self._destination.uri_of(name)))

    async def _feed(self, source: IO[bytes], uri: str) -> None:
        storage, file = self._storage_for(uri), source
        if type(storage).open is not BlockingFeedStorage.open:  # That only gives a temporary file to copy into.
            opened = storage.open(self._spider)
            file = await opened if inspect.isawaitable(opened) else opened
            shutil.copyfileobj(source, file)
        await ensure_awaitable(storage.store(file))

    def _storage_for(self, uri: str) -> Any:
        if type(self._storage) is S3FeedStorage:  # A new client and connection would cost more than a small file does.
            self._storage.keyname = urlsplit(uri).path[1:]
        else:
            kind = load_object(self._crawler.settings.getwithbase("FEED_STORAGES")[self._destination.scheme])
            self._storage = build_from_crawler(kind, self._crawler, uri, feed_options={"mode": "overwrite"})
        return self._storage

    def _fail(self, path: Path, error: Exception) -> None:
        self._storage = None  # Its keys may have expired.
        self._failures += 1
        self._failures_in_a_row += 1
        self._tell(failed=str(path), why=self._destination.without_secrets(f"{type(error).__name__}: {error}")[:500])

    def _tell(self, **event: object) -> None:
        self._channel.sendall(json.dumps(event).encode() + b"\n")


def main() -> None:
    channel = socket.socket(fileno=0)
    lines = channel.makefile("rb")
    start = json.loads(lines.readline())
    messages: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            for line in lines:
                messages.put(json.loads(line))
        finally:
            os._exit(1)  # The crawler has died.

    threading.Thread(target=listen, daemon=True).start()
    Worker(Path(start["job"]), start["settings"], start["delete"], channel).run(messages)


if __name__ == "__main__":
    main()
