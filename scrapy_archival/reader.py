"""Reading archives from Python.

>>> archive = Archive("archives/example.org")
>>> archive.get("https://example.org/").status
200
"""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.cdx import IndexEntry
from scrapy_archival.formats.cdx_key import index_key
from scrapy_archival.formats.cdx_post import KEYED_METHODS, MAX_QUERY, keyed_url, possible_queries
from scrapy_archival.formats.holdings import find_holdings, job_around
from scrapy_archival.formats.lookup import Lookup
from scrapy_archival.formats.reading import Damage, OnDamage
from scrapy_archival.formats.reading_captures import capture_at, read_captures
from scrapy_archival.formats.reading_heads import date_digits, date_seconds
from scrapy_archival.formats.reading_streams import ArchiveFile
from scrapy_archival.formats.revisits import fill_in
from scrapy_archival.formats.stamps import bare_digest, digits14
from scrapy_archival.model import Capture
from scrapy_archival.urls import clean

__all__ = ["Archive", "Damage", "IndexEntry"]

logger = logging.getLogger(__name__)

_DAMAGE_REMEMBERED = 10_000
_TIME = re.compile(r"\d{4}(?:-?\d\d)*(?:T.+)?", re.ASCII)

#: A time: Unix time, a ``datetime`` (UTC unless it has a zone), ISO 8601, or 14 digits or the first of them.
When = float | datetime | str
AnyPath = str | os.PathLike[str]


class Found(NamedTuple):
    entry: IndexEntry
    lookup: Lookup

    @property
    def file(self) -> ArchiveFile:
        name = self.entry.place.file
        if name not in self.lookup.files:
            raise ArchiveError(f"{self.lookup.holding.path} lacks {name}, which its index names. Put that file back.")
        return self.lookup.files[name]


def _warn(damage: Damage) -> None:
    logger.warning("%s", damage)


