"""A worker, as its parent knows it."""

from __future__ import annotations

import asyncio
import pickle
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from scrapy_archival.engine.workers.messages import LENGTH, Report, Standing, Stop, framed
from scrapy_archival.engine.workers.spawning import Spawned


class WorkerHandle:
    def __init__(self, number: int, spawned: Spawned) -> None:
        self.number = number
        self.owner = 0  #: Until it is briefed
        self.standing = Standing()
        self.unconfirmed: Report | None = None
        self.confirmed = 0
        self.is_dismissed = False
        self.has_closed_files = asyncio.Event()
        self._process, self._socket = spawned
        self._writer: asyncio.StreamWriter | None = None

    async def messages(self) -> AsyncIterator[Any]:
        """All that it says, until it exits."""
        reader, self._writer = await asyncio.open_connection(sock=self._socket)
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                yield pickle.loads(await reader.readexactly(length))

    def tell(self, message: object) -> None:
        """What comes before the briefing is not for this worker."""
        if self.owner and self._writer and not self._writer.is_closing():
            self._writer.write(framed(message))

    def dismiss(self) -> None:
        if not self.is_dismissed:
            self.is_dismissed = True
            self.tell(Stop())
            if not self.owner:
                self.kill()

    def kill(self) -> None:
        self._process.kill()

    async def exit_status(self) -> int:
        return await asyncio.to_thread(self._process.wait)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        (self._writer or self._socket).close()
