"""The browser's requests in the frontier: each waits for a turn like any URL, and no URL is fetched twice."""

from __future__ import annotations

import asyncio
import json
from dataclasses import dataclass

from scrapy_archival.browser.exchange import Answer, Question, UnansweredError
from scrapy_archival.browser.shelf import Shelf
from scrapy_archival.frontier.dispatcher import BROWSER_ONLY, FOR_BROWSER, Turn
from scrapy_archival.frontier.facts import Facts
from scrapy_archival.frontier.store import Entry
from scrapy_archival.job.crawl import Crawl
from scrapy_archival.job.steps import Work
from scrapy_archival.model import Candidate

_LARGEST_BODY = 1 << 20


@dataclass(slots=True)
class _Wait:
    entry: Entry
    over: asyncio.Event
    pages: int = 0


class Errands:
    """A wanted URL is put at the front of its queue even if it is already further back.

    One process holds a queue at a time, so whichever entry comes second finds the other in flight or on the shelf.
    """

    def __init__(self, crawl: Crawl, shelf: Shelf) -> None:
        self._crawl = crawl
        self._shelf = shelf
        self._questions = Facts(crawl.frontier, "browser request", cached=100)  # For whoever holds the queue
        self._waits: dict[str, _Wait] = {}
        self._fetching: set[str] = set()

    def key_of(self, question: Question) -> str:
        return question.name(self._crawl.admission.key_of(question.url))

    def is_fetching(self, key: str) -> bool:
        """Whether it has had its turn, and is not yet written."""
        return key in self._fetching

    def is_queued(self, key: str) -> bool:
        return key in self._waits and key not in self._fetching

    async def fetch(self, question: Question, key: str, page: Candidate) -> Answer:
        if not (result := self._shelf.result(key)):
            wait = self._waits.get(key) or self._queue(question, key, page.follow(question.url, "E"))
            wait.pages += 1
            try:
                await wait.over.wait()
            finally:
                wait.pages -= 1
                if not wait.pages:
                    del self._waits[key]
            if not (result := self._shelf.result(key)):
                raise UnansweredError("held back by a quota, a budget or the operator")
        return await self._shelf.answer(result)

    def prepare(self, turn: Turn) -> bool:
        entry = turn.entry
        if not turn.is_document:
            return False
        self._fetching.add(entry.key)
        if entry.priority not in (BROWSER_ONLY, FOR_BROWSER) or not (stored := self._questions.reload(entry.key)):
            return False
        turn.method, headers, body = json.loads(stored)
        turn.body = body.encode("latin-1")
        self._crawl.requester.prepare_for_page(turn, list(map(tuple, headers)))
        return True

    def written(self, work: Work) -> None:
        self._fetching.discard(work.key)
        if work.final:
            self._shelf.add(work)
            if self._questions.has(work.key):
                self._questions.set(work.key, "")
            if (wait := self._waits.get(work.key)) and self._shelf.result(work.key):
                wait.over.set()

    def look_again(self) -> None:
        """After a commit: another process may have fetched what is waited for, or a limit may keep it queued."""
        for key, wait in self._waits.items():
            if key not in self._fetching and (self._shelf.result(key) or self._is_held_back(wait.entry)):
                wait.over.set()

    def _queue(self, question: Question, key: str, candidate: Candidate) -> _Wait:
        crawl = self._crawl
        if reason := crawl.admission.scope.judge(candidate):
            crawl.admission.add([candidate])  # Which notes the reason
            raise UnansweredError(reason)
        if len(question.body) > _LARGEST_BODY:
            raise UnansweredError("its body is too large")
        priority = FOR_BROWSER if question.method == "GET" else BROWSER_ONLY
        entry = crawl.admission.entry(candidate, force=True)._replace(priority=priority, key=key)
        if key not in self._fetching:
            self._questions.set(key, json.dumps([question.method, question.headers, question.body.decode("latin-1")]))
            crawl.frontier.add([entry])
            crawl.around.wake()
        wait = self._waits[key] = _Wait(entry, asyncio.Event())
        return wait

    def _is_held_back(self, entry: Entry) -> bool:
        crawl = self._crawl
        if (excess := crawl.quotas.excess(entry.url, entry.seed)) and excess.certain:
            return True
        query = "SELECT 1 FROM queues WHERE name IN (?, ?) AND retired != ''"
        return bool(crawl.recorder.ledger.job.db.row(query, entry.queue, crawl.dispatcher.queue_of(entry.url)))


class PageSupply:
    """The :class:`~scrapy_archival.browser.exchange.Supply` of one page."""

    def __init__(self, errands: Errands, page: Candidate) -> None:
        self.unanswered: dict[str, str] = {}  #: The reasons, by URL
        self._errands = errands
        self._page = page
        self._wanted: list[str] = []

    @property
    def is_waiting(self) -> bool:
        return any(map(self._errands.is_queued, self._wanted))

    async def answer(self, question: Question) -> Answer:
        key = self._errands.key_of(question)
        self._wanted.append(key)
        try:
            return await self._errands.fetch(question, key, self._page)
        except UnansweredError as error:
            self.unanswered[question.url] = str(error)
            raise
        finally:
            self._wanted.remove(key)
