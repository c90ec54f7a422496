"""What must be fetched before a URL: its host's DNS record and its origin's robots.txt."""

from __future__ import annotations

import json
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

from scrapy_archival.content import decoded
from scrapy_archival.frontier.facts import Facts
from scrapy_archival.frontier.frontier import Frontier
from scrapy_archival.frontier.store import Store
from scrapy_archival.model import Capture, Status
from scrapy_archival.recent import Recent
from scrapy_archival.scope.robots import MAX_SIZE, RobotsRules, significant
from scrapy_archival.urls import as_sent, clean, hostname, is_address, origin

_KIND = "prerequisite"
_ROBOTS_VALID = 24 * 3600
_DNS_VALID = 6 * 3600
_FAILURE_VALID = 15 * 60
_ROBOTS_REDIRECTS = 5


class Clearance(NamedTuple):
    """On what terms an origin may be fetched from."""

    expires: float
    rules: RobotsRules | None = None
    crawl_delay: float = 0.0
    refusal: int = 0  #: The status that its URLs get instead of a fetch
    reason: str = ""


class _Answer(NamedTuple):
    expires: float = 0.0
    status: int = Status.NOT_TRIED
    text: str = ""  # The address, or all the groups of robots.txt, since each owner may go by another name in it
    location: str = ""
    error: str = ""  # Set if it was unreachable
    doubted: bool = False  # The host has stopped answering, and this fetch decides whether it is down


def robots_url(url: str) -> str:
    return f"{origin(url)}/robots.txt"


def stored_address(store: Store, host: str) -> str:
    return _address_in(store.fact(_KIND, f"dns:{host}"))


def _address_in(fact: str | None) -> str:
    return _Answer(*json.loads(fact)).text if fact else ""


class Prerequisites:
    """Answers are kept by the URL fetched, so a robots.txt that many hosts redirect to is fetched once."""

    def __init__(
        self,
        frontier: Frontier,
        agent: str,
        *,
        looks_up: Callable[[str], bool],
        allow_unreachable: bool = False,
        fetch_ignored: bool = True,
    ) -> None:
        self._answers = Facts(frontier, _KIND, cached=1000)
        self._agent = agent
        self._looks_up = looks_up
        self._allow_unreachable = allow_unreachable
        self._fetch_ignored = fetch_ignored
        self._clearances: Recent[tuple[str, bool], Clearance] = Recent(5000)

    def check(self, url: str, obey_robots: bool, now: float) -> Clearance | str:
        """The terms for *url*, or else the URL to fetch first."""
        key = (origin(url), obey_robots)
        known = self._clearances.get(key)
        if known and known.expires > now:
            return known
        found = self._work_out(url, obey_robots, now)
        if not isinstance(found, str):
            self._clearances[key] = found
        return found

    def is_fresh(self, url: str, now: float) -> bool:
        return self._answer(url).expires > now

    def is_doubted(self, url: str) -> bool:
        return self._answer(url).doubted

    def known_crawl_delay(self, url: str) -> float:
        known = self._clearances.get((origin(url), True)) or self._clearances.get((origin(url), False))
        return known.crawl_delay if known else 0.0

    def address_of(self, host: str) -> str:
        return _address_in(self._answers.get(f"dns:{host}"))

    def learn(self, capture: Capture, now: float) -> None:
        """Take in the last attempt at a prerequisite."""
        before, status = self._answer(capture.url), capture.status
        content = decoded(capture, MAX_SIZE + 1) if capture.is_http and 0 < status < 300 else b""
        if status <= 0 or (capture.is_http and _leaves_rules_unknown(capture, content)):
            error = capture.error or f"status {status}"
            answer = _Answer(now + _FAILURE_VALID, status, error=error, doubted=before.doubted)
            if before.status > 0 and not before.error and not before.doubted:
                answer = before._replace(expires=answer.expires)  # What held yesterday holds until we hear otherwise.
        elif not capture.is_http:
            answer = _Answer(now + _DNS_VALID, status, text=_first_address(capture))
        elif status < 300:
            answer = _Answer(now + _ROBOTS_VALID, status, text=significant(content).decode("latin-1"))
        else:
            answer = _Answer(now + _ROBOTS_VALID, status, location=_redirect_target(capture))
        self._answers.set(capture.url, json.dumps(answer))

    def doubt(self, url: str) -> None:
        """Have robots.txt fetched again before the origin's next URL. If that fails too, the origin is down."""
        self._answers.set(robots_url(url), json.dumps(_Answer(doubted=True)))
        for obey_robots in (True, False):
            self._clearances.forget((origin(url), obey_robots))

    def _answer(self, url: str) -> _Answer:
        stored = self._answers.reload(url)
        return _Answer(*json.loads(stored)) if stored else _Answer()

    def _work_out(self, url: str, obey_robots: bool, now: float) -> Clearance | str:
        expires, host = now + _ROBOTS_VALID, hostname(url)
        if url.startswith(("http", "ftp")) and not is_address(host) and self._looks_up(url):
            lookup = self._answer(f"dns:{host}")
            if lookup.expires <= now:
                return f"dns:{host}"
            if lookup.error:
                return Clearance(lookup.expires, refusal=Status.HOST_UNRESOLVED, reason=lookup.error)
            expires = lookup.expires
        if not url.startswith("http"):
            return Clearance(expires)
        target = first = robots_url(url)
        if not (obey_robots or self._fetch_ignored or self.is_doubted(first)):
            return Clearance(expires)
        for _ in range(1 + _ROBOTS_REDIRECTS):
            answer = self._answer(target)
            if answer.expires <= now:
                return target
            expires = min(expires, answer.expires)
            if not answer.location.startswith(("http://", "https://")):
                return self._terms(answer._replace(expires=expires), obey_robots, redirected=target != first)
            target = answer.location
        return Clearance(expires)

    def _terms(self, answer: _Answer, obey_robots: bool, redirected: bool) -> Clearance:
        if answer.status == Status.BLOCKED:
            return Clearance(answer.expires, refusal=0 if redirected else Status.BLOCKED, reason=answer.error)
        if answer.error and (answer.doubted or (obey_robots and not self._allow_unreachable)):
            what = "the host stopped answering" if answer.doubted else "robots.txt is unreachable"
            return Clearance(answer.expires, refusal=Status.ROBOTS_UNREACHABLE, reason=f"{what}: {answer.error}")
        if not answer.text:
            return Clearance(answer.expires)
        rules = RobotsRules.parse(answer.text.encode("latin-1"), self._agent)
        return Clearance(answer.expires, rules if obey_robots else None, rules.crawl_delay or 0.0)


def _leaves_rules_unknown(capture: Capture, content: bytes) -> bool:
    """Neither a server that asks us to slow down nor the start of a file says that the rest is allowed."""
    if capture.status >= 400:
        return capture.status >= 500 or capture.status == HTTPStatus.TOO_MANY_REQUESTS
    return bool(capture.truncated) and len(content) <= MAX_SIZE and not _redirect_target(capture)


def _redirect_target(capture: Capture) -> str:
    """Not taken from the capture's links, since extractors can be turned off."""
    location = capture.header("location") if 300 <= capture.status < 400 else ""
    return (location and clean(as_sent(location), capture.url)) or ""


def _first_address(lookup: Capture) -> str:
    """The lowest, so that names which share a set of addresses agree on one."""
    fields = (line.split() for line in lookup.payload.read(MAX_SIZE).decode("latin-1").splitlines())
    return min((line[-1] for line in fields if line[-2:-1] in (["A"], ["AAAA"])), default="")
