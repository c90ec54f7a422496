"""What one node knows of a URL. The seen set and the queues are in Redis, and other results with other nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from scrapy_archival.frontier.queue_names import likely_queues
from scrapy_archival.frontier.store import Entry, QueueState
from scrapy_archival.job.directory import Job
from scrapy_archival.job.explain_inquiry import Explanation, Standing, Verdict
from scrapy_archival.job.explain_state import StateInquiry

_ASK_OTHERS = "Ask the other nodes' folders, or the one that merge makes of them"


class Locator(Protocol):
    def __call__(self, job: Job, likely: dict[str, list[str]], /) -> dict[str, Any] | None:
        """As :meth:`~scrapy_archival.frontier.redis_search.Search.locate`, or ``None`` if Redis cannot be read."""


class NodeInquiry(StateInquiry):
    is_partial = True

    def __init__(self, job: Job, locate: Locator) -> None:
        super().__init__(job)
        self._locate = locate
        self._found: dict[str, Any] | None = None

    def about(self, urls: Sequence[str]) -> list[Explanation]:
        """Redis is asked once, and only about what this node has not archived."""
        self._found = None
        answers = super().about(urls)
        missing = [answer.url for answer in answers if answer.reason]
        if likely := {self._key_of(url): likely_queues(self._store, url) for url in missing}:
            self._found = self._locate(self._job, likely)
            return super().about(urls)
        return answers

    def _queued(self, url: str, key: str) -> Standing | None:
        if not self._found or not (place := self._found.get(key)):
            return None
        entry = Entry._make(place[0])
        return self._waiting(entry.candidate, entry.attempts, QueueState._make(place[1]))

    def _without_result(self, key: str) -> Standing:
        if self._found and key in self._found:
            return Standing(Verdict.ELSEWHERE, f"it has left the queues by way of another node. {_ASK_OTHERS}")
        return super()._without_result(key)

    def _why_unknown(self) -> str:
        if self._found is None:
            return (
                "this node has not met it, but another may have, or it may wait in Redis. "
                "To look there, ask while the node runs, or give --frontier-url"
            )
        return "no node has queued it, but another may have rejected a link to it. Ask the other nodes' folders"
