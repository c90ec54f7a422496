"""WARC records, framed around the bytes that were on the wire."""

from __future__ import annotations

import os
import random
import re
import time
import uuid
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha1
from string import punctuation
from urllib.parse import quote

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.cdx import FETCHED_SCHEMES
from scrapy_archival.formats.crawl_log import annotation_list
from scrapy_archival.formats.fields import one_line, one_word
from scrapy_archival.formats.gzip_member import WHOLE_SIZE, member, member_pieces
from scrapy_archival.formats.http import has_checkable_payload
from scrapy_archival.formats.outputs import SOFTWARE, CrawlInfo, Outputs, Series
from scrapy_archival.formats.reading_heads import FIELDS_TYPE
from scrapy_archival.formats.stamps import iso_milliseconds, iso_seconds, sha1_label
from scrapy_archival.model import NO_BODY, Body, Capture, Original, Place

VERSIONS = ("1.0", "1.1")

_END = b"\r\n\r\n"
_HTTP_RESPONSE = "application/http; msgtype=response"
_UNKNOWN_TYPE = "application/octet-stream"
_QUICKLY_HASHED = 32 << 10
_HASH_SLICE = 2047
_UNESCAPED = " " + punctuation.replace("%", "")
_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9_.-]")

# Not the shared generator, which a user's code may seed; nor os.urandom, which hands the GIL over.
_random = random.Random()
os.register_at_fork(after_in_child=_random.seed)


def new_record_id() -> str:
    """A random UUID whose last digit is 0. The records that go with it count that digit up."""
    digits = f"{_random.getrandbits(116):029x}"
    return f"<urn:uuid:{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-8{digits[15:18]}-{digits[18:]}0>"


def payload_digest(body: Body) -> str:
    digest = sha1()
    for chunk in _hashable_chunks(body):
        digest.update(chunk)
    return sha1_label(digest.digest())


class WarcWriter:
    """Writes a capture as a response, revisit or resource record and those that describe it."""

    def __init__(self, info: CrawlInfo, prefix: str = "WEB", max_size: int = 10**9, version: str = "1.1") -> None:
        if version not in VERSIONS:
            raise ArchiveError(f"WARC version {version!r} cannot be written. Choose {' or '.join(VERSIONS)}.")
        self._info = info
        self._version = version
        self._stamp = iso_seconds if version == "1.0" else iso_milliseconds
        self._series = Series("warcs", prefix, ".warc.gz", max_size, self._warcinfo)

    def date(self, capture: Capture) -> str:
        """The ``WARC-Date`` of the records of *capture*."""
        return self._stamp(capture.started)

    def write(self, capture: Capture, outputs: Outputs) -> bool:
        if not capture.record_id:
            capture.record_id = new_record_id()
        file = outputs.file(self._series)
        shared = f"WARC-Target-URI: {one_word(capture.url)}\r\nWARC-Date: {self.date(capture)}\r\n"
        before, after = self._companions(capture, shared)
        start, body = self._main_record(capture, f"{shared}WARC-Warcinfo-ID: {_warcinfo_id(file.name)}\r\n")
        offset = file.size + len(before)
        if body.size > WHOLE_SIZE:
            file.write(before)
            for piece in member_pieces(start, body, _END):
                file.write(piece)
            length = file.size - offset
            file.write(after)
        else:
            record = member(start, body.read(body.size), _END)
            length = len(record)
            file.write(b"".join((before, record, after)))
        capture.place = Place(file.name, offset, length)
        return True

    def _main_record(self, capture: Capture, fields: str) -> tuple[bytes, Body]:
        """The record as far as the end of the HTTP head, and the rest of its block."""
        original = capture.original
        head = b"" if _is_not_modified(capture) else capture.head
        body = NO_BODY if original else capture.body
        block_digest = _hash_block(capture, head, body)
        if capture.address:
            fields += f"WARC-IP-Address: {one_word(capture.address)}\r\n"
        if original:
            kind = "revisit"
            fields += self._revisit_fields(capture, original)
        else:
            kind = "response" if head or capture.url.partition(":")[0] in FETCHED_SCHEMES else "resource"
            if has_checkable_payload(capture):
                fields += f"WARC-Payload-Digest: {capture.digest}\r\n"
            if capture.truncated:
                fields += f"WARC-Truncated: {capture.truncated}\r\n"
        if capture.warc_fields:
            fields += _field_lines(capture.warc_fields.items())
        header = self._header(
            kind, capture.record_id, fields, _content_type(capture), block_digest, len(head) + body.size
        )
        return header + head, body

    def _revisit_fields(self, capture: Capture, original: Original) -> str:
        not_modified = _is_not_modified(capture)
        profile = "server-not-modified" if not_modified else "identical-payload-digest"
        whole_seconds, fraction, _ = original.date.partition(".")
        fields = [
            ("WARC-Profile", f"http://netpreserve.org/warc/{self._version}/revisit/{profile}"),
            ("WARC-Payload-Digest", original.digest),
            ("WARC-Refers-To", original.record_id),
            ("WARC-Refers-To-Target-URI", one_word(original.url)),
            ("WARC-Refers-To-Date", f"{whole_seconds}Z" if fraction and self._version == "1.0" else original.date),
        ]
        if not_modified:
            fields += [("WARC-Etag", capture.header("etag")), ("WARC-Last-Modified", capture.header("last-modified"))]
        else:
            fields.append(("WARC-Truncated", "length"))
        return _field_lines(fields)

    def _companions(self, capture: Capture, shared: str) -> tuple[bytes, bytes]:
        """The compressed records that go before the main one, and those that go after it."""
        record_id = capture.record_id
        # IDs that differ in one digit cost less to make and to store.
        stem = (record_id if record_id.endswith("0>") else new_record_id())[:-2]
        fields = f"{shared}WARC-Concurrent-To: {record_id}\r\n"
        before = after = b""
        if capture.request:
            said = f"{fields}WARC-Masked: credentials\r\n" if "masked" in capture.annotations else fields
            if capture.is_http:
                after = self._record("request", f"{stem}1>", said, "application/http; msgtype=request", capture.request)
            else:
                kind = "text/x-ftp-control-conversation" if "ftp" in capture.url[:4] else "text/plain"
                before = self._record("metadata", f"{stem}1>", said, kind, capture.request)
        if capture.interim:
            after += self._record("metadata", f"{stem}2>", fields, FIELDS_TYPE, _head_field("interim", capture.interim))
        if capture.head and _is_not_modified(capture):
            # In the revisit record, replay tools would serve this head in place of the original's.
            after += self._record(
                "metadata", f"{stem}4>", fields, FIELDS_TYPE, _head_field("notModified", capture.head)
            )
        return before, after + self._record("metadata", f"{stem}3>", fields, FIELDS_TYPE, _metadata(capture))

    def _warcinfo(self, name: str) -> bytes:
        info, version = self._info, self._version
        specification = f"https://iipc.github.io/warc-specifications/specifications/warc-format/warc-{version}/"
        block = _field_lines(
            [
                ("software", SOFTWARE),
                ("hostname", os.uname().nodename),
                ("format", f"WARC File Format {version}"),
                ("conformsTo", specification),
                ("operator", info.operator),
                ("isPartOf", info.collection),
                ("description", info.description),
                ("robots", info.robots),
                ("http-header-user-agent", info.user_agent),
            ]
        )
        fields = _field_lines([("WARC-Date", self._stamp(time.time())), ("WARC-Filename", name)])
        return self._record("warcinfo", _warcinfo_id(name), fields, FIELDS_TYPE, block.encode())

    def _record(self, kind: str, record_id: str, fields: str, content_type: str, block: bytes) -> bytes:
        digest = sha1_label(sha1(block).digest())
        return member(self._header(kind, record_id, fields, content_type, digest, len(block)), block, _END)

    def _header(self, kind: str, record_id: str, fields: str, content_type: str, digest: str, length: int) -> bytes:
        return (
            f"WARC/{self._version}\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {record_id}\r\n{fields}"
            f"WARC-Block-Digest: {digest}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\n\r\n"
        ).encode()


