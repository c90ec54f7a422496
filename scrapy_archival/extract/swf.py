"""Flash movies: the addresses that they open and import, and guesses from the strings of their scripts."""

from __future__ import annotations

import lzma
import re
import zlib
from collections.abc import Iterator

from scrapy_archival.extract import elements
from scrapy_archival.extract.document import MAX_SIZE, Document, Reference
from scrapy_archival.extract.guess import guesses

_IMPORT_TAGS = (57, 71)
_ACTION_TAGS = (7, 12, 26, 34, 39, 59, 70)  # Buttons, frames, placed clips and sprites
_DO_ABC, _DO_NAMED_ABC = 72, 82
# Actions sit at a different offset in each of those tags, so they are known by their own shape.
_GET_URL = re.compile(rb"\x83(..)(?=([^\x00-\x1f]{1,2048}+)\0([^\x00-\x1f]{0,64}+)\0)", re.DOTALL)
_CONSTANT = re.compile(rb"\0([^\x00-\x1f]{4,}+)")
_NUMBER = re.compile(rb"[\x80-\xff]{0,4}.", re.DOTALL)


def extract(document: Document) -> None:
    if document.kind != "swf":
        return
    movie = _unpack(document.data)
    if len(movie) >= MAX_SIZE:
        document.note(f"extractLimit:{MAX_SIZE >> 20}MiB")
    candidate = document.capture.candidate
    for code, body in _tags(movie):
        for reference in _references(code, body):
            document.add(*reference)
            # The player resolves against the page, unless the page tells it to use the movie.
            if candidate.hops.endswith("E"):
                document.add(*reference, candidate.via)


def _unpack(data: bytes) -> bytes:
    if data.startswith(b"C"):
        return zlib.decompressobj().decompress(data[8:], MAX_SIZE)
    if data.startswith(b"Z"):  # LZMA, without the size that its usual header has
        stream = lzma.LZMADecompressor(lzma.FORMAT_ALONE, memlimit=4 * MAX_SIZE)
        return stream.decompress(data[12:17] + b"\xff" * 8 + data[17:], MAX_SIZE)
    return data[8:]


def _tags(movie: bytes) -> Iterator[tuple[int, bytes]]:
    frame_bits = 5 + 4 * (int.from_bytes(movie[:1]) >> 3)
    position = (frame_bits + 7) // 8 + 4
    while header := int.from_bytes(movie[position : position + 2], "little"):
        code, length = divmod(header, 64)
        position += 2
        if length == 63:
            length = int.from_bytes(movie[position : position + 4], "little")
            position += 4
        yield code, movie[position : position + length]
        position += length


def _references(code: int, body: bytes) -> Iterator[Reference]:
    if code in _IMPORT_TAGS:
        yield _text(body.partition(b"\0")[0]), "E", "swf/import"
    elif code in _ACTION_TAGS:
        for length, address, target in _GET_URL.findall(body):
            if int.from_bytes(length, "little") == len(address + target) + 2 and not address.startswith(b"FSCommand:"):
                yield from elements.address(_text(address), "E" if target.startswith(b"_level") else "L", "swf/getURL")
        for constant in _CONSTANT.finditer(body):
            if body[constant.start() - 2 : constant.start() - 1] != b"\x83":
                yield from guesses(_text(constant[1]), "swf")
    elif code in (_DO_ABC, _DO_NAMED_ABC):
        for string in _abc_strings(body[4:].partition(b"\0")[2] if code == _DO_NAMED_ABC else body):
            if b"adobe.com/" not in string:  # The language's own namespaces
                yield from guesses(_text(string), "swf")


def _abc_strings(code: bytes) -> Iterator[bytes]:
    """The strings in ActionScript 3's constant pool, which follow its integers, unsigned integers and doubles."""
    position = 4

    def number() -> int:
        nonlocal position
        if not (match := _NUMBER.match(code, position)):
            raise ValueError("the constant pool is cut short")
        position = match.end()
        return sum((byte & 0x7F) << 7 * index for index, byte in enumerate(match[0]))

    for _ in range(2):
        for _ in range(1, number()):
            number()
    doubles = max(0, number() - 1)
    position += 8 * doubles
    for _ in range(1, number()):
        length = number()
        yield code[position : position + length]
        position += length


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
