"""Records put back together as the captures that they were written from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote_to_bytes

from scrapy_archival.formats.http import MAX_HEAD, HeadReader, dechunk, is_chunked, parse_head
from scrapy_archival.formats.reading import OnDamage, read_records, refuse, split_head, spooled
from scrapy_archival.formats.reading_heads import CAPTURE_TYPES, FIELDS_TYPE, Record, bare_uri, date_seconds
from scrapy_archival.formats.reading_streams import ArchiveFile
from scrapy_archival.model import Body, Candidate, Capture, Link, Original, Status

T = TypeVar("T")
#: A record, its HTTP head if it has one, and the rest of its block.
Parsed = tuple[Record, tuple[HeadReader, Body]]

#: The most that is kept of a request, or of the metadata about a capture.
MAX_COMPANION = 64 * MAX_HEAD
_MAX_GROUP = 8
_STATUS_BY_SCHEME = {"dns": Status.DNS_RESOLVED, "whois": Status.WHOIS_ANSWERED}


class _GroupEndedError(Exception):
    pass


def read_captures(file: ArchiveFile | Path, on_damage: OnDamage = refuse, offset: int = 0) -> Iterator[Capture]:
    """A capture for each response, resource and revisit. A revisit has its ``original``, and no payload."""
    for group in grouped(read_records(file, parsed, on_damage, offset)):
        if capture := as_capture(group):
            yield capture


def capture_at(file: ArchiveFile, offset: int, on_damage: OnDamage = refuse) -> Capture | None:
    """The capture whose record is at *offset*, read without touching the block of the one after it."""
    group: list[Parsed] = []

    def read_block(record: Record, block: Iterator[bytes]) -> tuple[HeadReader, Body]:
        if group and not _belongs(record, group):
            raise _GroupEndedError
        return parsed(record, block)

    with suppress(_GroupEndedError):
        for item in read_records(file, read_block, on_damage, offset):
            group.append(item)
            if len(group) > 2 and group[1][0].type == "request" and _is_description(item):
                break  # That is all of a capture, so the next need not be inflated to see that it is another.
    return as_capture(group) if group and group[0][0].place.offset == offset else None


def _is_description(item: Parsed) -> bool:
    """Whether this is the metadata that ends a capture, and not one of the HTTP heads that are kept before it."""
    record, (_, block) = item
    return record.content_type == FIELDS_TYPE and not block.read(20).startswith((b"interim:", b"notModified:"))


def parsed(record: Record, block: Iterator[bytes]) -> tuple[HeadReader, Body]:
    head, start = split_head(record, block)
    return head, spooled(record, chain((start,), block))


def grouped(records: Iterable[tuple[Record, T]]) -> Iterator[list[tuple[Record, T]]]:
    """Each run of records that are about one exchange. It has at most one of the :data:`CAPTURE_TYPES`."""
    group: list[tuple[Record, T]] = []
    for item in records:
        if group and not _belongs(item[0], group):
            yield group
            group = []
        group.append(item)
    if group:
        yield group


def _belongs(record: Record, group: list[tuple[Record, T]]) -> bool:
    if record.url != group[0][0].url or len(group) == _MAX_GROUP:
        return False
    own_id, partner = record.fields.get("warc-record-id"), record.fields.get("warc-concurrent-to")
    is_capture = record.type in CAPTURE_TYPES
    is_linked, has_links = False, bool(partner)
    for other, _ in group:
        if other.type in CAPTURE_TYPES if is_capture else other.type == record.type == "request":
            return False
        others_partner = other.fields.get("warc-concurrent-to")
        if partner and partner in (other.fields.get("warc-record-id"), others_partner):
            is_linked = True
        elif others_partner:
            is_linked, has_links = is_linked or others_partner == own_id, True
    return is_linked or not has_links


def as_capture(group: list[Parsed]) -> Capture | None:
    """``None`` if the group has nothing that a URL gave."""
    main = next((item for item in group if item[0].type in CAPTURE_TYPES), None)
    capture = main and bare_capture(main[0], *main[1])
    for record, (_, block) in group:
        if record.type not in CAPTURE_TYPES:
            if capture:
                _join(capture, record, block.read(MAX_COMPANION))
            block.close()
    return capture


def bare_capture(record: Record, head: HeadReader, body: Body) -> Capture:
    """What one record says by itself."""
    fields = record.fields
    capture = Capture(
        Candidate(record.url),
        started=date_seconds(record.date),
        status=head.status or _STATUS_BY_SCHEME.get(record.url.partition(":")[0], 200),
        address=fields.get("warc-ip-address", "").strip("-"),
        interim=head.interim,
        head=head.head,
        headers=head.headers,
        body=body,
        payload=spooled(record, dechunk(body.chunks())) if is_chunked(head.headers) else body,
        digest=fields.get("warc-payload-digest", ""),
        record_id=fields.get("warc-record-id", ""),
        place=record.place,
    )
    if not head.head and record.content_type and not record.content_type.startswith(("application/http", "no-type")):
        capture.headers = {"content-type": [record.content_type]}
    if record.type == "revisit":
        capture.original = original_of(record)
        if is_not_modified(record):
            capture.status = 304
    else:
        capture.truncated = fields.get("warc-truncated", "unspecified" if record.damaged else "")
    return capture


def is_not_modified(revisit: Record) -> bool:
    return "server-not-modified" in revisit.fields.get("warc-profile", "")


def original_of(revisit: Record) -> Original:
    """What a revisit says of its original. Old ones say little: that it has the same URL, and perhaps its digest."""
    fields = revisit.fields
    digest = fields.get("warc-payload-digest", "")
    date = fields.get("warc-refers-to-date", "")
    return Original(
        bare_uri(fields.get("warc-refers-to-target-uri", "")) or revisit.url,
        date,
        # Heritrix gives the digest of the 304's own empty body.
        "" if is_not_modified(revisit) and not date else digest,
        fields.get("warc-refers-to", ""),
    )


def _join(capture: Capture, record: Record, block: bytes) -> None:
    if record.content_type == FIELDS_TYPE:
        _join_fields(capture, block.decode(errors="replace"))
    elif record.type == "request" or not capture.is_http:
        capture.request = block


def _join_fields(capture: Capture, text: str) -> None:
    candidate = capture.candidate
    for line in text.split("\n"):
        name, _, value = line.partition(":")
        value = value.strip()
        match name:
            case "outlink":
                url, hop, context, *_ = *value.split(" ", 2), "", ""
                capture.links.append(Link(url, hop, context))
            case "interim":
                capture.interim = unquote_to_bytes(value)
            case "notModified":
                capture.head = unquote_to_bytes(value)
                capture.headers = parse_head(capture.head)[1]
            case "badLink":
                capture.bad_links.append(value)
            case "seed":
                candidate.seed = candidate.url
            case "via":
                candidate.via = value
            case "hopsFromSeed":
                candidate.hops = value
            case "sourceTag":
                candidate.seed = value
            case "fetchTimeMs" if value.isdecimal() and len(value) < 20:
                capture.duration = int(value) / 1000
            case "ftpFetchStatus" if value.isdecimal() and len(value) == 3:
                capture.status = int(value)
            case "charsetForLinkExtraction":
                capture.charset = value
            case "annotations":
                capture.annotations = [note.replace("%2C", ",") for note in value.split(",")]
