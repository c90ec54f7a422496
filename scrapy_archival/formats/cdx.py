"""CDXJ and CDX index lines. Ours are those of ``cdxj-indexer --post-append``, which is what pywb replays."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from json.encoder import encode_basestring_ascii as _quoted
from pathlib import Path
from typing import NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.cdx_key import index_key
from scrapy_archival.formats.cdx_post import KEYED_METHODS, body_query, keyed_url
from scrapy_archival.formats.fields import one_word
from scrapy_archival.formats.http import has_checkable_payload
from scrapy_archival.formats.layout import WARC_SUFFIXES
from scrapy_archival.formats.stamps import bare_digest, digits14
from scrapy_archival.model import Capture, Headers, Place

REVISIT_MIME = "warc/revisit"
#: What these give is a ``response`` record; anything else without an HTTP head is a ``resource``.
FETCHED_SCHEMES = frozenset({"http", "https", "dns", "ftp", "ftps", "sftp", "whois"})
CDX_LEGEND = b" CDX N b a m s k r M S V g\n"

KEYED_STARTS = tuple(f"{method} ".encode() for method in KEYED_METHODS)
_MIME = re.compile(r"[^;\s]*")
_CONTENT_TYPE = re.compile(rb"\ncontent-type:[ \t]*([^\r\n]*)", re.IGNORECASE)
# A legend's letters for each field, the best first.
_LETTERS = {
    "timestamp": "b",
    "url": "aA",
    "mime": "m",
    "status": "s",
    "digest": "kcK",
    "length": "S",
    "offset": "Vv",
    "filename": "g",
}
_LEGENDS_BY_WIDTH = {9: "NbamskrVg", 10: "NbamskrMVg", 11: "NbamskrMSVg"}


class IndexEntry(NamedTuple):
    """One line of an index. What the line does not say is empty, or zero."""

    key: str
    timestamp: str  #: 14 digits
    url: str
    mime: str | None  #: ``warc/revisit`` for a revisit; ``None`` if there is no ``Content-Type``
    status: int
    digest: str  #: With its label, such as ``sha1:``
    place: Place
    method: str = ""  #: Only for a POST or PUT
    body_query: str = ""

    @property
    def is_revisit(self) -> bool:
        return self.mime == REVISIT_MIME

    def with_request(self, request: bytes) -> IndexEntry:
        """The entry for the answer to *request*, which differs if that has a body."""
        if not request.startswith(KEYED_STARTS):
            return self
        head, _, body = request.partition(b"\r\n\r\n")
        method = head.partition(b" ")[0].decode()
        content_type = _CONTENT_TYPE.search(head)
        query = body_query(content_type[1].decode("latin-1") if content_type else "", body)
        return self._replace(key=index_key(keyed_url(self.url, method, query)), method=method, body_query=query)

    def cdxj(self) -> bytes:
        key, timestamp, url, mime, status, digest, (file, offset, length), method, query = self
        mime_field = "" if mime is None else f', "mime": {_quoted(mime)}'
        status_field = f', "status": "{status}"' if status else ""
        digest_field = f', "digest": {_quoted(digest)}' if digest else ""
        request_fields = f', "requestBody": {_quoted(query)}, "method": "{method}"' if method else ""
        return (
            f'{key} {timestamp} {{"url": {_quoted(url)}{mime_field}{status_field}{digest_field}, '
            f'"length": "{length}", "offset": "{offset}", "filename": {_quoted(file)}{request_fields}}}\n'
        ).encode(errors="backslashreplace")

    def cdx(self) -> bytes:
        """The eleven fields of :data:`CDX_LEGEND`."""
        file, offset, length = self.place
        digest = bare_digest(self.digest)
        described = (self.key, self.timestamp, self.url, self.mime or "-", self.status or "-", digest or "-")
        fields = (*described, "-", "-", length, offset, file.replace(" ", "%20"))
        return (" ".join(map(str, fields)) + "\n").encode(errors="backslashreplace")


def index_mime(content_type: str) -> str:
    match = _MIME.match(content_type)
    return match[0] if match else ""


def response_mime(headers: Headers) -> str | None:
    types = headers.get("content-type")
    return index_mime(types[0]) if types else None


def cdxj_line(capture: Capture) -> bytes:
    """The line for a capture that has just been written to a WARC or ARC file; empty if it was not."""
    place = capture.place
    if place is None:
        return b""
    url, digest, request = one_word(capture.url), capture.digest, capture.request
    mime, status = (response_mime(capture.headers), capture.status) if capture.head else (None, 0)
    is_arc = not place.file.endswith(WARC_SUFFIXES)
    if capture.body is not capture.payload and (is_arc or not has_checkable_payload(capture)):
        # Such a record states no digest, and indexers then hash its body as it is stored, chunk framing and all.
        from scrapy_archival.formats.warc import payload_digest

        digest = payload_digest(capture.body)
    if is_arc:  # It has neither requests nor revisits.
        request = b""
    elif capture.original:
        mime, digest = REVISIT_MIME, capture.original.digest
        if status == 304:  # Its record has no HTTP head.
            status = 0
    elif not capture.head and url.partition(":")[0] not in FETCHED_SCHEMES:
        mime = index_mime(capture.header("content-type") or "application/octet-stream")
    entry = IndexEntry(index_key(url), digits14(capture.started), url, mime, status, digest, place)
    return entry.with_request(request).cdxj()


def read_index(path: Path) -> Iterator[IndexEntry]:
    """The entries of a CDXJ file, or of a CDX file with any legend, plain or gzipped."""
    with path.open("rb") as file, gzip.open(file) as inflated:
        try:
            yield from parse_index(inflated if file.peek(2).startswith(b"\x1f\x8b") else file, str(path))
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ArchiveError(f"{path} is damaged ({error}). Make it again with scrapy-archival index.") from None


def parse_index(lines: Iterable[bytes], name: str) -> Iterator[IndexEntry]:
    legend = ""
    for number, data in enumerate(lines, 1):
        line = data.decode("utf-8-sig", errors="replace").strip()
        if line.startswith(("CDX ", "CDX\t")):
            legend = "".join(line.split()[1:])
        elif line and not line.startswith(("!", "#", "@")):
            try:
                yield _entry(_cdxj_fields(line) if line.endswith("}") else _cdx_fields(line, legend))
            except (ValueError, KeyError, TypeError):
                raise ArchiveError(
                    f"{name}: line {number} is neither CDXJ nor CDX with a URL and a time: {line[:80]!r}. "
                    "Make the index again with scrapy-archival index."
                ) from None


def _cdxj_fields(line: str) -> dict[str, str]:
    key, timestamp, text = line.split(" ", 2)
    fields = {name: str(value) for name, value in dict(json.loads(text)).items()}
    return fields | {"key": key, "timestamp": timestamp}


def _cdx_fields(line: str, legend: str) -> dict[str, str]:
    values = line.split()
    legend = legend or _LEGENDS_BY_WIDTH[len(values)]
    # A file's name comes last, and may hold spaces.
    by_letter = dict(zip(legend, line.split(None, len(legend) - 1), strict=True))
    return {
        name: by_letter[letter]
        for name, letters in _LETTERS.items()
        for letter in reversed(letters)
        if by_letter.get(letter, "-") != "-"
    }


def _entry(fields: dict[str, str]) -> IndexEntry:
    url, timestamp, digest = fields["url"], fields["timestamp"], fields.get("digest", "").strip("-")
    if not timestamp.isdecimal():
        raise ValueError(timestamp)
    status, offset, length = (
        int(value) if (value := fields.get(name, "")).isdecimal() else 0 for name in ("status", "offset", "length")
    )
    return IndexEntry(
        fields.get("key") or index_key(url),
        timestamp[:14],
        url,
        fields.get("mime"),
        status,
        f"sha1:{digest}" if digest and ":" not in digest else digest,
        Place(fields.get("filename", ""), offset, length),
        fields.get("method", ""),
        fields.get("requestBody", ""),
    )
