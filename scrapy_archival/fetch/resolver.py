"""The system's resolver, kept off the event loop."""

from __future__ import annotations

import asyncio
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import NamedTuple, TypeVar

from scrapy_archival import urls
from scrapy_archival.fetch.faults import Fault, FetchError, reason
from scrapy_archival.recent import Recent

_Result = TypeVar("_Result")
_LIFETIME = 600.0
_MAX_THREADS = 512


def on_daemon_thread(function: Callable[[], _Result]) -> asyncio.Future[_Result]:
    """Unlike an executor's thread, this one is not waited for at exit: a lookup cannot be interrupted."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[_Result] = loop.create_future()

    def settle(setter: Callable[..., None], outcome: object) -> None:
        if not future.done():
            setter(outcome)

    def run() -> None:
        setter: Callable[..., None]
        outcome: object
        try:
            setter, outcome = future.set_result, function()
        except Exception as error:
            setter, outcome = future.set_exception, error
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(settle, setter, outcome)

    threading.Thread(target=run, name="dns", daemon=True).start()
    return future


class _Answer(NamedTuple):
    addresses: list[str]
    expires: float
    failure: str = ""


def _look_up(host: str) -> _Answer:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, ValueError) as error:  # ValueError: an empty or overlong label
        return _Answer([], monotonic() + _LIFETIME, reason(error))
    return _Answer(list(dict.fromkeys(str(entry[4][0]) for entry in found)), monotonic() + _LIFETIME)


class Resolver:
    """Each lookup has a thread to itself, so that dead names hold up nobody."""

    def __init__(self, cache_size: int = 10_000, timeout: float = 60.0) -> None:
        self._cache: Recent[str, _Answer] = Recent(cache_size)
        self._timeout = timeout
        self._running: dict[str, asyncio.Task[_Answer]] = {}
        self._threads = asyncio.Semaphore(_MAX_THREADS)

    async def resolve(self, host: str, *, afresh: bool = False) -> list[str]:
        """The addresses of *host*, the one that last worked first."""
        if urls.is_address(host):
            return [host]
        known = None if afresh else self._cache.get(host)
        if known and known.addresses and known.expires > monotonic():
            return known.addresses
        answer = await self._ask(host, self._timeout)
        if answer.addresses:
            return answer.addresses
        if known and known.addresses:  # A lapse in DNS need not cost a site that is still up.
            self._cache[host] = known
            return known.addresses
        raise FetchError(Fault.DNS, f"cannot resolve {host}: {answer.failure}")

    async def resolve_if_known(self, host: str, patience: float) -> list[str]:
        """For a name that perhaps only a proxy can resolve: failure is an empty list, and is cached."""
        if urls.is_address(host):
            return [host]
        known = self._cache.get(host)
        return (known if known and known.expires > monotonic() else await self._ask(host, patience)).addresses

    def prefer(self, host: str, address: str) -> None:
        if (known := self._cache.get(host)) and address in known.addresses:
            self._cache[host] = known._replace(addresses=list(dict.fromkeys([address, *known.addresses])))

    async def close(self) -> None:
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _ask(self, host: str, patience: float) -> _Answer:
        if host not in self._running:
            self._running[host] = asyncio.create_task(self._run(host))
        task = self._running[host]
        await asyncio.wait([task], timeout=patience or None)
        return task.result() if task.done() else _Answer([], 0.0, f"no answer in {patience:g} s")

    async def _run(self, host: str) -> _Answer:
        try:
            async with self._threads:
                answer = await on_daemon_thread(lambda: _look_up(host))
        finally:
            del self._running[host]
        self._cache[host] = answer
        return answer
