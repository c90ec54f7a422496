"""One record as one gzip member."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from itertools import chain

import deflate
from isal import isal_zlib

from scrapy_archival.model import NO_BODY, Body

#: Up to here a record is made in memory, in one piece, which packs better than streaming.
WHOLE_SIZE = 4 << 20

# A higher level gains little on a small record, whose matches are all near. These keep a WARC of documentation,
# outlinks and all, within 1.12 times the size of Wget's.
_SMALL_SIZE = 48 << 10
_SMALL_LEVEL = 1
_LARGE_LEVEL = 4
_STREAM_LEVEL = 2

_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_LAST_BLOCK = b"\x03\x00"
_STORED_BLOCK_SIZE = 0xFFFF
_SAMPLE_SIZE = 4096


def member(before: bytes, data: bytes = b"", after: bytes = b"") -> bytes:
    """The three parts as one member. *data* is stored as it is if it is compressed already."""
    if _is_compressed(data):
        return b"".join(_stream(before, Body(data), after))
    record = b"".join((before, data, after))
    return bytes(deflate.gzip_compress(record, _SMALL_LEVEL if len(record) < _SMALL_SIZE else _LARGE_LEVEL))


def member_pieces(before: bytes, body: Body = NO_BODY, after: bytes = b"") -> Iterator[bytes]:
    """As :func:`member`, in flat memory. There is one piece unless *body* is over :data:`WHOLE_SIZE`."""
    if body.size > WHOLE_SIZE:
        return _stream(before, body, after)
    return iter((member(before, body.read(body.size), after),))


def _stream(before: bytes, body: Body, after: bytes) -> Iterator[bytes]:
    """Each chunk becomes whole deflate blocks that refer to no others, so that some can be stored and some packed."""
    yield _HEADER
    checksum = size = 0
    for chunk in chain((before,), body.chunks(), (after,)):
        checksum = deflate.crc32(chunk, checksum)
        size += len(chunk)
        yield _stored(chunk) if chunk is after or _is_compressed(chunk) else _packed(chunk)
    yield _LAST_BLOCK + struct.pack("<II", checksum, size & 0xFFFFFFFF)


def _stored(chunk: bytes) -> bytes:
    view = memoryview(chunk)
    parts: list[bytes | memoryview] = []
    for start in range(0, len(view), _STORED_BLOCK_SIZE):
        block = view[start : start + _STORED_BLOCK_SIZE]
        parts += (struct.pack("<BHH", 0, len(block), len(block) ^ 0xFFFF), block)
    return b"".join(parts)


def _packed(chunk: bytes) -> bytes:
    packer = isal_zlib.compressobj(_STREAM_LEVEL, wbits=-isal_zlib.MAX_WBITS)
    return packer.compress(chunk) + packer.flush(isal_zlib.Z_FULL_FLUSH)


def _is_compressed(data: bytes) -> bool:
    """Whether bytes from all over *data* are as varied as random ones, and a piece from its middle will not shrink."""
    if len(data) < 4 * _SAMPLE_SIZE or len(set(data[:: len(data) // 256 | 1])) < 140:  # Random bytes give about 162.
        return False
    middle = len(data) // 2
    return len(isal_zlib.compress(data[middle : middle + _SAMPLE_SIZE], 1)) > 0.97 * _SAMPLE_SIZE
