"""Choosing the capture that answers a request, as the site answered it when the archive was made."""

from __future__ import annotations

import hashlib
import logging
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from w3lib.url import safe_url_string

from scrapy_archival.formats.cdx import IndexEntry
from scrapy_archival.formats.cdx_key import index_key
from scrapy_archival.formats.cdx_post import KEYED_METHODS, body_query, keyed_url
from scrapy_archival.formats.lookup import Lookup
from scrapy_archival.logins.masking import mask_secrets
from scrapy_archival.model import Candidate, Capture
from scrapy_archival.reader import Archive
from scrapy_archival.urls import clean

logger = logging.getLogger(__name__)

_CONTENT_TYPE = re.compile(rb"(?i)\ncontent-type:[ \t]*([^\r\n]*)")
_BOUNDARY = re.compile(rb'(?i)\ncontent-type:[ \t]*multipart/[^\r\n]*boundary="?([^";\r\n]+)')
# These say how a request travelled, or often change from run to run.
_INCIDENTAL = (b"host:", b"connection:", b"content-", b"proxy-", b"user-agent:", b"referer:", b"accept-encoding:")


class Question(NamedTuple):
    """What a capture must share with a request to be its answer."""

    method: str
    url: str
    body_digest: bytes


class Answers:
    """The captures of one question, oldest first. They are given in turn, and the last one ever after."""

    def __init__(self) -> None:
        self._all: deque[IndexEntry] = deque()
        self._by_headers: defaultdict[bytes, deque[IndexEntry]] = defaultdict(deque)

    def add(self, entry: IndexEntry, headers: bytes) -> None:
        self._all.append(entry)
        self._by_headers[headers].append(entry)

    def take(self, headers: bytes) -> IndexEntry:
        """Two sessions or languages may have asked in either order, so those with the same headers are preferred."""
        queue = self._by_headers.get(headers) or self._all
        return queue.popleft() if len(queue) > 1 else queue[0]


class Recording:
    """A job, launch, WARC or WACZ. Of a job's launches, the latest that holds an answer gives it."""

    def __init__(self, path: Path) -> None:
        self._archive = Archive(path)
        self._lookups = [Lookup(holding, logger.warning) for holding in reversed(self._archive.holdings)]
        # Only for keys with several captures, so that memory does not grow with an ordinary crawl.
        self._repeated: dict[tuple[Lookup, str], dict[Question, Answers]] = {}

    def urls(self) -> Iterator[str]:
        """Each URL of the latest launch that was fetched over HTTP without a body, once."""
        key, seen = "", set[str]()
        for entry in self._lookups[0].entries():
            if entry.key != key:
                key, seen = entry.key, set()
            if entry.url.startswith("http") and not entry.method and entry.url not in seen:
                seen.add(entry.url)
                yield entry.url

    def answer(self, url: str, request: bytes) -> Capture | None:
        """*request* is the bytes that would be sent. The caller closes the capture."""
        masked = _masked(url, request)
        question = _question(*masked)
        # Another crawler's archive, or one of the archive spider, may hold the secrets.
        keys = dict.fromkeys(_key(*asked) for asked in dict.fromkeys([masked, (url, request)]))
        for lookup in self._lookups:
            for key in keys:
                if capture := self._find(lookup, key, question, masked[1]):
                    if self._archive.resolve(capture):
                        return capture
                    capture.close()
        return None

    def _find(self, lookup: Lookup, key: str, question: Question, request: bytes) -> Capture | None:
        if (lookup, key) not in self._repeated:
            entries = list(lookup.with_key(key))
            if not entries:
                return None
            if len(entries) == 1:
                capture = self._archive.read(entries[0], resolve=False)
                if _question(*_asked(capture)) == question:
                    return capture
                capture.close()
                return None
            self._repeated[lookup, key] = self._sorted_out(entries)
        answers = self._repeated[lookup, key].get(question)
        return self._archive.read(answers.take(_headers(request)), resolve=False) if answers else None

    def _sorted_out(self, entries: list[IndexEntry]) -> dict[Question, Answers]:
        exchanges = []
        for entry in entries:
            capture = self._archive.read(entry, resolve=False)
            capture.close()
            url, request = _asked(capture)
            exchanges.append((capture.started, entry.place, _question(url, request), _headers(request), entry))
        answers: defaultdict[Question, Answers] = defaultdict(Answers)
        for _, _, question, headers, entry in sorted(exchanges, key=lambda exchange: exchange[:2]):
            answers[question].add(entry, headers)
        return answers


def _asked(capture: Capture) -> tuple[str, bytes]:
    return _masked(capture.url, capture.request if capture.is_http else b"")


def _masked(url: str, request: bytes) -> tuple[str, bytes]:
    capture = Capture(Candidate(url), request=request)
    mask_secrets(capture, in_urls=True)
    return capture.url, capture.request


def _method(request: bytes) -> str:
    return request.partition(b" ")[0].decode("latin-1") or "GET"


def _key(url: str, request: bytes) -> str:
    url, method = clean(url) or url, _method(request)
    if method in KEYED_METHODS:
        head, _, body = request.partition(b"\r\n\r\n")
        content_type = _CONTENT_TYPE.search(head)
        url = keyed_url(url, method, body_query(content_type[1].decode("latin-1") if content_type else "", body))
    return index_key(url)


def _question(url: str, request: bytes) -> Question:
    head, _, body = request.partition(b"\r\n\r\n")
    if body and (boundary := _BOUNDARY.search(head)):  # It is random.
        body = body.replace(boundary[1], b"")
    return Question(_method(request), _as_scrapy_spells(url), hashlib.sha256(body).digest())


@lru_cache(maxsize=4)  # A request and its answer nearly always have the same URL.
def _as_scrapy_spells(url: str) -> str:
    """Scrapy escapes characters that browsers and other crawlers send as they are, and drops a bare ``?``."""
    cleaned = clean(url)
    return safe_url_string(cleaned) if cleaned else url


def _headers(request: bytes) -> bytes:
    lines = request.partition(b"\r\n\r\n")[0].lower().split(b"\r\n")[1:]
    return hashlib.sha256(b"\n".join(sorted(line for line in lines if not line.startswith(_INCIDENTAL)))).digest()
