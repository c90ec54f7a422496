"""The bytes in which records lie: those of a plain file, or those of one gzip member."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

import deflate
from isal import isal_zlib

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.layout import OPEN_SUFFIX
from scrapy_archival.model import CHUNK_SIZE

GZIP_START = re.compile(rb"\x1f\x8b\x08")
#: A pattern that is searched for matches no more bytes than this.
LOOKAHEAD = 16384

_FIRST_READ = 4096
_LARGEST_READ = 1 << 18
_STREAMED_SIZE = 1 << 15  # What this inflates to stays in the cache.
_CUT = "the file ends inside a gzip member"
_GZIP_WINDOW = 31
_GZIP_TRAILER = struct.Struct("<II")
_GZIP_HEADER_SIZE = 10  # Without optional fields
_PLAIN_GZIP_START = b"\x1f\x8b\x08\x00"
_WINDOW_SIZE = 1 << 15
_FLUSH = re.compile(rb"\xff\xff(?<=\x00\x00..)")  # An empty stored block. Its rarer half is searched for.
_PROOF = os.urandom(14)  # No archive can be made to hold it.
_PROOF_BLOCK = struct.pack("<BHH", 1, len(_PROOF), len(_PROOF) ^ 0xFFFF) + _PROOF
_LINE_ENDS = re.compile(rb"[\r\n]*")

# glibc keeps as much free memory as twice the largest block yet freed. Else it unmaps and maps again for every chunk.
bytes(4 * CHUNK_SIZE)


@dataclass(eq=False)
class ArchiveFile:
    """A file on disk, or a stretch of one, as in a WACZ. What is appended to it later is not read."""

    path: Path
    name: str  #: What an index calls it
    label: str  #: What a message calls it
    size: int
    start: int = 0
    progress: int = 0  #: How far it has been read through

    @classmethod
    def at(cls, path: Path) -> ArchiveFile:
        size = path.stat().st_size
        if not path.is_file():
            raise ArchiveError(f"{path} is a folder or a pipe. Name a WARC or ARC file on disk.")
        return cls(path, path.name.removesuffix(OPEN_SUFFIX), one_line(str(path)), size)

    @property
    def is_open(self) -> bool:
        """Whether a crawl was writing it, so that its last record may be unfinished."""
        return self.path.name.endswith(OPEN_SUFFIX)

    def open(self) -> FileIO:
        closed_since = self.is_open and not self.path.exists()
        return (self.path.with_suffix("") if closed_since else self.path).open("rb", buffering=0)

    def read(self, descriptor: int, offset: int, size: int) -> bytes:
        size = min(size, self.size - offset)
        return os.pread(descriptor, size, self.start + offset) if size > 0 else b""

    def chunks(self) -> Iterator[bytes]:
        with self.open() as opened:
            for offset in range(0, self.size, CHUNK_SIZE):
                yield self.read(opened.fileno(), offset, CHUNK_SIZE)
                self.progress = min(offset + CHUNK_SIZE, self.size)


class BrokenMemberError(Exception):
    def __init__(self, problem: str, *, cut: bool = False) -> None:
        super().__init__(problem)
        self.cut = cut


class Stream:
    """A file's bytes from *offset* on, of which ``data[at:]`` are at hand."""

    __slots__ = ("_descriptor", "_file", "_read_size", "at", "data", "position")

    def __init__(self, file: ArchiveFile, descriptor: int, offset: int) -> None:
        self._file = file
        self._descriptor = descriptor
        self._read_size = _FIRST_READ
        self.position = offset  #: In the file, of the first byte that has not been read
        self.data = b""
        self.at = 0

    @property
    def offset(self) -> int:
        """The offset in the file by which a record that began here would be known."""
        return self.position - len(self.data) + self.at

    def fill(self) -> bool:
        """Bring more bytes to hand, if there are any."""
        more = self._more()
        if more:
            self.data, self.at = self.data[self.at :] + more, 0
        return bool(more)

    def match(self, pattern: re.Pattern[bytes], limit: int = LOOKAHEAD) -> re.Match[bytes] | None:
        while not (match := pattern.match(self.data, self.at, self.at + limit)):
            if len(self.data) - self.at >= limit or not self.fill():
                break
        return match

    def skip_line_ends(self) -> bytes:
        """The first few of those skipped. Afterwards nothing is at hand only if the stream has ended."""
        skipped = b""
        while match := _LINE_ENDS.match(self.data, self.at):
            skipped, self.at = (skipped + match[0])[:8], match.end()
            if self.at < len(self.data) or not self.fill():
                break
        return skipped

    def skip_to(self, pattern: re.Pattern[bytes], least: int = 0) -> bool:
        """Go on to where *pattern* matches, past *least* bytes, or else to the end."""
        while not (match := pattern.search(self.data, self.at + least)):
            if len(self.data) - self.at > LOOKAHEAD:
                self.at, least = len(self.data) - LOOKAHEAD, 1
            if not self.fill():
                self.at = len(self.data)
                return False
        self.at = match.start()
        return True

    def take(self, size: int) -> bytes:
        """As many of the next *size* bytes as come easily; none only at the end."""
        if self.at == len(self.data):
            self.fill()
        piece = self.data[self.at : self.at + size]
        self.at += len(piece)
        return piece

    def skip(self, size: int) -> int:
        """Returns how many bytes there were to skip."""
        at_hand = len(self.data) - self.at
        if size <= at_hand:
            self.at += size
            return size
        size = min(size, self._file.size - self.offset)
        self.position += size - at_hand
        self.data, self.at = b"", 0
        return size

    def go_back(self, size: int) -> None:
        if size <= self.at:
            self.at -= size
        else:
            self.position, self.data, self.at = self.offset - size, b"", 0

    def take_member(self) -> bytes:
        """Inflate the gzip member that begins here, if it is small and sound; otherwise stay here and give nothing.

        This is twice as fast as streaming, but needs the member's end. That is guessed, and proved by the trailer.
        """
        while not (following := GZIP_START.search(self.data, self.at + 1)):
            if len(self.data) - self.at > _LARGEST_READ:
                return b""
            if not self.fill():
                break
        end = following.start() if following else len(self.data)
        packed = self.data[self.at : end]
        try:
            checksum, size = _GZIP_TRAILER.unpack(packed[-_GZIP_TRAILER.size :])
            data = deflate.gzip_decompress(packed) if size <= CHUNK_SIZE else b""
        except (deflate.DeflateError, ValueError, struct.error):
            return b""
        if len(data) != size or deflate.crc32(data) != checksum:
            return b""
        self.at = end
        return bytes(data)

    def take_section(self, limit: int) -> bytes:
        """Inflate the deflate blocks from here to a flush within *limit* bytes; otherwise stay here and give nothing.

        That works if they refer to nothing before them, as in our large records, and is twice as fast as streaming.
        A last block is put after them, whose content comes out, and not its header, only if the flush was a real one.
        """
        searched = 0
        while not (flush := _FLUSH.search(self.data, self.at + searched)):
            searched = max(len(self.data) - self.at - 1, 0)
            if searched >= limit or not self.fill():
                return b""
        try:
            data = deflate.deflate_decompress(self.data[self.at : flush.end()] + _PROOF_BLOCK, CHUNK_SIZE + len(_PROOF))
        except deflate.DeflateError:
            return b""
        if not data.endswith(_PROOF) or data.endswith(_PROOF_BLOCK) or data == _PROOF:
            return b""
        self.at = flush.end()
        return bytes(memoryview(data)[: -len(_PROOF)])

    def _more(self) -> bytes:
        data = self._file.read(self._descriptor, self.position, self._read_size)
        self.position += len(data)
        if self._read_size < _LARGEST_READ:
            self._read_size *= 4
        return data


