"""Finding a URL's queue from outside the crawl."""

from __future__ import annotations

from scrapy_archival.frontier.prerequisites import stored_address
from scrapy_archival.frontier.store import Store
from scrapy_archival.urls import authority, hostname


def likely_queues(store: Store, url: str) -> list[str]:
    """Its name under each way of queueing, narrowest first. Every suffix is given, since their list is slow to load."""
    host = hostname(url)
    labels = host.split(".")
    names = [authority(url), *(".".join(labels[start:]) for start in range(len(labels))), stored_address(store, host)]
    return list(dict.fromkeys(filter(None, names)))
