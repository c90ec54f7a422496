"""One HTTP request and its response, on one connection."""

from __future__ import annotations

import asyncio
from time import monotonic

from scrapy_archival.fetch.connection import Connection, Pool, lost
from scrapy_archival.fetch.download import Download
from scrapy_archival.fetch.faults import Fault, FetchError
from scrapy_archival.formats.http import MAX_HEAD, HeadReader

_HEAD_SILENCES = 2  # A head must be whole within this many of the longest silence, however it drips.
_GRACE = 1.0
# Chunks cost by their number. A flood of tiny ones is read at a rate that leaves the loop to other hosts.
_CHUNK_FLOOD = 2000
_CHUNKS_PER_SECOND = 100_000


class StaleConnectionError(Exception):
    """A kept connection turned out to be of no use, and the capture is untouched."""


class Exchange:
    """Runs on the connection's callbacks, with one timer, so that a piece of data costs no task switch."""

    __slots__ = ("_connection", "_done", "_download", "_head", "_head_due", "_loop", "_may_be_stale", "_pool", "_timer")

    def __init__(self, download: Download, connection: Connection, pool: Pool, *, may_be_stale: bool) -> None:
        self._download = download
        self._connection = connection
        self._pool = pool
        self._may_be_stale = may_be_stale
        self._head = HeadReader()
        self._loop = loop = asyncio.get_running_loop()
        self._done: asyncio.Future[None] = loop.create_future()
        clock = download.clock
        clock.heard = now = monotonic()
        self._head_due = now + _HEAD_SILENCES * clock.max_silence
        delay = min(clock.max_silence, clock.end - now)
        self._timer = loop.call_later(delay, self._check_time, now + delay)

    async def run(self, request: bytes) -> None:
        connection = self._connection
        try:
            if (may_send := self._download.order.may_send) and not may_send():
                connection.close()
                raise FetchError(Fault.WITHHELD, "the host's lease is in doubt")
            connection.write(request)
            self._download.capture.request = request
            self._download.connected(connection)
            connection.attach(self)
            await self._done
        except StaleConnectionError:
            raise
        except BaseException:
            if not self._download.reader:
                self._head.cut()
                self._keep_head()
            raise
        finally:
            self._timer.cancel()
            if connection.receiver is self:
                connection.close()
            del self._done  # With an exception in it, it would close a cycle that holds the body.

    def data_received(self, data: bytes) -> None:
        download = self._download
        download.clock.heard = monotonic()
        try:
            if not download.reader:
                rest = self._head.feed(data)
                if rest is None:
                    if self._head.overflowed:
                        raise FetchError(Fault.LONG_HEAD, f"the headers run past {MAX_HEAD} bytes")
                    return
                self._begin_body()
                data = rest
            reader = download.reader
            assert reader
            chunks_before = reader.chunks
            used = download.accept(data)
        except Exception as error:
            self._end(error)
            return
        if reader.done:
            if used < len(data):
                download.capture.annotations.append("excessBytes")
            self._end(None, reusable=used == len(data) and self._head.allows_reuse())
        elif reader.chunks - chunks_before > _CHUNK_FLOOD:
            pause = (reader.chunks - chunks_before) / _CHUNKS_PER_SECOND
            download.clock.heard += pause
            self._connection.rest(pause)

    def connection_lost(self, error: Exception | None) -> None:
        reader = self._download.reader
        if reader is None:
            self._end(StaleConnectionError() if self._may_be_stale and not self._head.begun else lost(error))
        elif reader.broken and (error or reader.chunks):
            self._end(FetchError(Fault.PROTOCOL, "the chunk framing is broken"))
        else:
            # After a reset, a body with no framing of its own may lack any amount.
            self._end(None if reader.may_end and (reader.chunked or not error) else lost(error))

    def _begin_body(self) -> None:
        head, order = self._head, self._download.order
        # Either is left over from the connection's past: a farewell, or the tail of an understated body.
        if self._may_be_stale and (head.status == 408 or not head.head):
            raise StaleConnectionError
        self._keep_head()
        self._download.begin_body(head.body_reader(order.method, order.max_size))

    def _keep_head(self) -> None:
        capture, head = self._download.capture, self._head
        capture.interim, capture.head, capture.status, capture.headers = (
            head.interim,
            head.head,
            head.status,
            head.headers,
        )

    def _check_time(self, due: float) -> None:
        clock, now = self._download.clock, monotonic()
        in_head = not self._download.reader
        delay = min(clock.remaining(), self._head_due - now) if in_head else clock.remaining()
        if delay <= 0 and now - due > _GRACE and now < clock.end:
            delay = _GRACE  # This process was held up, so the server's bytes may be waiting unread.
        if delay > 0:
            self._timer = self._loop.call_later(delay, self._check_time, now + delay)
        elif clock.remaining() > 0:
            self._end(FetchError(Fault.SILENCE, f"the headers took over {_HEAD_SILENCES * clock.max_silence:g} s"))
        else:
            self._end(clock.overdue("data"))

    def _end(self, error: Exception | None, *, reusable: bool = False) -> None:
        connection = self._connection
        self._timer.cancel()
        # A server that answered before it had read the whole request would take the rest for another.
        if (
            reusable
            and self._pool.keep_alive
            and not (connection.closed or connection.transport.get_write_buffer_size())
        ):
            self._pool.put(connection)
        else:
            connection.close()
        if self._done.done():  # Cancelled
            return
        if error:
            self._done.set_exception(error)
        else:
            self._done.set_result(None)
