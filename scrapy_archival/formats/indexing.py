"""Index entries from the records of archive files."""

from __future__ import annotations

from collections.abc import Iterator
from hashlib import sha1
from typing import NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.cdx import (
    FETCHED_SCHEMES,
    KEYED_STARTS,
    REVISIT_MIME,
    IndexEntry,
    index_mime,
    response_mime,
)
from scrapy_archival.formats.cdx_key import index_key
from scrapy_archival.formats.http import HeadReader
from scrapy_archival.formats.reading import OnDamage, read_records, split_head
from scrapy_archival.formats.reading_captures import MAX_COMPANION, grouped
from scrapy_archival.formats.reading_heads import FIELDS_TYPE, Record
from scrapy_archival.formats.reading_streams import ArchiveFile
from scrapy_archival.formats.stamps import sha1_label


class Summary(NamedTuple):
    """What an index says of a record's block."""

    head: HeadReader
    digest: str


def index_entries(file: ArchiveFile, on_damage: OnDamage) -> Iterator[IndexEntry]:
    """In the order of the file."""
    for group in grouped(read_records(file, _summary_or_request, on_damage)):
        request = next((content for _, content in group if isinstance(content, bytes)), b"")
        for record, content in group:
            if isinstance(content, Summary):
                yield entry_for(record, content).with_request(request)


def addressable_entries(file: ArchiveFile, on_damage: OnDamage) -> Iterator[IndexEntry]:
    """For an index that other programs will use, which go straight to a record's offset."""
    for entry in index_entries(file, on_damage):
        if not entry.place.length:
            raise ArchiveError(
                f"{file.label} is not gzipped record by record, so no offset leads to one. "
                "Rewrite it with scrapy-archival convert."
            )
        yield entry


def is_indexed(record: Record) -> bool:
    if record.type in ("response", "revisit"):
        return bool(record.url)
    if record.type not in ("resource", "metadata") or record.content_type == FIELDS_TYPE or not record.url:
        return False
    # Notes on a capture, such as an FTP conversation, share its URL and time, and would be replayed in its stead.
    is_note = "warc-concurrent-to" in record.fields and record.url.partition(":")[0] in FETCHED_SCHEMES
    return record.type == "resource" or not is_note


def entry_for(record: Record, summary: Summary) -> IndexEntry:
    head = summary.head
    mime: str | None = REVISIT_MIME
    if record.type == "response":
        mime = response_mime(head.headers)
    elif record.type != "revisit":
        mime = index_mime(record.content_type) if "content-type" in record.fields else None
    status = head.status if head.head else 0
    return IndexEntry(index_key(record.url), record.timestamp, record.url, mime, status, summary.digest, record.place)


def keyed_request(block: Iterator[bytes]) -> bytes:
    """The block of a request record, if it is one whose body counts in the key."""
    request = bytearray()
    for chunk in block:
        request += chunk
        if len(request) > MAX_COMPANION or (len(request) > 4 and not request.startswith(KEYED_STARTS)):
            break
    return bytes(request) if request.startswith(KEYED_STARTS) else b""


def _summary_or_request(record: Record, block: Iterator[bytes]) -> Summary | bytes | None:
    if record.type == "request":
        return keyed_request(block)
    if not is_indexed(record):
        return None
    head, start = split_head(record, block)
    digest = record.fields.get("warc-payload-digest", "")
    if not digest and record.type != "revisit":
        body = sha1(start)
        for chunk in block:
            body.update(chunk)
        digest = sha1_label(body.digest())
    return Summary(head, digest)
