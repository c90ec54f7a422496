"""The values that flow through a crawl."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import IO, NamedTuple

#: Header values by lower-case name, in the order received, decoded as Latin-1 so that no byte is lost.
Headers = dict[str, list[str]]

CHUNK_SIZE = 1 << 20
_MIME = re.compile(r"[^\x00-\x20\x7f-\U0010ffff;,]{0,200}")
_HOPS_KEPT = 50


class Status(IntEnum):
    """Heritrix's codes for outcomes that have no HTTP status. Those above zero are successes."""

    DNS_RESOLVED = 1
    WHOIS_ANSWERED = 2001
    NOT_TRIED = 0
    DNS_FAILED = -1
    CONNECT_FAILED = -2
    CONNECTION_LOST = -3
    RUNTIME_ERROR = -5
    HOST_UNRESOLVED = -6
    UNFETCHABLE = -7
    ROBOTS_UNREACHABLE = -61
    PREREQUISITE_FAILED = -62
    OUT_OF_SCOPE = -5000
    BLOCKED_BY_OPERATOR = -5001
    BLOCKED = -5002
    OVER_QUOTA = -5003
    ROBOTS_DENIED = -9998

    @classmethod
    def is_disregard(cls, status: int) -> bool:
        """Whether the URL was left on purpose, as opposed to having failed."""
        return status <= cls.OUT_OF_SCOPE


class Link(NamedTuple):
    """An absolute URL found in a capture."""

    url: str
    hop: str  #: L link, E embed, X guess, R redirect, P prerequisite, I inferred, M manifest, S form
    context: str  #: Where it stood, such as ``img/@src``


@dataclass(slots=True)
class Candidate:
    """A URL, and how the crawl came to it."""

    url: str
    hops: str = ""  #: A letter per step from the seed. Past 50 steps, ``3+`` stands for the first three.
    via: str = ""
    seed: str = ""

    @property
    def depth(self) -> int:
        dropped, _, kept = self.hops.rpartition("+")
        return int(dropped or 0) + len(kept)

    def follow(self, url: str, hop: str) -> Candidate:
        hops = self.hops + hop
        if len(hops) > _HOPS_KEPT:
            hops = f"{self.depth + 1 - _HOPS_KEPT}+{hops[-_HOPS_KEPT:]}"
        return Candidate(url, hops, self.url, self.seed)


class Body:
    """Bytes in memory or in a spool file, which any thread may read any number of times."""

    __slots__ = ("data", "file", "size")

    def __init__(self, data: bytes = b"", file: IO[bytes] | None = None) -> None:
        """*file* is flushed, and is used instead of *data*."""
        self.data = data
        self.file = file
        self.size = os.fstat(file.fileno()).st_size if file else len(data)

    def read(self, limit: int) -> bytes:
        """The first *limit* bytes."""
        return os.pread(self.file.fileno(), min(limit, self.size), 0) if self.file else self.data[:limit]

    def chunks(self) -> Iterator[bytes]:
        if self.file:
            for offset in range(0, self.size, CHUNK_SIZE):
                yield os.pread(self.file.fileno(), CHUNK_SIZE, offset)
        elif self.data:
            yield self.data

    def close(self) -> None:
        if self.file:
            self.file.close()


NO_BODY = Body()


class Place(NamedTuple):
    """Where a record is."""

    file: str  #: The file's final name, without its folder
    offset: int
    length: int


class Original(NamedTuple):
    """The record that holds a payload which a later capture repeats."""

    url: str
    date: str  #: Its ``WARC-Date``
    digest: str
    record_id: str = ""
    file: str = ""


@dataclass(slots=True, eq=False)
class Capture:
    """One exchange as it was on the wire, or the failure to have one."""

    candidate: Candidate
    started: float = 0.0  #: Unix time; zero if nothing was tried
    duration: float = 0.0
    status: int = Status.NOT_TRIED  #: The HTTP or FTP status, or a :class:`Status`
    address: str = ""  #: The IP address that answered; empty behind a proxy
    request: bytes = b""  #: The bytes sent; for FTP, the control conversation
    interim: bytes = b""  #: Any 1xx responses that came before the final one
    head: bytes = b""  #: Status line, headers and blank line; empty unless the response has them
    headers: Headers = field(default_factory=dict)  #: Other protocols give a ``content-type`` here too
    body: Body = NO_BODY  #: The bytes after the head
    payload: Body = NO_BODY  #: The body without chunk framing, still content-encoded
    truncated: str = ""  #: ``length``, ``time``, ``disconnect`` or ``unspecified``, as in ``WARC-Truncated``
    error: str = ""  #: For people: why there is no response, or only a part of one
    annotations: list[str] = field(default_factory=list)  #: For crawl.log, and the metadata record
    warc_fields: dict[str, str] = field(default_factory=dict)  #: Further headers for the response record

    # Set by the steps that follow the fetch.
    unpacked: bytes = b""  #: The whole content of a compressed payload, kept so that it is decoded only once
    links: list[Link] = field(default_factory=list)
    bad_links: list[str] = field(default_factory=list)  #: References that are not URLs
    charset: str = ""
    digest: str = ""  #: Of the payload: ``sha1:`` and base 32
    original: Original | None = None  #: Set if the job already holds this payload, or the status is 304
    record_id: str = ""
    place: Place | None = None

    @property
    def url(self) -> str:
        return self.candidate.url

    @property
    def is_http(self) -> bool:
        return self.candidate.url.startswith("http")

    @property
    def mime(self) -> str:
        """The declared media type without its parameters, in printable ASCII; empty if there is none."""
        match = _MIME.match(self.header("content-type"))
        return match[0] if match else ""

    def header(self, name: str) -> str:
        """The first value of the response header with this lower-case name, or an empty string."""
        values = self.headers.get(name)
        return values[0] if values else ""

    def close(self) -> None:
        """Free the spool files and the decoded content."""
        self.body.close()
        self.payload.close()
        self.unpacked = b""
