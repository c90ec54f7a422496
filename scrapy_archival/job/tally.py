"""Counts of finished URLs, for reports and quotas."""

from __future__ import annotations

from collections import defaultdict

from scrapy_archival.frontier.quotas import subjects
from scrapy_archival.frontier.store import Count
from scrapy_archival.model import Capture, Status
from scrapy_archival.urls import hostname

NOVEL, DUPLICATE, NOT_MODIFIED = SUCCESSES = ("novel", "duplicate", "not_modified")
FAILED, DISREGARDED = "failed", "disregarded"
OUTCOMES = (*SUCCESSES, FAILED, DISREGARDED)
MILLISECONDS = ("time", "")  #: Spent crawling, over all runs of the launch


def outcome_of(capture: Capture) -> str:
    if capture.status <= 0:
        return DISREGARDED if Status.is_disregard(capture.status) else FAILED
    if capture.original:
        return NOT_MODIFIED if capture.status == 304 else DUPLICATE
    return NOVEL


def usage_of(capture: Capture) -> Count:
    return Count(1, len(capture.head) + capture.body.size) if capture.status > 0 else Count()


class Tally:
    """Adding is one dictionary update. The several counts that a URL belongs to are worked out once per commit."""

    def __init__(self) -> None:
        self._groups: defaultdict[tuple[str, str, str, int, str, bool], list[int]] = defaultdict(lambda: [0, 0])
        self.milliseconds = 0

    def add(self, capture: Capture, is_document: bool) -> None:
        """Prerequisites are not documents, and use up no quota."""
        candidate = capture.candidate
        host = "dns:" if candidate.url.startswith("dns:") else hostname(candidate.url)
        group = self._groups[host, candidate.seed, capture.mime, capture.status, outcome_of(capture), is_document]
        group[0] += 1
        group[1] += usage_of(capture).size

    def counts(self) -> dict[tuple[str, str], Count]:
        counts = {MILLISECONDS: Count(self.milliseconds)} if self.milliseconds else {}
        for (host, seed, mime, status, outcome, is_document), (urls, size) in self._groups.items():
            names = [("outcome", outcome)]
            if status > 0:
                names += [("host", f"{host} {outcome}"), ("mime", mime or "unknown"), ("status", str(int(status)))]
                names += [("source", f"{seed} {host}")] if seed else []
                names += subjects(host, seed).values() if is_document else ()
            elif status == Status.ROBOTS_DENIED:
                names.append(("host", f"{host} robots_denied"))
            for name in names:
                before = counts.get(name) or Count()
                counts[name] = Count(before.urls + urls, before.size + size)
        return counts
