"""A stand-in for the network, so that signals, limits and errors come from the code that a live download runs."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from ipaddress import ip_address

from scrapy.exceptions import IgnoreRequest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.fetch.connection import Peer
from scrapy_archival.fetch.download import Download
from scrapy_archival.fetch.faults import Fault, FetchError
from scrapy_archival.fetch.order import Order, escape
from scrapy_archival.fetch.request_head import request_head
from scrapy_archival.formats.http import BodyReader, HeadReader
from scrapy_archival.logins.masking import mask_url
from scrapy_archival.middlewares.replay_answers import Recording
from scrapy_archival.model import Capture, Original


class ReplayMissError(IgnoreRequest):
    """The archive has no answer to a request. It reaches the errback, and is not retried."""


class Playback:
    """Leaves in each capture's ``original`` the record that it was played from."""

    def __init__(self, recording: Recording, warc_date: Callable[[Capture], str]) -> None:
        self._recording = recording
        self._warc_date = warc_date

    async def fetch(self, order: Order, capture: Capture) -> Download:
        with closing(self._stored(order, capture)) as stored:
            download = Download(order, capture)
            capture.status, capture.head, capture.headers = stored.status, stored.head, stored.headers
            capture.request = stored.request
            capture.original = Original(stored.url, self._warc_date(stored), stored.digest, stored.record_id)
            with suppress(ValueError):
                download.peer = Peer(str(ip_address(stored.address)))
            try:
                await _play(stored, download)
            except FetchError as error:
                download.error = FetchError(error.fault, str(error))
            finally:
                download.finish()
        return download

    def _stored(self, order: Order, capture: Capture) -> Capture:
        request = request_head(escape(order.method), "/", order.headers) + order.body if capture.is_http else b""
        why = "is not in the archive"
        try:
            if stored := self._recording.answer(capture.url, request):
                return stored
        except (ArchiveError, OSError) as error:
            why = f"cannot be read from the archive ({error})"
        raise ReplayMissError(f"{order.method} {mask_url(capture.url)} {why}")


async def _play(stored: Capture, download: Download) -> None:
    if stored.url.startswith("ftp:") and stored.status >= 300:
        return
    reader = _body_reader(stored, download.order)
    download.begin_body(reader)
    for number, piece in enumerate(stored.body.chunks()):
        if reader.done:
            break
        if number:
            await asyncio.sleep(0)
        download.accept(piece)
    if stored.truncated:
        limits = (fault for fault in (Fault.TIME_LIMIT, Fault.SIZE_LIMIT) if fault.annotation in stored.annotations)
        raise FetchError(next(limits, Fault.LOST), f"the archived response is cut short ({stored.truncated})")


def _body_reader(stored: Capture, order: Order) -> BodyReader:
    if not stored.head:
        return BodyReader(limit=order.max_size)
    head = HeadReader()
    head.feed(stored.head)
    reader = head.body_reader(order.method, order.max_size)
    if reader.length and reader.length != stored.body.size and not stored.truncated:
        # Some crawlers store a decoded body under the headers of the encoded one.
        return BodyReader(stored.body.size, limit=order.max_size)
    return reader