class Member(Stream):
    """The inflated bytes of the gzip member at *offset*. Its checksum is right if its end is reached."""

    __slots__ = ("_offset", "_pieces")

    def __init__(self, file: ArchiveFile, descriptor: int, offset: int) -> None:
        super().__init__(file, descriptor, offset)
        self._offset = offset
        self._pieces = _inflated(file, descriptor, offset)

    @property
    def offset(self) -> int:
        return self._offset

    def skip(self, size: int) -> int:
        left = size
        while left and (piece := self.take(left)):
            left -= len(piece)
        return size - left

    def _more(self) -> bytes:
        data, self.position = next(self._pieces, (b"", self.position))
        return data


def _inflated(file: ArchiveFile, descriptor: int, offset: int) -> Iterator[tuple[bytes, int]]:
    """Each piece of the member at *offset*, with how far the file has been read. Only the last is empty."""
    packed = Stream(file, descriptor, offset)
    is_plain = packed.take(_GZIP_HEADER_SIZE).startswith(_PLAIN_GZIP_START)
    window, checksum, size = b"", 0, 0
    while is_plain and (data := packed.take_section(CHUNK_SIZE if size else 0)):
        window = (window + data[-_WINDOW_SIZE:])[-_WINDOW_SIZE:]
        checksum, size = deflate.crc32(data, checksum), size + len(data)
        yield data, packed.offset
    if not size:
        packed = Stream(file, descriptor, offset)
        for data in _streamed(packed, isal_zlib.decompressobj(_GZIP_WINDOW)):
            yield data, packed.offset
        yield b"", packed.offset
        return
    for data in _streamed(packed, isal_zlib.decompressobj(-isal_zlib.MAX_WBITS, window)):
        checksum, size = deflate.crc32(data, checksum), size + len(data)
        yield data, packed.offset
    trailer = file.read(descriptor, packed.offset, _GZIP_TRAILER.size)
    if len(trailer) < _GZIP_TRAILER.size:
        raise BrokenMemberError(_CUT, cut=True)
    if trailer != _GZIP_TRAILER.pack(checksum, size & 0xFFFFFFFF):
        raise BrokenMemberError("the gzip data is corrupt (its checksum is wrong)")
    yield b"", packed.offset + len(trailer)


def _streamed(packed: Stream, inflater: isal_zlib.Decompress) -> Iterator[bytes]:
    while not inflater.eof:
        piece = packed.take(_STREAMED_SIZE)
        try:
            data = inflater.decompress(piece, CHUNK_SIZE)
        except isal_zlib.error as error:  # type: ignore[misc]
            raise BrokenMemberError(f"the gzip data is corrupt ({error})") from None
        if unused := len(inflater.unused_data if inflater.eof else inflater.unconsumed_tail):
            packed.go_back(unused)
        if data:
            yield data
        elif not piece and not inflater.eof:
            raise BrokenMemberError(_CUT, cut=True)
