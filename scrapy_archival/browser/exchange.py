"""What a page asks for, and what it is given."""

from __future__ import annotations

import hashlib
from typing import NamedTuple, Protocol

from scrapy_archival.content import decoded
from scrapy_archival.model import Capture

LARGEST_ANSWER = 48 << 20  #: The browser's pipe takes 100 MB at a time, in base 64. More is archived, but not shown.

Fields = tuple[tuple[str, str], ...]

# The body is given whole and decoded, and nothing is to be sent or connected to on the site's say-so.
_WITHHELD = frozenset(
    {"alt-svc", "connection", "content-encoding", "content-length", "nel", "report-to", "transfer-encoding"}
    | {"clear-site-data", "reporting-endpoints", "strict-transport-security"}
)
_PAGE_TYPES = ("text/html", "application/xhtml+xml")


class Question(NamedTuple):
    url: str
    method: str = "GET"
    headers: Fields = ()
    body: bytes = b""

    def name(self, url_key: str) -> str:
        """What tells it from other requests, given what tells its URL from others."""
        return url_key if self.method == "GET" else f"{self.method} {url_key} {hashlib.sha256(self.body).hexdigest()}"


class Answer(NamedTuple):
    status: int
    headers: Fields = ()
    body: bytes = b""


class UnansweredError(Exception):
    """The page's request fails. The message says why."""


class Supply(Protocol):
    """Where one page's answers come from."""

    @property
    def is_waiting(self) -> bool:
        """Whether a request is waiting for its turn, which is not the page's fault."""

    async def answer(self, question: Question) -> Answer:
        """May raise :class:`UnansweredError`."""


def answer_from(capture: Capture) -> Answer:
    if not 200 <= capture.status < 600:
        raise UnansweredError(capture.error or f"status {capture.status:d}")
    body = decoded(capture, LARGEST_ANSWER + 1)
    if len(body) > LARGEST_ANSWER:
        raise UnansweredError("too large for the browser")
    headers = tuple(
        (name, value) for name, values in capture.headers.items() if name not in _WITHHELD for value in values
    )
    return Answer(capture.status, headers, body)


def is_page(status: int, mime: str) -> bool:
    return status == 200 and mime.lower() in _PAGE_TYPES
