"""One record as one gzip member."""

from __future__ import annotations

from collections.abc import Callable

import deflate
from isal import isal_zlib

from scrapy_archival.model import NO_BODY, Body

_LEVEL = 3
_STREAM_LEVEL = 1
_SAMPLE_SIZE = 8192
_GZIP_WINDOW = 31
_WHOLE_SIZE = 4 << 20  # Up to here a record is compressed in one piece, which packs better than streaming.


def member(before: bytes, data: bytes, after: bytes) -> bytes:
    return bytes(deflate.gzip_compress(b"".join((before, data, after)), 0 if _is_compressed(data) else _LEVEL))


def write_member(write: Callable[[bytes], object], before: bytes, body: Body = NO_BODY, after: bytes = b"") -> None:
    """Write the three parts as one member, in flat memory."""
    if body.size <= _WHOLE_SIZE:
        write(member(before, body.read(body.size), after))
        return
    packer = isal_zlib.compressobj(_STREAM_LEVEL, wbits=_GZIP_WINDOW)
    write(packer.compress(before))
    for chunk in body.chunks():
        write(packer.compress(chunk))
    write(packer.compress(after) + packer.flush())


def _is_compressed(data: bytes) -> bool:
    """Judged by a sample from the middle. Small data is not worth asking about."""
    if len(data) < 8 * _SAMPLE_SIZE:
        return False
    middle = len(data) // 2
    return len(isal_zlib.compress(data[middle : middle + _SAMPLE_SIZE], 1)) > 0.97 * _SAMPLE_SIZE