class Archive:
    """The captures of jobs, launches, folders, and WARC, ARC or WACZ files, as they were when this was made.

    A revisit comes with the payload of its original, which is looked for here, in the rest of the job and in
    *originals*. Damage is skipped, and given to *on_damage*.
    """

    def __init__(
        self, path: AnyPath, *paths: AnyPath, originals: Iterable[AnyPath] = (), on_damage: OnDamage = _warn
    ) -> None:
        self._paths = [Path(named) for named in (path, *paths)]
        # A file may be read more than once, as when it has no index.
        self._on_damage = lru_cache(_DAMAGE_REMEMBERED)(on_damage)
        self.holdings = find_holdings(self._paths)
        self._originals = find_holdings(map(Path, originals))
        self._lookups = [Lookup(holding, self._on_damage) for holding in self.holdings]

    @property
    def files(self) -> list[ArchiveFile]:
        return [file for holding in self.holdings for file in holding.files]

    @cached_property
    def surroundings(self) -> list[Lookup]:
        """What is consulted for the originals of revisits only."""
        around = {holding.path: holding for path in self._paths for holding in job_around(path)}
        return [Lookup(holding, self._on_damage) for holding in (*around.values(), *self._originals)]

    def __iter__(self) -> Iterator[Capture]:
        """Every capture, in the order of writing."""
        for file in self.files:
            for capture in read_captures(file, self._on_damage):
                self.resolve(capture)
                yield capture

    def entries(self) -> Iterator[IndexEntry]:
        """What the indexes say of every capture, which is quicker to go through than the captures."""
        for lookup in self._lookups:
            yield from lookup.entries()

    def history(self, url: str) -> list[IndexEntry]:
        """The entries for *url*, and for its other spellings as replay tools see them, oldest first."""
        return [found.entry for found in _with_keys(self._lookups, [_key(url)])]

    def read(self, entry: IndexEntry, *, resolve: bool = True) -> Capture:
        """The capture of an entry from :meth:`entries` or :meth:`history`."""
        holders = [lookup for lookup in self._lookups if entry.place.file in lookup.files]
        if len(holders) > 1:
            holders = [lookup for lookup in holders if entry in lookup.with_key(entry.key)]
        capture = self._read(Found(entry, (holders or self._lookups)[0]))
        if resolve:
            self.resolve(capture)
        return capture

    def get(self, url: str, when: When | None = None, method: str = "GET", body: bytes = b"") -> Capture | None:
        """The capture of *url* that is nearest to *when*, or else the latest.

        Another spelling, as with ``www.`` or a closing slash, is taken only if this one was not captured.
        """
        method, exact = method.upper(), clean(url) or url
        queries = possible_queries(body) if method in KEYED_METHODS else []
        keys = [_key(url), *(index_key(keyed_url(exact, method, query)) for query in queries)]
        candidates = _nearest_first(_with_keys(self._lookups, dict.fromkeys(keys)), when)
        candidates.sort(key=lambda found: found.entry.url != exact and clean(found.entry.url) != exact)
        capture = self._first_answer(candidates, exact, method, body, queries)
        if capture:
            self.resolve(capture)
        return capture

    def resolve(self, capture: Capture) -> bool:
        """Give a revisit its payload. Returns whether *capture* now has one; if not, that is reported as damage."""
        if not capture.original:
            return True
        if found := self.find_original(capture):
            fill_in(capture, self._read(found))
        elif capture.place:
            problem = f"the original of this revisit of {capture.url} is not here, so it has no payload"
            self._on_damage(Damage(capture.place.file, capture.place.offset, problem))
        return bool(found)

    def find_original(self, revisit: Capture) -> Found | None:
        """The record that *revisit* names; failing that, any with the same payload."""
        assert revisit.original
        url, date, digest, *_ = revisit.original
        latest = date_digits(date) if date else digits14(revisit.started)
        for lookups in self._lookups, self.surroundings:
            named = [
                found for found in _with_keys(lookups, [_key(url)]) if _could_be_original(found.entry, digest, latest)
            ]
            if named:
                return _nearest_first(named, date_seconds(latest))[0]
        everywhere = (*self._lookups, *self.surroundings) if digest else ()
        return next((Found(entry, lookup) for lookup in everywhere for entry in lookup.with_digest(digest)), None)

    def _first_answer(
        self, candidates: list[Found], url: str, method: str, body: bytes, queries: list[str]
    ) -> Capture | None:
        """The first that answers this very request; or else one that sent the same fields, spelt another way."""
        similar = None
        for found in candidates:
            capture = self._read(found)
            request = capture.request if capture.is_http else b""
            sent = request.partition(b" ")[0].decode("latin-1") or found.entry.method or "GET"
            if sent == method and not _redirects_to(capture, url):
                if request.partition(b"\r\n\r\n")[2] == body and (request or not found.entry.body_query):
                    return capture
                query = found.entry.body_query
                if not similar and query in queries and 0 < len(query) < MAX_QUERY:
                    similar = found
            capture.close()
        return similar and self._read(similar)

    def _read(self, found: Found) -> Capture:
        entry, file = found.entry, found.file
        if entry.place.length:
            capture = capture_at(file, entry.place.offset, self._on_damage)
        else:  # It shares its gzip member.
            sharing = read_captures(file, self._on_damage, entry.place.offset)
            capture = next((c for c in sharing if (c.url, digits14(c.started)) == (entry.url, entry.timestamp)), None)
        if not capture or _key(capture.url) != _key(entry.url):
            raise ArchiveError(
                f"{file.label} has no record of {entry.url} at offset {entry.place.offset}, where its index says. "
                "scrapy-archival verify tells which of the two is damaged."
            )
        return capture


def _key(url: str) -> str:
    return index_key(clean(url) or url)


def _with_keys(lookups: list[Lookup], keys: Iterable[str]) -> list[Found]:
    """Oldest first, which within a second is the order of writing."""
    found = [Found(entry, lookup) for key in keys for lookup in lookups for entry in lookup.with_key(key)]
    return sorted(found, key=lambda one: (one.entry.timestamp, one.entry.place))


def _nearest_first(oldest_first: list[Found], when: When | None) -> list[Found]:
    """Of two that are as near, the later comes first: it is the retry that worked."""
    latest_first = oldest_first[::-1]
    if when is not None:
        second = int(_seconds(when))
        latest_first.sort(key=lambda found: abs(date_seconds(found.entry.timestamp) - second))
    return latest_first


def _seconds(when: When) -> float:
    if isinstance(when, datetime):
        return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
    if not isinstance(when, str):
        return when
    text = when.replace(" ", "T", 1)
    if not _TIME.fullmatch(text) or not (seconds := date_seconds(text)):
        raise ArchiveError(f"{when!r} is not a time. Write it as 2026-03-01T09:30:00Z, 20260301093000 or 2026.")
    return seconds


def _could_be_original(entry: IndexEntry, digest: str, latest: str) -> bool:
    """With no *digest* to go by, it is a response that a 304 could confirm."""
    if entry.is_revisit:
        return False
    if digest:
        return bare_digest(entry.digest) == bare_digest(digest)
    return entry.timestamp <= latest and entry.status < 300


def _redirects_to(capture: Capture, url: str) -> bool:
    """Whether *capture* is a neighbour's pointer to *url*, which as an answer to *url* would be a loop."""
    location = capture.header("location") if 300 <= capture.status < 400 else ""
    return bool(location) and clean(capture.url) != url and clean(location, capture.url) == url
