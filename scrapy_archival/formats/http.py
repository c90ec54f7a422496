"""HTTP/1.x responses, read as leniently as browsers read them. No I/O, and no input raises."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator

from scrapy_archival.model import Capture, Headers

#: The most bytes read for a head with its interim responses, or for trailers. Chromium stops at a quarter of it.
MAX_HEAD = 1 << 20
_MAX_SIZE_LINE = 8192
_MAX_STRAY = 64
_STRAY = b"\r\n\t \0\xef\xbb\xbf"  # Before a status line: the end of the last response, or a script's BOM.

_BLANK_LINE = re.compile(rb"\n\r?\n")
_STATUS = re.compile(r"\S*[ \t]+([1-9][0-9][0-9])(?![0-9])")
_FOLD = re.compile(r"\r?\n[ \t]+")
# A size line is matched together with the line end that closes the chunk before it.
_SIZE_LINE = re.compile(rb"\r?\n?[ \t]*+([0-9a-fA-F]{1,16})[ \t]*+(?:;[^\n]*+|\r)?\n")
_SIZE_LINE_START = re.compile(rb"\r?\n?[ \t]*+(?:[0-9a-fA-F]{1,16}[ \t]*+(?:;[^\n]*+|\r)?)?")


def parse_head(head: bytes) -> tuple[int, Headers]:
    """The status and headers of a status line and the lines after it. An unreadable status is 200, as in browsers."""
    status_line, _, fields = head.decode("latin-1").partition("\n")
    if "\n " in fields or "\n\t" in fields:
        fields = _FOLD.sub(" ", fields)
    headers: Headers = {}
    for line in fields.split("\n"):
        name, colon, value = line.partition(":")
        if colon and name:
            headers.setdefault(name.strip(" \t").lower(), []).append(value.strip(" \t\r"))
    status = _STATUS.match(status_line)
    return int(status[1]) if status else 200, headers


def tokens(headers: Headers, name: str) -> list[str]:
    """The members of a comma-separated header, in lower case."""
    values = headers.get(name)
    return [token.strip(" \t") for token in ",".join(values).lower().split(",")] if values else []


def is_chunked(headers: Headers) -> bool:
    return "transfer-encoding" in headers and "chunked" in tokens(headers, "transfer-encoding")


def has_checkable_payload(capture: Capture) -> bool:
    """Whether a WARC record of *capture* states a payload digest.

    Validators fail one if there is no HTTP head, and give up on the file if chunk framing is cut.
    Under a transfer coding such as gzip, which is not undone here, our digest is not that of the payload.
    """
    if "transfer-encoding" in capture.headers:
        return not capture.truncated and set(tokens(capture.headers, "transfer-encoding")) <= {"chunked", "identity"}
    return bool(capture.head)


def declared_length(headers: Headers) -> int | None:
    """``Content-Length``, unless it is missing, is no number, or contradicts itself."""
    values = headers.get("content-length")
    if not values:
        return None
    if len(values) > 1 or "," in values[0]:
        values = list(set(tokens(headers, "content-length")))
    return int(values[0]) if len(values) == 1 and values[0].isdecimal() and len(values[0]) < 40 else None


class HeadReader:
    """Finds the final head at the start of a response, however the bytes arrive."""

    __slots__ = ("_buffer", "_interim", "head", "headers", "overflowed", "status")

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._interim = bytearray()
        self.head = b""  #: Stays empty if the response has no status line (HTTP/0.9)
        self.headers: Headers = {}
        self.status = 0
        self.overflowed = False  #: The head has passed :data:`MAX_HEAD`; only :meth:`cut` is left to call

    @property
    def interim(self) -> bytes:
        """What came before the final head: 1xx responses, and stray line ends."""
        return bytes(self._interim)

    @property
    def begun(self) -> bool:
        return bool(self._buffer.strip(_STRAY) or self._interim)

    def feed(self, data: bytes) -> bytes | None:
        """``None`` until the head is whole; then the part of the body that came with it."""
        buffer = self._buffer
        searched = max(len(buffer) - 2, 0)
        buffer += data
        while buffer:
            if not buffer.startswith(b"HTTP/"):
                opening = bytes(buffer[: _MAX_STRAY + 5])
                stray = min(len(opening) - len(opening.lstrip(_STRAY)), _MAX_STRAY)
                name = opening[stray : stray + 5].upper()
                if not b"HTTP/".startswith(name):
                    self.status = 200
                    return bytes(buffer)
                if len(name) < 5:
                    return None
                if stray:
                    self._skip(stray)
                    searched = 0
            room = max(MAX_HEAD - len(self._interim), 0)
            end = _BLANK_LINE.search(buffer, searched, room)
            if not end:
                self.overflowed = len(buffer) >= room
                del buffer[room:]
                return None
            size = end.end()
            head = bytes(buffer[:size])
            status, headers = parse_head(head)
            if status >= 200 or status == 101:
                self.head, self.status, self.headers = head, status, headers
                return data[len(data) - len(buffer) + size :]
            self._skip(size)
            searched = 0
        return None

    def cut(self) -> None:
        """Keep a head that will never be whole. The status stays 0 unless a final one was read."""
        self.head = bytes(self._buffer)
        stated = _STATUS.match(self.head[:100].decode("latin-1"))
        if stated and int(stated[1]) >= 200:
            # Half a line could be half a Location or half a cookie.
            self.status, self.headers = int(stated[1]), parse_head(self.head.rpartition(b"\n")[0])[1]

    def body_reader(self, method: str = "GET", limit: int = 0) -> BodyReader:
        """The reader for what follows the whole head."""
        if self.head and (method == "HEAD" or self.status in (101, 204, 304)):
            return BodyReader(0)
        if is_chunked(self.headers):
            return BodyReader(chunked=True, limit=limit)
        return BodyReader(declared_length(self.headers), limit=limit)

    def allows_reuse(self) -> bool:
        """Whether the connection may carry another request after this response."""
        headers = self.headers
        if self.status == 101 or ("transfer-encoding" in headers and "content-length" in headers):
            return False
        wishes = tokens(headers, "connection")
        return "close" not in wishes and (self.head.startswith(b"HTTP/1.1") or "keep-alive" in wishes)

    def _skip(self, size: int) -> None:
        self._interim += self._buffer[:size]
        del self._buffer[:size]


class BodyReader:
    """Finds the end of a body and removes its chunk framing.

    With neither *length* nor *chunked*, the body runs to the end of the connection. So does whatever follows a fault
    in the chunk framing, which counts as payload. Reading stops before the payload would pass a *limit* above zero.
    """

    __slots__ = ("_left", "_pending", "_room", "_trailer_size", "broken", "chunked", "chunks", "done", "full", "length")

    def __init__(self, length: int | None = None, *, chunked: bool = False, limit: int = 0) -> None:
        self.length = length
        self.chunked = chunked
        self.done = length == 0  #: The body has ended by its own framing
        self.full = False  #: There is more payload than the limit
        self.broken = False  #: The chunk framing had a fault
        self.chunks = 0
        self._left = 0 if chunked else sys.maxsize if length is None else length  # Of the body, or of this chunk.
        self._room = limit if limit > 0 else sys.maxsize
        self._pending = b""  # The start of a size line, or the last bytes of the trailers.
        self._trailer_size: int | None = None

    @property
    def may_end(self) -> bool:
        """Whether the payload is whole if the connection closes now."""
        if self.broken:
            return not self.chunks  # Chunked in name only.
        if self.chunked:
            return self._trailer_size is not None
        return self.done or self.length is None

    def feed(self, data: bytes) -> tuple[bytes, bytes]:
        """The start of *data* that belongs to the body, and the payload in it."""
        if self.chunked and not self.broken:
            return self._feed_chunks(data)
        payload = self._take(data, 0)
        self.done = not self._left
        return payload, payload

    def _take(self, data: bytes, start: int) -> bytes:
        size = min(len(data) - start, self._left)
        if size > self._room:
            size, self.full = self._room, True
        self._left -= size
        self._room -= size
        return data[start : start + size]

    def _feed_chunks(self, data: bytes) -> tuple[bytes, bytes]:
        carried = len(self._pending)
        text, self._pending = self._pending + data, b""
        pieces = []
        position = 0
        while position < len(text) and not (self.done or self.full):
            if self._left:
                pieces.append(self._take(text, position))
                position += len(pieces[-1])
            elif self._trailer_size is not None:
                position = self._skip_trailers(text, position, self._trailer_size)
            elif line := _SIZE_LINE.match(text, position, position + _MAX_SIZE_LINE):
                position, self._left = line.end(), int(line[1], 16)
                self.chunks += 1
                if not self._left:
                    self._trailer_size = 0
                    position -= 1  # This line's end may be the first half of the blank line.
            elif len(text) - position < _MAX_SIZE_LINE and _SIZE_LINE_START.fullmatch(text, position):
                self._pending, position = text[position:], len(text)
            else:
                self.broken, self._left = True, sys.maxsize
        return data[: max(position - carried, 0)], b"".join(pieces)

    def _skip_trailers(self, text: bytes, start: int, skipped: int) -> int:
        if end := _BLANK_LINE.search(text, start):
            self.done = True
            return end.end()
        self._pending = text[max(start, len(text) - 2) :]
        self._trailer_size = skipped + len(text) - start - len(self._pending)
        self.full = self._trailer_size > MAX_HEAD
        return len(text)


def dechunk(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The payload of a stored chunked body. One that was stored without its framing comes through unchanged."""
    reader = BodyReader(chunked=True)
    for piece in pieces:
        if payload := reader.feed(piece)[1]:
            yield payload
        if reader.done or reader.full:
            return
