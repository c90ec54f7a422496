"""One fetch in progress, whatever its protocol: it fills a capture and holds the body to its limits."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Protocol

from scrapy_archival.fetch.clock import Clock
from scrapy_archival.fetch.connection import Connection, Peer
from scrapy_archival.fetch.faults import Fault, FetchError
from scrapy_archival.fetch.order import Order, Route
from scrapy_archival.fetch.tls import warc_fields
from scrapy_archival.formats.http import BodyReader
from scrapy_archival.model import Capture, Status
from scrapy_archival.spool import Spool

_NO_PEER = Peer()


class Download:
    __slots__ = ("_new_spool", "_payload", "_wire", "capture", "clock", "error", "order", "peer", "reader")

    def __init__(self, order: Order, capture: Capture, new_spool: Callable[[], Spool] = Spool) -> None:
        self.order = order
        self.capture = capture
        self.clock = Clock(order.max_silence, order.max_time)
        self.peer = _NO_PEER
        self.reader: BodyReader | None = None  #: Set once the body has begun
        self.error: FetchError | None = None
        self._new_spool = new_spool
        self._wire = self._payload = new_spool()
        capture.started = time.time()

    def connected(self, connection: Connection) -> None:
        self.peer = connection.peer
        if not connection.route.proxy:
            self.capture.address = connection.peer.address

    def begin_body(self, reader: BodyReader) -> None:
        """Call once the capture has its status and headers."""
        self.reader = reader
        if reader.chunked:
            self._payload = self._new_spool()
        if self.order.on_head and not self.order.on_head(self.capture, reader.length) and not reader.done:
            raise FetchError(Fault.STOPPED, "the download was ended after its headers")

    def accept(self, data: bytes) -> int:
        """Keep the part of *data* that belongs to the body, and return its size."""
        reader = self.reader
        assert reader
        wire, payload = reader.feed(data)
        try:
            self._wire.write(wire)
            if reader.chunked:
                self._payload.write(payload)
        except OSError as error:
            raise FetchError.of_spool(error) from error
        if self.order.on_data and payload and not self.order.on_data(payload) and not reader.done:
            raise FetchError(Fault.STOPPED, "the download was ended part of the way")
        if reader.full:
            raise FetchError(Fault.SIZE_LIMIT, f"the body was cut at its size limit, after {self._wire.size} bytes")
        return len(wire)

    async def read(self, connection: Connection) -> bytes:
        async with self.clock.waiting_for("data"):
            return await connection.read()

    def finish(self) -> None:
        """Complete the capture, however the fetch has ended."""
        capture, peer = self.capture, self.peer
        capture.duration = time.monotonic() - self.clock.start
        if peer.tls_version:
            capture.annotations += peer.notes
            capture.warc_fields.update(warc_fields(peer.tls_version, peer.cipher))
        if self.error:
            if self.error.fault.status == Status.RUNTIME_ERROR:  # Our failure must not pass for the server's response.
                capture.status = Status.RUNTIME_ERROR
                self._wire.close()
                self._payload.close()
            self.error.mark(capture)
        capture.body = self._wire.finish()
        capture.payload = capture.body if self._payload is self._wire else self._payload.finish()


class Dial(Protocol):
    """Opens a guarded connection for a download; to *address*, if given, instead of the route's host."""

    async def __call__(self, download: Download, route: Route, address: str = "") -> Connection: ...
