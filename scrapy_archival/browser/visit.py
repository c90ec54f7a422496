"""One page in one tab: loading it, answering its requests, scrolling it and reading what it has become."""

from __future__ import annotations

import asyncio
import re
import time
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from playwright.async_api import CDPSession, Error, Page

from scrapy_archival.browser import scripts
from scrapy_archival.browser.exchange import Answer, Question, Supply, UnansweredError
from scrapy_archival.extract.document import MAX_SIZE
from scrapy_archival.model import Link
from scrapy_archival.urls import clean

MAX_REQUESTS = 2000
MAX_CALLS = 50  #: By scripts to one path, whatever the query. A page that polls would never be done.
MAX_SCREENFULS = 100
MAX_WAIT = 1800.0  #: For turns
_QUIET = 0.5
_TICK = 0.1
_TO_READ = 5.0
_MAX_FRAMES = 50
_THUMBNAIL_SCALE = 0.2

_CALLS = frozenset({"XHR", "Fetch", "Ping"})
_REFUSED = frozenset({"EventSource", "Prefetch", "CSPViolationReport"})
# What would fetch a part, or nothing; and what the crawl says for itself.
_NOT_PASSED_ON = re.compile(
    r"range|if-.*|user-agent|accept-encoding|sec-ch-ua.*|host|connection|upgrade.*|proxy-.*", re.IGNORECASE
)
_FIELD_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True, slots=True)
class Plan:
    timeout: float = 30.0  #: Of the page's own time, which stands still while a request waits for its turn
    script: str = ""  #: The body of an async function
    cookies: tuple[tuple[str, str], ...] = ()
    screenshot: bool = False
    thumbnail: bool = False


@dataclass(slots=True)
class Sight:
    """What came of a visit. A page in trouble gives as much as it had come to."""

    documents: list[tuple[str, str]] = field(default_factory=list)  #: The address and markup of each frame
    links: list[Link] = field(default_factory=list)  #: Beside those in the markup
    requests: int = 0
    screenshot: bytes = b""  #: PNG
    thumbnail: bytes = b""  #: JPEG
    trouble: str = ""


