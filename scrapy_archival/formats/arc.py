"""ARC 1.1 files: a line and the response's bytes for each capture."""

from __future__ import annotations

import os
import time
from html import escape
from itertools import chain

from scrapy_archival.formats.fields import one_line, one_word
from scrapy_archival.formats.gzip_member import member, member_pieces
from scrapy_archival.formats.outputs import SOFTWARE, CrawlInfo, Outputs, Series
from scrapy_archival.formats.stamps import digits14
from scrapy_archival.model import Capture, Place

_NO_ADDRESS = "0.0.0.0"
_VERSION_BLOCK = """\
1 1 InternetArchive
URL IP-address Archive-date Content-type Archive-length
<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<arcmetadata xmlns="http://archive.org/arc/1.0/" xmlns:arc="http://archive.org/arc/1.0/" \
xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:dcterms="http://purl.org/dc/terms/">
{elements}</arcmetadata>
"""
# A gzip header with the extra field "LX", by which the Internet Archive's tools know a compressed ARC file.
_FIRST_GZIP_HEADER = b"\x1f\x8b\x08\x04\x00\x00\x00\x00\x00\x03\x08\x00LX\x04\x00\x00\x00\x00\x00"
_GZIP_HEADER_SIZE = 10


class ArcWriter:
    """ARC has no revisit records, so a repeated payload is written again."""

    def __init__(self, info: CrawlInfo, prefix: str = "WEB", max_size: int = 10**8, compress: bool = True) -> None:
        self._info = info
        self._compress = compress
        self._series = Series("arcs", prefix, ".arc.gz" if compress else ".arc", max_size, self._filedesc)

    def write(self, capture: Capture, outputs: Outputs) -> bool:
        body = capture.body
        length = len(capture.head) + body.size
        start = _record_line(capture.url, capture.address, capture.started, capture.mime, length) + capture.head
        file = outputs.file(self._series)
        offset = file.size
        for piece in member_pieces(start, body, b"\n") if self._compress else chain((start,), body.chunks(), (b"\n",)):
            file.write(piece)
        if capture.place is None:
            # Indexers leave the closing line feed out of a plain record's length.
            capture.place = Place(file.name, offset, file.size - offset - (not self._compress))
        return True

    def _filedesc(self, name: str) -> bytes:
        info = self._info
        values = {
            "arc:software": SOFTWARE,
            "arc:hostname": os.uname().nodename,
            "dcterms:isPartOf": info.collection,
            "dc:description": info.description,
            "arc:operator": info.operator,
            "arc:http-header-user-agent": info.user_agent,
            "arc:robots": info.robots,
            "dc:format": "ARC file version 1.1",
            "dcterms:conformsTo": "http://www.archive.org/web/researcher/ArcFileFormat.php",
        }
        elements = "".join(f"<{tag}>{escape(one_line(value))}</{tag}>\n" for tag, value in values.items() if value)
        block = _VERSION_BLOCK.format(elements=elements).encode()
        line = _record_line(f"filedesc://{name.removesuffix('.gz')}", "", time.time(), "text/plain", len(block))
        record = line + block + b"\n"
        return _FIRST_GZIP_HEADER + member(record)[_GZIP_HEADER_SIZE:] if self._compress else record


def _record_line(url: str, address: str, when: float, mime: str, length: int) -> bytes:
    return (
        f"{one_word(url)} {one_word(address) or _NO_ADDRESS} {digits14(when)} {mime or 'no-type'} {length}\n".encode()
    )
