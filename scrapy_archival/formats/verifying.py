"""Checking one record against what its own header says."""

from __future__ import annotations

import hashlib
import re
from base64 import b32encode, b64encode, urlsafe_b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Protocol, Self

from scrapy_archival.formats.http import BodyReader, is_chunked
from scrapy_archival.formats.indexing import Summary, is_indexed, keyed_request
from scrapy_archival.formats.reading import split_head
from scrapy_archival.formats.reading_captures import MAX_COMPANION
from scrapy_archival.formats.reading_heads import FIELDS_TYPE, Record, date_seconds
from scrapy_archival.formats.stamps import sha1_label

_THREADED_SIZE = 4 << 20
_ALGORITHMS = ("sha1", "sha256", "sha512", "sha384", "sha224", "md5")
_USUAL_LABEL = re.compile(r"sha1:[A-Z2-7]{32}")
_AS_DIGITS = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"0123456789abcdefghijklmnopqrstuv")
_REQUIRED_FIELDS = ("WARC-Type", "WARC-Date", "WARC-Record-ID")
_REQUIRED = frozenset(map(str.lower, _REQUIRED_FIELDS))
_REDIRECTED_EMBED = re.compile(rb"hopsFromSeed: \S*ER*\r?\n")


class _Hash(Protocol):
    def update(self, data: bytes, /) -> None: ...

    def digest(self) -> bytes: ...

    def copy(self) -> Self: ...


@dataclass(slots=True)
class Findings:
    problems: list[str] = field(default_factory=list)
    summary: Summary | None = None  #: For a record that is indexed
    payload_digest: str = ""  #: As a crawl.log gives it, if that is not the summary's
    request: bytes = b""  #: For a request whose body counts in the index key
    embeds: list[bytes] | None = None  #: For metadata with a capture's links: the URLs of what that embeds


def examine(record: Record, block: Iterator[bytes]) -> Findings:
    """For :func:`~scrapy_archival.formats.reading.read_records`."""
    if record.length < _THREADED_SIZE:
        return _examine(record, block)
    block = _read_ahead(block)
    findings = _examine(record, block)
    for _ in block:  # The other thread must be done before the reader goes on, and any damage that it met be raised.
        pass
    return findings


def _read_ahead(block: Iterator[bytes]) -> Iterator[bytes]:
    """Another thread inflates the next piece while this one is hashed."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, block, b"")
        while piece := coming.result():
            coming = thread.submit(next, block, b"")
            yield piece


def _examine(record: Record, block: Iterator[bytes]) -> Findings:
    findings = Findings()
    if not record.is_arc:
        _check_fields(record, findings)
    label = record.fields.get("warc-block-digest", "")
    whole = _hash_for(label, record) if label else None
    if whole:
        block = _hashed(block, whole)
    if is_indexed(record):
        _check_payload(record, block, findings)
    elif record.type == "request":
        findings.request = keyed_request(block)
    elif record.type == "metadata" and record.content_type == FIELDS_TYPE and record.length <= MAX_COMPANION:
        findings.embeds = _embeds(b"".join(block))
    if whole:
        for _ in block:
            pass
        if not _spells(label, whole):
            findings.problems.append("its block does not match WARC-Block-Digest")
    return findings


def _check_fields(record: Record, findings: Findings) -> None:
    if not record.fields.keys() >= _REQUIRED:
        findings.problems += [f"it has no {name}" for name in _REQUIRED_FIELDS if name.lower() not in record.fields]
    if not record.url and record.type in ("response", "revisit", "resource", "request"):
        findings.problems.append("it has no WARC-Target-URI")


def _check_payload(record: Record, block: Iterator[bytes], findings: Findings) -> None:
    if record.date and not date_seconds(record.date):
        findings.problems.append(f"its date, {record.date!r}, is no date")
    head, start = split_head(record, block)
    label = record.fields.get("warc-payload-digest", "")
    findings.summary = Summary(head, label)
    if record.type == "revisit" or "warc-segment-number" in record.fields:
        return
    stored = _hash_for(label or "sha1:", record)
    if not stored:
        return
    # The standard leaves chunk framing out of the payload; Heritrix, Wget and warcio count it in.
    dechunked, chunks = (stored.copy(), BodyReader(chunked=True)) if is_chunked(head.headers) else (stored, None)
    for piece in chain((start,), block):
        stored.update(piece)
        if chunks and not (chunks.done or chunks.full):
            dechunked.update(chunks.feed(piece)[1])
    if not label:
        findings.summary = Summary(head, sha1_label(stored.digest()))
        findings.payload_digest = sha1_label(dechunked.digest())
    elif not (_spells(label, dechunked) or _spells(label, stored)):
        findings.problems.append("its payload does not match WARC-Payload-Digest")


def _embeds(fields: bytes) -> list[bytes] | None:
    """The outlinks that are embeds, and the target of an embed that is a redirect."""
    about, _, outlinks = fields.partition(b"outlink:")
    if not outlinks:  # Perhaps none were looked for, as in a conversion from ARC or when recording alone.
        return None
    embeds = _outlinks(outlinks, b" E ")
    return embeds + _outlinks(outlinks, b" R ") if _REDIRECTED_EMBED.search(about) else embeds


def _outlinks(lines: bytes, hop: bytes) -> list[bytes]:
    return [before.rpartition(b" ")[2] for before in lines.split(hop)[:-1]]


def _hash_for(label: str, record: Record) -> _Hash | None:
    if label.startswith("sha1:"):
        return hashlib.sha1()
    algorithm = label.partition(":")[0].lower().replace("-", "")
    if algorithm in _ALGORITHMS:
        return hashlib.new(algorithm)
    record.flaws.append(f"a digest is of an unknown kind, {algorithm[:20]!r}, and is not checked")
    return None


def _hashed(block: Iterator[bytes], digest: _Hash) -> Iterator[bytes]:
    for chunk in block:
        digest.update(chunk)
        yield chunk


def _spells(label: str, digest: _Hash) -> bool:
    """Whether *label* gives *digest*, in any of the encodings that are in use."""
    raw = digest.digest()
    if _USUAL_LABEL.fullmatch(label):
        return int(label.encode()[5:].translate(_AS_DIGITS), 32) == int.from_bytes(raw)
    value = label.partition(":")[2].rstrip("=").encode()
    if value.lower() in (raw.hex().encode(), b32encode(raw).rstrip(b"=").lower()):
        return True
    return value in (b64encode(raw).rstrip(b"="), urlsafe_b64encode(raw).rstrip(b"="))