class Tab:
    """Requests are taken with the DevTools protocol, since Playwright's routes let redirects through unseen."""

    def __init__(self, page: Page, session: CDPSession, frame_id: str) -> None:
        self.page = page
        self.session = session
        self.frame_id = frame_id
        self.visit: Visit | None = None
        self.visits = 0

    @classmethod
    async def of(cls, page: Page) -> Self:
        """With no listener for dialogs, Playwright dismisses them."""
        session = await page.context.new_cdp_session(page)
        tab = cls(page, session, (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"])
        session.on("Fetch.requestPaused", tab._paused)
        page.context.on("page", _close_popup)
        await session.send("Fetch.enable", {"patterns": [{"urlPattern": "*"}]})
        return tab

    async def reply(self, event: dict[str, Any], answer: Answer | None) -> None:
        request = {"requestId": event["requestId"]}
        if answer:
            fields = (f"{name}: {value}" for name, value in answer.headers if _FIELD_NAME.fullmatch(name))
            response = {
                "responseCode": answer.status,
                "responsePhrase": "OK",  # Chromium knows none for an unusual status, and then refuses it.
                "binaryResponseHeaders": b64encode("\0".join(fields).encode("latin-1", "replace")).decode(),
                "body": b64encode(answer.body).decode(),
            }
            with suppress(Error):
                await self.session.send("Fetch.fulfillRequest", request | response)
                return
        with suppress(Error):  # The page may have lost interest.
            await self.session.send("Fetch.failRequest", request | {"errorReason": "Failed"})

    def _paused(self, event: dict[str, Any]) -> Coroutine[Any, Any, None] | None:
        if not self.visit:
            return self.reply(event, None)
        self.visit.take(event)
        return None


class Visit:
    def __init__(self, tab: Tab, url: str, supply: Supply, plan: Plan) -> None:
        self._tab = tab
        self._url = url
        self._supply = supply
        self._plan = plan
        self._sight = Sight()
        self._replies: set[asyncio.Task[None]] = set()
        self._calls: Counter[str] = Counter()
        self._last_activity = 0.0
        self._has_document = False
        self._error: BaseException | None = None

    async def run(self) -> Sight:
        tab, sight = self._tab, self._sight
        tab.visit = self
        tab.visits += 1
        acting = asyncio.create_task(self._act())
        try:
            await self._keep_time(acting)
            acting.cancel()
            async with asyncio.timeout(_TO_READ if sight.trouble else max(_TO_READ, self._plan.timeout)):
                await self._read()
        except TimeoutError:
            sight.trouble = "hung"
        except Error as error:
            sight.trouble = sight.trouble or _describe(error)
        finally:
            tab.visit = None
            for task in acting, *self._replies:
                task.cancel()
        if self._error:
            raise self._error
        return sight

    def take(self, event: dict[str, Any]) -> None:
        task = asyncio.create_task(self._reply(event))
        self._replies.add(task)
        task.add_done_callback(self._replied)

    async def _keep_time(self, acting: asyncio.Task[None]) -> None:
        spent = waited = 0.0
        while not acting.done() and not self._error:
            await asyncio.wait([acting], timeout=_TICK)
            if self._supply.is_waiting:
                waited += _TICK
            else:
                spent += _TICK
            if spent > self._plan.timeout or waited > MAX_WAIT:
                self._sight.trouble = "timed out"
                return
        if acting.done():
            acting.result()

    async def _act(self) -> None:
        page, plan = self._tab.page, self._plan
        for name, value in plan.cookies:
            with suppress(Error):  # A browser is stricter than our jar.
                await page.context.add_cookies([{"name": name, "value": value, "url": clean("/", self._url)}])
        try:
            await page.goto(self._url, wait_until="commit")
            if not await page.evaluate(scripts.LOAD):
                await page.wait_for_load_state()
                return
            if plan.script:
                await self._settle(screenfuls=0)
                await self._run_script()
            await self._settle(MAX_SCREENFULS)
        except Error as error:
            self._sight.trouble = _describe(error)

    async def _run_script(self) -> None:
        try:
            await self._tab.page.evaluate(f"async () => {{\n{self._plan.script}\n}}")
        except Error as error:
            self._sight.trouble = f"script {_describe(error)}"

    async def _settle(self, screenfuls: int) -> None:
        """The page knows whether it has had time to act, and we know of the requests of its frames and workers."""
        seconds = _QUIET
        while seconds > 0:
            terms = {"screenfuls": screenfuls, "seconds": seconds, "quiet": _QUIET}
            screenfuls -= await self._tab.page.evaluate(scripts.LINGER, terms)
            while self._replies:
                await asyncio.wait(self._replies)
            seconds = self._last_activity + _QUIET - time.monotonic()

    async def _read(self) -> None:
        page, sight = self._tab.page, self._sight
        for frame in page.frames[:_MAX_FRAMES]:
            # A frame may be gone or never have loaded, and a page may have redefined what the script calls.
            with suppress(Error, TypeError, ValueError):
                if frame.url:
                    address, markup, noted = map(str, await frame.evaluate(scripts.READ, MAX_SIZE))
                    sight.documents.append((address, markup))
                    sight.links += [Link(url, "L", "browser") for url in map(clean, noted.split("\n")) if url]
        if self._plan.screenshot or self._plan.thumbnail:
            await page.evaluate(scripts.TO_TOP)
        if self._plan.screenshot:
            sight.screenshot = await self._picture("png", 1)
        if self._plan.thumbnail:
            sight.thumbnail = await self._picture("jpeg", _THUMBNAIL_SCALE)

    async def _picture(self, kind: str, scale: float) -> bytes:
        """Not Playwright's, which waits for fonts that may never come."""
        clip = {"x": 0, "y": 0, "scale": scale, **(self._tab.page.viewport_size or {})}
        picture = await self._tab.session.send("Page.captureScreenshot", {"format": kind, "clip": clip})
        return b64decode(picture["data"])

    async def _reply(self, event: dict[str, Any]) -> None:
        try:
            answer = await self._answer(event)
        except UnansweredError:
            answer = None
        except asyncio.CancelledError:
            await self._tab.reply(event, None)
            raise
        await self._tab.reply(event, answer)

    def _replied(self, task: asyncio.Task[None]) -> None:
        self._replies.discard(task)
        self._last_activity = time.monotonic()
        if not task.cancelled():
            self._error = self._error or task.exception()

    async def _answer(self, event: dict[str, Any]) -> Answer | None:
        request, kind = event["request"], event["resourceType"]
        url, method = clean(request["url"]) or "", request["method"]
        headers = {name.lower(): value for name, value in request["headers"].items()}
        if kind == "Document" and event["frameId"] == self._tab.frame_id:
            if self._has_document:
                self._sight.links += [Link(url, "R", "browser")] if url and method == "GET" else []
                return Answer(204)  # Which leaves the page where it is
            self._has_document, url = True, self._url
        is_endless = headers.get("accept") == "text/event-stream"
        # Chromium asks for an icon when it likes, not when the page does. The crawl finds icons in the markup.
        is_icon = kind == "Other" and headers.get("accept", "").startswith("image/")
        if kind in _REFUSED or is_endless or is_icon or not url.startswith(("http://", "https://")):
            return None
        if method == "OPTIONS" and "access-control-request-method" in headers:
            return _preflight(headers)
        self._sight.requests += 1
        self._calls[path := url.partition("?")[0]] += kind in _CALLS
        if self._sight.requests > MAX_REQUESTS or self._calls[path] > MAX_CALLS:
            self._sight.trouble = self._sight.trouble or "too many requests"
            return None
        passed_on = tuple(pair for pair in request["headers"].items() if not _NOT_PASSED_ON.fullmatch(pair[0]))
        body = b"".join(b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
        # Replay tools would take the empty answer to a HEAD for the URL's content.
        answer = await self._supply.answer(Question(url, "GET" if method == "HEAD" else method, passed_on, body))
        return answer._replace(body=b"") if method == "HEAD" else answer


def _preflight(headers: dict[str, str]) -> Answer:
    """Not archived, for the same reason as a HEAD. It allows the methods of a form, and the real answer still rules."""
    allowed = {
        "origin": headers.get("origin", "null"),
        "headers": headers.get("access-control-request-headers", ""),
        "credentials": "true",
    }
    return Answer(204, tuple((f"access-control-allow-{name}", value) for name, value in allowed.items()))


def _describe(error: Error) -> str:
    reason = error.message.partition("\n")[0].partition(": ")[2]
    return "crashed" if "crashed" in reason else f"failed: {reason[:200]}"


async def _close_popup(page: Page) -> None:
    with suppress(Error):
        await page.close()
