"""Two ways to look into a node's queues. The address of Redis is not on disk, since it may hold a password."""

from __future__ import annotations

from typing import Any

from scrapy_archival.control.channel import ask
from scrapy_archival.errors import ArchiveError
from scrapy_archival.job.directory import Job
from scrapy_archival.job.explain_node import Locator


def through_the_node(job: Job, likely: dict[str, list[str]]) -> dict[str, Any] | None:
    try:
        return dict(ask(job, "locate", likely=likely)["found"])
    except (ArchiveError, PermissionError):  # It is not running, or is another user's, or Redis is away.
        return None


def straight_to(frontier_url: str) -> Locator:
    from scrapy_archival.job.cluster import locate  # Slow to import

    return lambda job, likely: locate(job, frontier_url, likely)
