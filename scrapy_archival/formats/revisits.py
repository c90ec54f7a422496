"""Giving a revisit the payload that its original holds."""

from __future__ import annotations

from itertools import chain

from scrapy_archival.formats.http import is_chunked
from scrapy_archival.model import Body, Capture
from scrapy_archival.spool import Spool


def fill_in(revisit: Capture, original: Capture) -> None:
    """Make *revisit* a response that stands by itself. It takes over the spool files of *original*.

    A 304 means nothing without the response that it confirms, so it is given that one's status and headers too.
    """
    if revisit.status == 304 or not revisit.head:
        revisit.status, revisit.head, revisit.headers = original.status, original.head, original.headers
    revisit.payload, revisit.digest, revisit.truncated = original.payload, original.digest, original.truncated
    if is_chunked(revisit.headers) == is_chunked(original.headers):
        revisit.body = original.body
    elif is_chunked(revisit.headers):
        revisit.body = _as_one_chunk(original.payload)
    else:
        original.body.close()
        revisit.body = original.payload


def _as_one_chunk(payload: Body) -> Body:
    spool = Spool()
    pieces = chain([b"%x\r\n" % payload.size], payload.chunks(), [b"\r\n"]) if payload.size else ()
    for piece in chain(pieces, [b"0\r\n\r\n"]):
        spool.write(piece)
    return spool.finish()