@lru_cache(maxsize=16)
def _warcinfo_id(file_name: str) -> str:
    """Made from the file's name, which is unique, so that a writer has nothing to remember."""
    return f"<{uuid.uuid5(uuid.NAMESPACE_URL, one_line(file_name)).urn}>"


def _hash_block(capture: Capture, head: bytes, body: Body) -> str:
    """The digest of *head* and *body*. Also gives the capture its own digest, from the same read if it can."""
    if not head and body is capture.payload:
        digest = payload_digest(body)
        capture.digest = capture.digest or digest
        return digest
    block = sha1(head)
    payload = sha1() if not capture.digest and body is capture.payload else None
    for chunk in _hashable_chunks(body):
        block.update(chunk)
        if payload:
            payload.update(chunk)
    if not capture.digest:
        capture.digest = sha1_label(payload.digest()) if payload else payload_digest(capture.payload)
    return sha1_label(block.digest())


def _hashable_chunks(body: Body) -> Iterable[bytes]:
    """A small body comes in slices that hashlib takes without freeing the GIL, which costs more to win back."""
    if body.size > _QUICKLY_HASHED:
        return body.chunks()
    data = body.read(body.size)
    return [data[start : start + _HASH_SLICE] for start in range(0, body.size, _HASH_SLICE)]


def _is_not_modified(capture: Capture) -> bool:
    return capture.status == 304 and capture.original is not None


def _content_type(capture: Capture) -> str:
    if capture.head:
        return _HTTP_RESPONSE
    return one_line(capture.header("content-type")) or _UNKNOWN_TYPE


def _field_lines(fields: Iterable[tuple[str, str]]) -> str:
    """A line for each field that has a value."""
    return "".join([f"{_NOT_IN_NAME.sub('-', name)}: {one_line(value)}\r\n" for name, value in fields if value])


def _head_field(name: str, head: bytes) -> bytes:
    """HTTP heads as one percent-encoded field. pywb would replay a record of any other type in place of the page."""
    return f"{name}: {quote(head, _UNESCAPED)}\r\n".encode()


def _metadata(capture: Capture) -> bytes:
    candidate = capture.candidate
    if candidate.hops:
        origin = (("via", candidate.via), ("hopsFromSeed", candidate.hops), ("sourceTag", candidate.seed))
        lines = [f"{name}: {value}" for name, value in origin if value]
    else:
        lines = ["seed:"]
    lines.append(f"fetchTimeMs: {round(capture.duration * 1000)}")
    if capture.url.startswith("ftp"):
        lines.append(f"ftpFetchStatus: {capture.status}")
    if capture.charset:
        lines.append(f"charsetForLinkExtraction: {capture.charset}")
    if capture.annotations:
        lines.append(f"annotations: {annotation_list(capture)}")
    lines += [f"outlink: {url} {hop} {context}" for url, hop, context in capture.links]
    lines += [f"badLink: {text}" for text in capture.bad_links]
    return "\r\n".join([*map(one_line, lines), ""]).encode()
