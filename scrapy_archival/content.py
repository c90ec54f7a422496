"""A payload with its ``Content-Encoding`` undone. Archives keep the encoded bytes; this is for reading them."""

from __future__ import annotations

import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

import brotli  # type: ignore[import-untyped]

from scrapy_archival.model import CHUNK_SIZE, Capture

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GZIP_MAGIC = b"\x1f\x8b"
#: Bytes that the MIME Sniffing standard takes as a sign that data is not text.
BINARY_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")

_MAX_CODINGS = 4
_PIECE_SIZE = 1 << 14
_SAMPLE_SIZE = 256
_DAMAGE = (zlib.error, brotli.error, zstd.ZstdError)
_ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")

_Source = Callable[[], Iterator[bytes]]
_Decoder = Callable[[Iterable[bytes]], Iterator[bytes]]


def decoded_chunks(capture: Capture) -> Iterator[bytes]:
    """The whole content, in flat memory. A false label is ignored; a damaged stream gives what it can."""
    source: _Source = capture.payload.chunks
    for coding in _codings(capture):
        source = partial(_undo, coding, source)
    return source()


def decoded(capture: Capture, limit: int) -> bytes:
    """The first *limit* bytes of the content, in time and memory that *limit* bounds."""
    if "content-encoding" not in capture.headers:
        return capture.payload.read(limit)
    return _decode(capture.payload.chunks, _codings(capture), limit)


def unpacked(capture: Capture, limit: int) -> bytes:
    """As :func:`decoded`, and if the content is itself a gzip file, what is in that."""
    if capture.unpacked:
        return capture.unpacked[:limit]
    data = decoded(capture, limit)
    return _decode(lambda: iter((data,)), ["gzip"], limit) if data.startswith(GZIP_MAGIC) else data


def _decode(source: _Source, codings: list[str], limit: int) -> bytes:
    for coding in codings:
        # Each layer is capped, or an outer one could feed an inner one gigabytes that decode to nothing.
        source = partial(_undo, coding, partial(_capped, source, 2 * limit + CHUNK_SIZE))
    return b"".join(_capped(source, limit))


def _codings(capture: Capture) -> list[str]:
    """In the order in which to undo them."""
    labels = ",".join(capture.headers.get("content-encoding", ())).lower().replace(",", " ").split()
    return [label for label in reversed(labels) if label in ("gzip", "x-gzip", "deflate", "br", "zstd")][:_MAX_CODINGS]


def _capped(source: _Source, limit: int) -> Iterator[bytes]:
    for chunk in source():
        yield chunk[:limit]
        limit -= len(chunk)
        if limit <= 0:
            return


def _undo(coding: str, source: _Source) -> Iterator[bytes]:
    chunks = source()
    start = b""
    while len(start) < _SAMPLE_SIZE and (chunk := next(chunks, b"")):
        start += chunk
    decoder = _choose(coding, start[:_SAMPLE_SIZE])
    if decoder is None:
        yield from filter(None, chain((start,), chunks))
        return
    fed = given = 0

    def pieces(chunks: Iterable[bytes], bytewise_from: float) -> Iterator[bytes]:
        nonlocal fed
        fed = 0
        for piece in (c[i : i + _PIECE_SIZE] for c in chunks for i in range(0, len(c), _PIECE_SIZE)):
            yield from (piece,) if fed < bytewise_from else (piece[i : i + 1] for i in range(len(piece)))
            fed += len(piece)

    try:
        for output in filter(None, decoder(pieces(chain((start,), chunks), float("inf")))):
            given += len(output)
            yield output
    except _DAMAGE:
        # A decoder that fails drops the output of its last piece. Go again, giving it that piece a byte at a time.
        try:
            for output in decoder(pieces(source(), fed)):
                if len(output) > given:
                    yield output[given:]
                given = max(0, given - len(output))
        except _DAMAGE:
            return


def _choose(coding: str, sample: bytes) -> _Decoder | None:
    """The decoder for what the bytes really are; ``None`` if they are not encoded."""
    if sample.startswith(GZIP_MAGIC):
        return partial(_inflate, 16 + zlib.MAX_WBITS)
    if _ZSTD_MAGIC.match(sample):
        return _unzstd
    if coding == "br":
        return _unbrotli if _reads(_unbrotli, sample) else None
    if coding == "deflate":
        decoders = (partial(_inflate, bits) for bits in (zlib.MAX_WBITS, -zlib.MAX_WBITS))
        return next((decoder for decoder in decoders if _reads(decoder, sample)), None)
    return None


def _reads(decoder: _Decoder, sample: bytes) -> bool:
    """Whether *sample* starts a stream of a format that has no magic number. Plain text often does, by chance."""
    if sample.isascii() and len(sample) > 8 and not BINARY_BYTE.search(sample):
        return False
    try:
        return bool(next(decoder((sample,)), b"")) or not sample.isalnum()
    except _DAMAGE:
        return False


def _inflate(window_bits: int, pieces: Iterable[bytes]) -> Iterator[bytes]:
    stream = zlib.decompressobj(window_bits)
    for piece in pieces:
        output = b""
        while piece or len(output) == CHUNK_SIZE:
            if stream.eof:
                if window_bits <= zlib.MAX_WBITS or not GZIP_MAGIC.startswith(piece[:2]):  # No further gzip member
                    return
                stream = zlib.decompressobj(window_bits)
            yield (output := stream.decompress(piece, CHUNK_SIZE))
            piece = stream.unused_data if stream.eof else stream.unconsumed_tail


def _unzstd(pieces: Iterable[bytes]) -> Iterator[bytes]:
    stream = zstd.ZstdDecompressor()
    for piece in pieces:
        while piece or not (stream.needs_input or stream.eof):
            if stream.eof:
                stream = zstd.ZstdDecompressor()
            yield stream.decompress(piece, CHUNK_SIZE)
            piece = stream.unused_data


def _unbrotli(pieces: Iterable[bytes]) -> Iterator[bytes]:
    stream = brotli.Decompressor()
    for piece in pieces:
        yield stream.process(piece, output_buffer_limit=CHUNK_SIZE)
        while not stream.is_finished():
            output = stream.process(b"", output_buffer_limit=CHUNK_SIZE)
            if not output and stream.can_accept_more_data():
                break
            yield output
        else:
            return
