"""Limits on the URLs and bytes taken from a host, a domain, a seed or the whole crawl."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from scrapy_archival.frontier.store import Count, Store
from scrapy_archival.urls import hostname, registered_domain

Subject = tuple[str, str]
USED_BY = "used by "  #: Begins the kind of each count that a quota reads
CRAWL: Subject = (f"{USED_BY}crawl", "")
KINDS = ("host", "domain", "seed")


def subjects(host: str, seed: str) -> dict[str, Subject]:
    """The counts that a document adds to, by the kind of quota that reads them."""
    names = {"host": host, "domain": registered_domain(host), "seed": seed, "crawl": ""}
    return {kind: (f"{USED_BY}{kind}", name) for kind, name in names.items()}


class Excess(NamedTuple):
    kind: str
    quota: str  #: Such as ``host_urls``
    certain: bool  #: False while it depends on how the fetches under way turn out


class Quotas:
    """Usage is what the store has counted, plus what is not committed yet, plus what is under way."""

    def __init__(self, store: Store, limits: Mapping[str, int]) -> None:
        """*limits* has keys such as ``seed_bytes`` and ``crawl_urls``."""
        self._store = store
        counts = {
            kind: Count(limits.get(f"{kind}_urls", 0), limits.get(f"{kind}_bytes", 0)) for kind in ("crawl", *KINDS)
        }
        self._limits = {kind: limit for kind, limit in counts.items() if any(limit)}
        self._stored: dict[Subject, Count] = {}
        self._unsaved_urls: Counter[Subject] = Counter()
        self._unsaved_bytes: Counter[Subject] = Counter()
        self._under_way: Counter[Subject] = Counter()

    def __bool__(self) -> bool:
        return bool(self._limits)

    def excess(self, url: str, seed: str) -> Excess | None:
        for kind, subject in self._subjects(url, seed):
            if subject not in self._stored:
                self._stored[subject] = self._store.count(*subject)
            limit, stored = self._limits[kind], self._stored[subject]
            urls = stored.urls + self._unsaved_urls[subject]
            if 0 < limit.size <= stored.size + self._unsaved_bytes[subject]:
                return Excess(kind, f"{kind}_bytes", certain=True)
            if 0 < limit.urls <= urls + self._under_way[subject]:
                return Excess(kind, f"{kind}_urls", certain=limit.urls <= urls)
        return None

    def begin(self, url: str, seed: str) -> None:
        self._under_way.update(subject for _, subject in self._subjects(url, seed))

    def end(self, url: str, seed: str, used: Count) -> None:
        for _, subject in self._subjects(url, seed):
            self._under_way[subject] -= 1
            self._unsaved_urls[subject] += used.urls
            self._unsaved_bytes[subject] += used.size

    def saved(self, counts: Mapping[Subject, Count]) -> None:
        """A commit has added *counts* to the store, and no other is running."""
        for subject in self._stored.keys() & counts.keys():
            self._unsaved_urls[subject] -= counts[subject].urls
            self._unsaved_bytes[subject] -= counts[subject].size
        self._unsaved_urls, self._unsaved_bytes = +self._unsaved_urls, +self._unsaved_bytes
        self._under_way = +self._under_way
        # Read now: during the next commit, the store may already include what is still counted as unsaved.
        self._stored = {subject: self._store.count(*subject) for subject in self._unsaved_urls + self._under_way}

    def _subjects(self, url: str, seed: str) -> list[tuple[str, Subject]]:
        named = subjects(hostname(url), seed)
        return [(kind, named[kind]) for kind in self._limits]
