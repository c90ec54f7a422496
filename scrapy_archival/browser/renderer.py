"""The crawl's companion: it has each page rendered, and hands on what comes of that.

A page's record is committed together with an entry for its rendering, and that entry's end together with the links
that it gave. So after a crash a page may be rendered again, but is not fetched again.
"""

from __future__ import annotations

import asyncio
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from scrapy_archival.browser.errands import Errands, PageSupply
from scrapy_archival.browser.exchange import is_page
from scrapy_archival.browser.patching import is_patch
from scrapy_archival.browser.shelf import Shelf, last_mime
from scrapy_archival.formats.fields import one_line, one_word
from scrapy_archival.formats.stamps import iso_milliseconds
from scrapy_archival.frontier.dispatcher import BROWSER_ONLY, FOR_BROWSER, Turn
from scrapy_archival.frontier.queue import Queue
from scrapy_archival.frontier.store import Entry
from scrapy_archival.job.commit import Commit
from scrapy_archival.job.crawl import Crawl, UnreadWork
from scrapy_archival.job.steps import Work
from scrapy_archival.model import Body, Candidate, Capture, Link
from scrapy_archival.urls import clean

if TYPE_CHECKING:
    from scrapy_archival.browser.chromium import Chromium
    from scrapy_archival.browser.visit import Plan, Sight

LOG = "logs/browser.log"
_QUEUE = "browser:"  # Begins the name of each queue of pages to render
_A_TAB = "a tab"  # What such a queue is parked for


class Renderer:
    def __init__(self, crawl: Crawl, chromium: Chromium, plan: Plan, pages: int) -> None:
        self.follows_links = not is_patch(crawl.recorder.ledger.job)
        self._crawl = crawl
        self._chromium = chromium
        self._plan = plan
        self._pages = pages
        self._shelf = Shelf(crawl.recorder, is_patch=not self.follows_links)
        self._errands = Errands(crawl, self._shelf)
        self._tasks: set[asyncio.Task[None]] = set()
        self._screenshots: dict[Work, Entry] = {}

    def intercept(self, queue: Queue, entry: Entry) -> bool:
        dispatcher = self._crawl.dispatcher
        if entry.request:
            return False
        if queue.name.startswith(_QUEUE):
            self._begin(queue)
        elif entry.force and entry.priority not in (BROWSER_ONLY, FOR_BROWSER):
            return False
        elif self._errands.is_fetching(entry.key):  # Should that attempt fail, its own entry is tried again.
            dispatcher.skip(queue)
        elif self._shelf.result(entry.key):
            if not self.follows_links and not entry.force:  # One of the pages that a patch begins with
                self._queue_page(entry.candidate)
            dispatcher.skip(queue)
        else:
            return False
        return True

    def prepare(self, turn: Turn) -> bool:
        return self._errands.prepare(turn)

    def written(self, works: list[Work]) -> None:
        for work in works:
            if entry := self._screenshots.pop(work, None):
                self._crawl.frontier.finish(entry)
                continue
            self._errands.written(work)
            if work.final and work.is_document and self._is_to_be_rendered(work):
                self._queue_page(work.capture.candidate)

    def saved(self, commit: Commit) -> None:
        self._shelf.saved(commit)
        self._errands.look_again()

    async def stop(self) -> None:
        """The pages under way stay queued for the next run."""
        self._pages = 0
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _is_to_be_rendered(self, work: Work) -> bool:
        crawl, capture = self._crawl, work.capture
        candidate, hops = capture.candidate, capture.candidate.hops.rstrip("R")
        if not self.follows_links or not crawl.sites.for_url(capture.url).browser or not capture.is_http:
            return False
        status, mime = capture.status, capture.mime
        if work.unchanged:
            status, mime = 200, last_mime(crawl.recorder.ledger.job.db, work.key)
        if not is_page(status, mime) or work.key != crawl.admission.key_of(capture.url):  # The latter: not a GET
            return False
        if hops.endswith(("E", "X")):  # It may be linked to as well, and is not fetched again for that.
            return not crawl.admission.scope.judge(replace(candidate, hops=f"{hops[:-1]}L"))
        return not hops.endswith("I")

    def _queue_page(self, page: Candidate) -> None:
        entry = self._crawl.admission.entry(page, force=True)
        self._crawl.frontier.add([entry._replace(priority=BROWSER_ONLY, queue=_QUEUE + entry.queue)])

    def _begin(self, queue: Queue) -> None:
        crawl = self._crawl
        if len(self._tasks) >= self._pages:
            crawl.dispatcher.park(queue, _A_TAB)
            return
        task = asyncio.create_task(self._render(crawl.frontier.take(queue)))
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        crawl.frontier.relist(queue)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if task.cancelled():
            return
        if isinstance(error := task.exception(), Exception):
            self._crawl.fail(error)
        self._crawl.dispatcher.unpark(_A_TAB)
        self._crawl.around.wake()

    async def _render(self, entry: Entry) -> None:
        crawl, page, began = self._crawl, entry.candidate, time.time()
        if crawl.admission.objection(entry):
            crawl.frontier.finish(entry)
            return
        supply = PageSupply(self._errands, page)
        sight = await self._chromium.visit(page.url, supply, replace(self._plan, cookies=self._cookies(page.url)))
        if self.follows_links:
            links = await asyncio.to_thread(self._links, page, sight)
            crawl.admission.add_links([Capture(page, links=links)])
        crawl.recorder.pending.lines[LOG].append(_log_line(page.url, began, sight, len(supply.unanswered)))
        if sight.screenshot:
            work = _screenshot(page, sight.screenshot)
            self._screenshots[work] = entry
            crawl.recorder.submit(work)
        else:
            crawl.frontier.finish(entry)

    def _cookies(self, url: str) -> tuple[tuple[str, str], ...]:
        """For scripts to read. Our jar does not know which are HttpOnly, so a login's are all kept from them."""
        crawl = self._crawl
        header = "" if crawl.sites.for_url(url).login else crawl.cookies.header(url) or ""
        pairs = (pair.partition("=") for pair in header.split("; ") if pair not in crawl.cookies.secrets)
        return tuple((name, value) for name, equals, value in pairs if equals)

    def _links(self, page: Candidate, sight: Sight) -> list[Link]:
        links, obeys_nofollow = [], False
        for address, markup in sight.documents:
            if (url := clean(address)) and url.startswith("http"):
                shown = _stand_in(replace(page, url=url), "text/html; charset=utf-8", markup.encode(errors="replace"))
                self._crawl.around.finder.find(shown)
                links += shown.links
                obeys_nofollow |= "nofollow" in shown.annotations
        return links + [link for link in sight.links if link.hop == "R" or not obeys_nofollow]


def _stand_in(candidate: Candidate, mime: str, content: bytes) -> Capture:
    body = Body(content)
    return Capture(candidate, time.time(), status=200, headers={"content-type": [mime]}, body=body, payload=body)


def _screenshot(page: Candidate, picture: bytes) -> Work:
    capture = _stand_in(page.follow(f"urn:screenshot:{page.url}", "I"), "image/png", picture)
    return UnreadWork(capture, capture.url, is_document=False)


def _log_line(url: str, began: float, sight: Sight, unanswered: int) -> bytes:
    ended = time.time()
    figures = f"{ended - began:7.2f} {sight.requests:4} {unanswered:4}"
    return f"{iso_milliseconds(ended)} {figures} {one_word(url)} {one_line(sight.trouble or 'rendered')}\n".encode()
