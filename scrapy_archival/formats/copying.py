"""Writing a record out again, byte for byte. Only a wrong length and wrong closing line ends are put right."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain

from scrapy_archival.formats.gzip_member import member_pieces
from scrapy_archival.formats.reading import WARC_CLOSING
from scrapy_archival.formats.reading_heads import Record
from scrapy_archival.model import Body

_ARC_LENGTH = re.compile(rb"( )\d+(?=\s*\Z)")
_WARC_LENGTH = re.compile(rb"(\ncontent-length:\s*)\d+", re.IGNORECASE)


def plain_copy(record: Record, block: Body) -> Iterator[bytes]:
    return chain([_head(record, block)], block.chunks(), [_closing(record)])


def gzipped_copy(record: Record, block: Body) -> Iterator[bytes]:
    """The pieces of one gzip member."""
    return member_pieces(_head(record, block), block, _closing(record))


def _head(record: Record, block: Body) -> bytes:
    if block.size == record.length:
        return record.head
    return (_ARC_LENGTH if record.is_arc else _WARC_LENGTH).sub(rb"\g<1>%d" % block.size, record.head, count=1)


def _closing(record: Record) -> bytes:
    return b"\n" if record.is_arc else WARC_CLOSING
