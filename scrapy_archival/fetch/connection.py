"""Connections, and the pool of those that are idle."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple, Protocol, cast

from scrapy_archival.fetch.faults import Fault, FetchError, reason
from scrapy_archival.fetch.order import Route

_MAX_UNREAD = 256 * 1024


class Peer(NamedTuple):
    """What is known of the other end."""

    address: str = ""  #: Of the socket, so perhaps a proxy's
    tls_version: str = ""
    cipher: str = ""
    certificate: bytes | None = None  #: DER
    notes: tuple[str, ...] = ()  #: Annotations for each capture


class Receiver(Protocol):
    def data_received(self, data: bytes) -> None: ...

    def connection_lost(self, error: Exception | None) -> None: ...


def lost(error: Exception | None) -> FetchError:
    message = f"the connection broke: {reason(error)}" if error else "the server closed the connection early"
    return FetchError(Fault.LOST, message)


class Connection(asyncio.Protocol):
    """Hands what arrives straight to a receiver; while it has none, keeps it for :meth:`read`."""

    transport: asyncio.Transport
    _socket: asyncio.Transport  # Beneath any TLS

    def __init__(self, route: Route) -> None:
        self.route = route
        self.peer = Peer()
        self.closed = False
        self.receiver: Receiver | None = None
        self._unread = bytearray()
        self._paused = False
        self._error: Exception | None = None
        self._changed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = self._socket = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self.receiver:
            self.receiver.data_received(data)
        elif not self.closed:
            self._unread += data
            self._changed.set()
            if len(self._unread) > _MAX_UNREAD and not self._paused:
                self._paused = True
                self.transport.pause_reading()

    def eof_received(self) -> None:
        # Not left to connection_lost, which waits until the peer has read all that we wrote.
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.closed:
            self.closed, self._error = True, exc
            self._changed.set()
            if self.receiver:
                self.receiver.connection_lost(exc)

    def attach(self, receiver: Receiver) -> None:
        """Give *receiver* all that has happened since the last read, and all that will."""
        self.receiver = receiver
        was_closed = self.closed
        if self._unread:
            receiver.data_received(self._take(len(self._unread)))
        if was_closed and self.receiver:
            receiver.connection_lost(self._error)

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    @property
    def is_quiet(self) -> bool:
        return not (self._unread or self.closed)

    async def read(self, limit: int = _MAX_UNREAD) -> bytes:
        """Some bytes, or none once the peer has closed."""
        await self._readable()
        return self._take(limit)

    async def read_exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := await self.read(size - len(data))):
                raise lost(None)
            data += more
        return data

    async def read_line(self) -> bytes:
        """A line with its end; a very long one comes in parts, without."""
        line = bytearray()
        while not line.endswith(b"\n") and len(line) < _MAX_UNREAD:
            await self._readable()
            if not self._unread:
                raise lost(None)
            line += self._take(self._unread.find(b"\n") + 1 or len(self._unread))
        return bytes(line)

    def rest(self, seconds: float) -> None:
        """Read nothing for a while."""
        if not self._paused:
            self._paused = True
            self.transport.pause_reading()
            asyncio.get_running_loop().call_later(seconds, self._resume)

    def close(self) -> None:
        """Free the socket now. A polite TLS shutdown would let the peer hold it for half a minute."""
        self.closed, self.receiver = True, None
        self._socket.abort()  # In early Python 3.11, a TLS transport that was closed twice fails to abort.

    async def _readable(self) -> None:
        while self.is_quiet:
            self._changed.clear()
            await self._changed.wait()
        if not self._unread and self._error:
            raise lost(self._error)

    def _take(self, size: int) -> bytes:
        data = bytes(self._unread[:size])
        del self._unread[:size]
        if not self._unread:
            self._resume()
        return data

    def _resume(self) -> None:
        if self._paused and not self.closed:
            self._paused = False
            self.transport.resume_reading()


class _Idle:
    """The receiver of a connection in the pool, on which anything that happens is its end."""

    __slots__ = ("connection", "drop", "since")

    def __init__(self, connection: Connection, drop: Callable[[_Idle], None]) -> None:
        self.connection = connection
        self.drop = drop
        self.since = monotonic()

    def data_received(self, data: bytes) -> None:
        self.drop(self)

    def connection_lost(self, error: Exception | None) -> None:
        self.drop(self)


class Pool:
    """Idle connections. With those in use they stay within *limit*, by closing the longest idle."""

    def __init__(self, limit: int, keep_alive: float) -> None:
        self._limit = limit
        self.keep_alive = keep_alive
        self._by_route: dict[Route, list[_Idle]] = {}
        self._by_age: OrderedDict[_Idle, None] = OrderedDict()

    def take(self, route: Route) -> Connection | None:
        if idlers := self._by_route.get(route):
            idle = idlers[-1]
            if monotonic() - idle.since < self.keep_alive:
                self._remove(idle)
                idle.connection.receiver = None
                return idle.connection
        return None

    def put(self, connection: Connection) -> None:
        connection.receiver = idle = _Idle(connection, self._drop)
        self._by_route.setdefault(connection.route, []).append(idle)
        self._by_age[idle] = None

    def trim(self, in_use: int) -> None:
        expired = monotonic() - self.keep_alive
        while self._by_age:
            oldest = next(iter(self._by_age))
            if oldest.since > expired and not 0 < self._limit < len(self._by_age) + in_use:
                break
            self._drop(oldest)

    def close(self) -> None:
        self.keep_alive = 0
        for idle in list(self._by_age):
            self._drop(idle)

    def _drop(self, idle: _Idle) -> None:
        self._remove(idle)
        idle.connection.close()

    def _remove(self, idle: _Idle) -> None:
        del self._by_age[idle]
        route = idle.connection.route
        idlers = self._by_route[route]
        idlers.remove(idle)
        if not idlers:
            del self._by_route[route]
