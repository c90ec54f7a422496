"""The reader of WARC and ARC files, plain or gzipped. It streams, and goes on after damage."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.http import MAX_HEAD, HeadReader
from scrapy_archival.formats.reading_heads import (
    ARC_LINE,
    ARC_START,
    WARC_HEAD,
    WARC_START,
    Record,
    parse_arc,
    parse_warc,
)
from scrapy_archival.formats.reading_streams import (
    GZIP_START,
    LOOKAHEAD,
    ArchiveFile,
    BrokenMemberError,
    Member,
    Stream,
)
from scrapy_archival.model import Body, Place
from scrapy_archival.spool import Spool

T = TypeVar("T")

WARC_CLOSING = b"\r\n\r\n"
_WARC_NAME = re.compile(rb"WARC/")
_ANY_START = re.compile(WARC_START.pattern + b"|" + ARC_START.pattern, re.MULTILINE)


class Damage(NamedTuple):
    file: str
    offset: int
    problem: str
    cut: bool = False  #: The file ends too soon, as it does after a crash or while it is written

    def __str__(self) -> str:
        return f"{self.file}: offset {self.offset}: {self.problem}"


OnDamage = Callable[[Damage], object]
BlockReader = Callable[[Record, Iterator[bytes]], T]


def refuse(damage: Damage) -> None:
    raise ArchiveError(f"{damage}. Use a sound copy; scrapy-archival verify lists all that is damaged.")


def skipped(record: Record, block: Iterator[bytes]) -> None:
    """For :func:`read_records`: leave the block unread."""


def spooled(record: Record, block: Iterator[bytes]) -> Body:
    """For :func:`read_records`: keep the block, on disk if it is large."""
    spool = Spool()
    try:
        for chunk in block:
            spool.write(chunk)
    except BaseException:
        spool.close()
        raise
    return spool.finish()


def split_head(record: Record, block: Iterator[bytes]) -> tuple[HeadReader, bytes]:
    """Read any HTTP head off *block*. The body is the bytes returned, then what is left of *block*."""
    reader = HeadReader()
    if not record.is_http:
        return reader, b""
    seen = []
    for chunk in block:
        seen.append(chunk)
        if (start := reader.feed(chunk)) is not None:
            return reader, start
        if reader.overflowed:
            break
    reader.cut()
    return reader, b"".join(seen)[len(reader.interim) + len(reader.head) :]


def read_records(
    file: ArchiveFile | Path,
    read_block: BlockReader[T],
    on_damage: OnDamage = refuse,
    offset: int = 0,
) -> Iterator[tuple[Record, T]]:
    """Each record from *offset* on, with what *read_block* made of as much of its block as it cared to read.

    A record is given only once its end has been seen, so *read_block* may be called for one that turns out to be lost.
    """
    if isinstance(file, Path):
        file = ArchiveFile.at(file)
    with file.open() as opened:
        for record, content in _Reader(file, opened.fileno(), read_block, on_damage).records(offset):
            if not offset:
                file.progress = record.end or file.progress
            yield record, content
    if not offset:
        file.progress = file.size


def whole_length(path: Path) -> int:
    """The length up to the end of the last whole record of a file that may have been cut short."""
    damage: list[Damage] = []
    length = 0
    for record, _ in read_records(path, skipped, damage.append):
        # What is found past the cut is the payload of the cut record: an archived archive.
        if any(found.cut for found in damage):
            break
        damage.clear()
        length = record.end or length
    return length


def is_gzipped(file: ArchiveFile, descriptor: int, offset: int = 0) -> bool:
    """The first bytes decide. If they are damaged, the name does."""
    start = file.read(descriptor, offset, LOOKAHEAD)
    return bool(GZIP_START.match(start) or (".gz" in file.name and not _ANY_START.match(start)))


class _Block:
    """The next *size* bytes of a stream."""

    __slots__ = ("_stream", "left")

    def __init__(self, stream: Stream, size: int) -> None:
        self._stream = stream
        self.left = size

    def __iter__(self) -> _Block:
        return self

    def __next__(self) -> bytes:
        if self.left and (piece := self._stream.take(self.left)):
            self.left -= len(piece)
            return piece
        raise StopIteration


class _Reader(Generic[T]):
    def __init__(
        self,
        file: ArchiveFile,
        descriptor: int,
        read_block: BlockReader[T],
        on_damage: OnDamage,
    ) -> None:
        self._file = file
        self._descriptor = descriptor
        self._read_block = read_block
        self._on_damage = on_damage
        self._start = _ANY_START  # Narrowed to one format by the first record.

    def records(self, offset: int) -> Iterator[tuple[Record, T]]:
        if is_gzipped(self._file, self._descriptor, offset):
            return self._in_members(offset)
        return self._in_stream(self._stream_at(offset))

    def _stream_at(self, offset: int) -> Stream:
        return Stream(self._file, self._descriptor, offset)

    def _damage(self, offset: int, problem: str, cut: bool = False) -> None:
        self._on_damage(Damage(self._file.label, offset, problem, cut))

    def _in_members(self, offset: int) -> Iterator[tuple[Record, T]]:
        packed = self._stream_at(offset)
        while offset < self._file.size:
            data = packed.take_member()
            if record := self._sole_record(data):
                record.end = packed.offset
                record.place = Place(self._file.name, offset, record.end - offset)
                block = data[len(record.head) : len(record.head) + record.length]
                yield record, self._read_block(record, iter((block,)))
                offset = record.end
                continue
            member = Member(self._file, self._descriptor, offset)
            try:
                yield from self._in_stream(member)
                offset = member.position
            except BrokenMemberError as error:
                offset = self._next_member(offset)
                self._damage(member.offset, f"{error}; {offset - member.offset} bytes are skipped", error.cut)
            packed = self._stream_at(offset)

    def _sole_record(self, data: bytes) -> Record | None:
        """The usual case, made quick: the record, if *data* is one in good order and nothing else."""
        if self._start is ARC_START:
            record, closing = parse_arc(data[: data.find(b"\n", 0, LOOKAHEAD) + 1]), b"\n"
        elif match := WARC_HEAD.match(data):
            record, closing = parse_warc(match[0]), WARC_CLOSING
        else:
            return None
        if not record or len(record.head) + record.length + len(closing) != len(data) or not data.endswith(closing):
            return None
        self._start = ARC_START if record.is_arc else WARC_START
        return record

    def _next_member(self, broken: int) -> int:
        stream = self._stream_at(broken)
        while stream.skip_to(GZIP_START, 1):
            try:
                if Member(self._file, self._descriptor, stream.offset).match(self._start):
                    break
            except BrokenMemberError:
                continue
        return stream.offset

    def _in_stream(self, stream: Stream) -> Iterator[tuple[Record, T]]:
        stream.skip_line_ends()
        is_first = True
        while stream.at < len(stream.data):
            offset = stream.offset
            record = self._read_head(stream)
            if record is None:
                self._skip_junk(stream)
                continue
            size = record.length if isinstance(stream, Member) else self._plain_size(record, offset, stream.offset)
            if size is None:
                return
            block = _Block(stream, size)
            content = self._read_block(record, block)
            if block.left:
                size -= block.left - stream.skip(block.left)
            is_closed = self._read_closing(stream, record, offset, size)
            if not isinstance(stream, Member):
                length = len(record.head) + size
                record.end = stream.offset if is_closed and not record.damaged else 0
            elif stream.at == len(stream.data):
                length = stream.position - offset if is_first else 0
                record.end = stream.position
            else:
                length = 0
            record.place = Place(self._file.name, offset, length)
            is_first = False
            yield record, content

    def _read_head(self, stream: Stream) -> Record | None:
        record = None
        if self._start is not ARC_START and stream.match(_WARC_NAME, len(_WARC_NAME.pattern)):
            match = stream.match(WARC_HEAD, MAX_HEAD)
            record = match and parse_warc(match[0])
        elif self._start is not WARC_START and (match := stream.match(ARC_LINE)):
            record = parse_arc(match[0])
        if record:
            stream.at += len(record.head)
            self._start = ARC_START if record.is_arc else WARC_START
        return record

    def _skip_junk(self, stream: Stream) -> None:
        offset, junk = stream.offset, stream.data[stream.at : stream.at + 30]
        found = stream.skip_to(self._start, 1)
        skipped = "it is" if isinstance(stream, Member) else f"{stream.offset - offset} bytes are"
        problem = f"{junk!r} does not begin a WARC or ARC record; {skipped} skipped"
        self._damage(offset, problem, cut=not found and not isinstance(stream, Member))

    def _plain_size(self, record: Record, offset: int, start: int) -> int | None:
        """The size of the block at *start*: as declared, unless that would swallow records. ``None`` if it is cut."""
        room = self._file.size - start
        if record.length <= room:
            after = self._file.read(self._descriptor, start + record.length, LOOKAHEAD if record.is_arc else 128)
            following = after.lstrip(b"\r\n")
            if (after.startswith(WARC_CLOSING) and not record.is_arc) or not following or self._start.match(following):
                return record.length
        search = self._stream_at(start)
        found = search.skip_to(self._start)
        if not found and record.length > room and not _is_filedesc(record):
            self._damage(offset, f"the record declares {record.length} bytes, but the file ends after {room}", cut=True)
            return None
        return min(record.length, search.offset - start)

    def _read_closing(self, stream: Stream, record: Record, offset: int, size: int) -> bool:
        """Go on to the next record. Returns whether this one is closed as its format asks."""
        overruns = not isinstance(stream, Member) and stream.offset - size + record.length > self._file.size
        closing = stream.skip_line_ends()
        if size == record.length and closing == (b"\n" if record.is_arc else WARC_CLOSING):
            return True
        goes_on = stream.at < len(stream.data)
        if _is_filedesc(record):  # No two writers count its length alike.
            if goes_on and not closing:
                stream.skip_to(ARC_START)
            return goes_on or size == record.length
        if size < record.length:
            record.damaged = True
            self._damage(offset, f"the record declares {record.length} bytes, but has {size}", cut=overruns)
        elif goes_on and not closing and not stream.match(self._start):
            record.damaged = True
            stream.skip_to(self._start)
            self._damage(offset, f"the record goes on past the {record.length} bytes that it declares")
        elif record.is_arc and closing:
            return True
        else:
            record.flaws.append("it is not closed by the right line ends")
        return False


def _is_filedesc(record: Record) -> bool:
    return record.is_arc and record.type == "warcinfo"
