"""The time limits of one fetch."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic

from scrapy_archival.fetch.faults import Fault, FetchError

_FOREVER = 1e8


class Clock:
    __slots__ = ("end", "heard", "max_silence", "start")

    def __init__(self, max_silence: float, max_time: float) -> None:
        self.start = self.heard = monotonic()
        self.max_silence = max_silence if max_silence > 0 else _FOREVER
        self.end = self.start + (max_time if max_time > 0 else _FOREVER)

    def remaining(self) -> float:
        return min(self.heard + self.max_silence, self.end) - monotonic()

    def overdue(self, awaited: str, fault: Fault = Fault.SILENCE) -> FetchError:
        """The error for when no time remains."""
        if self.end <= self.heard + self.max_silence:
            return FetchError(Fault.TIME_LIMIT, f"not done after {self.end - self.start:g} s")
        return FetchError(fault, f"no {awaited} for {self.max_silence:g} s")

    @asynccontextmanager
    async def waiting_for(self, awaited: str, fault: Fault = Fault.SILENCE) -> AsyncIterator[None]:
        """Bound one step of a conversation."""
        if self.end <= monotonic():  # A peer that always has data ready never lets a timer fire.
            raise self.overdue(awaited, fault)
        try:
            async with asyncio.timeout(self.remaining()):
                yield
        except TimeoutError:
            raise self.overdue(awaited, fault) from None
        self.heard = monotonic()
