"""Turns: deciding what the first entry of a ready queue needs, and what its fetch means for the queue."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from scrapy_archival.frontier.frontier import Frontier
from scrapy_archival.frontier.politeness import RetryPolicy, least_pause, pause_after, retry_after
from scrapy_archival.frontier.prerequisites import Prerequisites, robots_url
from scrapy_archival.frontier.queue import Queue
from scrapy_archival.frontier.quotas import Excess, Quotas
from scrapy_archival.frontier.store import PREREQUISITE, RETIRED_BY_OPERATOR, Count, Entry
from scrapy_archival.logins import LoginStep
from scrapy_archival.model import Candidate, Capture, Status
from scrapy_archival.recent import Recent
from scrapy_archival.scope.sites import Sites, SiteSettings
from scrapy_archival.urls import authority, hostname, registered_domain

# The priorities of the browser's entries. A page is waiting for each, so only prerequisites go before them.
BROWSER_ONLY = PREREQUISITE + 1  #: A page to render, or a request such as a POST
FOR_BROWSER = PREREQUISITE + 2  #: A GET, which any run can make

_FAILURE_COST = 100  # Of a queue's budget, as in Heritrix; a success costs 1.
_STEPS_AT_ONCE = 500  # Entries dealt with that need no fetch, before the event loop gets a turn
_ASK_AGAIN = 60.0
# The ways of queueing, each with a kind of quota that applies alike to everything in such a queue.
_COVERED = {("host", "host"), ("host", "domain"), ("domain", "domain")}


def _is_only_prerequisite(url: str) -> bool:
    """As opposed to a page that robots.txt redirects to, which is crawled as a page as well."""
    return url.startswith("dns:") or (url.endswith("/robots.txt") and url == robots_url(url))


@dataclass(slots=True, eq=False)
class Turn:
    """The right to make one request to a queue's host, and what to send."""

    entry: Entry
    queue: Queue
    site: SiteSettings
    candidate: Candidate
    crawl_delay: float = 0.0
    login_step: LoginStep | None = None  #: If set, this is requested instead, and the entry stays queued
    method: str = "GET"
    body: bytes = b""
    headers: list[tuple[str, str]] = field(default_factory=list)
    verify_tls: bool = False
    ftp_login: tuple[str, str] | None = None
    wants_response: bool = False
    may_send: Callable[[], bool] | None = None  #: To be asked just before the request is written

    @property
    def is_document(self) -> bool:
        return self.entry.priority != PREREQUISITE and not self.login_step


@dataclass(slots=True)
class Dispatcher:
    frontier: Frontier
    prerequisites: Prerequisites
    sites: Sites
    quotas: Quotas
    retry: RetryPolicy
    queue_by: str
    objection: Callable[[Entry], tuple[Status, str] | None]  #: Why an entry is no longer wanted
    login_step: Callable[[str], LoginStep | None]
    refuse: Callable[[Entry, int, str], None]  #: Is given a taken entry that gets a status instead of a fetch
    limit_reached: str = ""  #: The quota of the whole crawl that has been used up
    interrupted: bool = False  #: :meth:`take` gave up early, and should be called again soon
    barred: set[str] = field(default_factory=set)  #: Queues that the operator has retired, whoever holds them
    #: Is asked about each first entry, and says whether it has taken, skipped or parked it.
    intercept: Callable[[Queue, Entry], bool] | None = None
    _parked: defaultdict[str, set[Queue]] = field(default_factory=lambda: defaultdict(set))  # By what they wait for
    _asked: Recent[str, float] = field(default_factory=lambda: Recent(20_000))
    _fetching: set[str] = field(default_factory=set)

    def queue_of(self, url: str) -> str:
        if self.queue_by == "host":
            return authority(url)
        host = hostname(url)
        return registered_domain(host) if self.queue_by == "domain" else self.prerequisites.address_of(host) or host

    def take(self, now: float) -> Turn | None:
        self.interrupted = False
        for _ in range(_STEPS_AT_ONCE):
            queue = None if self.limit_reached else self.frontier.next_queue(now)
            if queue is None:
                return None
            if turn := self._attend(queue, now):
                is_lookup = turn.candidate.url.startswith("dns:")  # Which does not trouble the host
                self.frontier.start(queue, now if is_lookup else now + least_pause(turn.site, turn.crawl_delay))
                return turn
        self.interrupted = True
        return None

    def end(self, turn: Turn, capture: Capture, now: float, *, again: bool = False) -> bool:
        """The response has ended: let the host rest. Returns whether this attempt is the entry's last."""
        queue, retry = turn.queue, self.retry
        pause = 0.0
        if turn.candidate.url.startswith("dns:"):
            queue.pause = max(queue.pause, least_pause(turn.site, 0.0))  # So that nothing seems to be owed.
        elif capture.started:
            pause = queue.pause = pause_after(capture, turn.site, turn.crawl_delay)
        if "retry-after" in capture.headers and capture.status >= 400:
            pause = max(pause, retry_after(capture, now))
        if retry.failed(capture):
            queue.failures += 1
            again = self._is_worth_retrying(turn) and retry.retries(capture, turn.entry.attempts + 1, queue.failures)
            if again or (retry.host_failed(capture) and turn.is_document):
                pause = max(pause, retry.back_off(queue.failures))
            if turn.is_document and capture.is_http and retry.doubts_host(capture, queue.failures):
                self.prerequisites.doubt(turn.entry.url)
        elif capture.status > Status.DNS_RESOLVED:
            queue.failures = 0
        cost = 0 if again or not turn.is_document else 1 if capture.status > 0 else 1 + _FAILURE_COST
        self.frontier.end(queue, now + pause, cost)
        return not again

    def abandon(self, turn: Turn, now: float) -> None:
        """The request was broken off. The entry stays in the store for the next run."""
        self.frontier.end(turn.queue, now + max(turn.queue.pause, least_pause(turn.site, turn.crawl_delay)))

    def settle(self, turn: Turn, capture: Capture, used: Count, final: bool, now: float) -> None:
        """The capture is written."""
        entry = turn.entry
        if turn.login_step:
            return
        if final:
            self.frontier.finish(entry)
        else:
            self.frontier.put_back(entry)
        if turn.is_document:
            if self.quotas:
                self.quotas.end(entry.url, entry.seed, used)
                self.unpark("")
            return
        self._fetching.discard(entry.url)
        if final:
            self.prerequisites.learn(capture, now)
            self.frontier.batch.seen.add(entry.key)
            self._asked.forget(entry.url)
        self.unpark(entry.url)

    def park(self, queue: Queue, reason: str) -> None:
        self._parked[reason].add(queue)

    def unpark(self, reason: str | None = None) -> None:
        """Look again at the queues that wait for this URL; without one, at all, as another process may have acted."""
        for name in list(self._parked) if reason is None else [reason]:
            for queue in self._parked.pop(name, ()):
                self.frontier.relist(queue)

    def _attend(self, queue: Queue, now: float) -> Turn | None:
        entry = queue.head[0]
        site = self.sites.for_url(entry.url)
        queue.precedence = site.precedence
        if entry.priority == PREREQUISITE:
            return self._attend_prerequisite(queue, entry, site, now)
        if self.intercept and self.intercept(queue, entry):
            return None
        if entry.priority == BROWSER_ONLY and not self.intercept:  # The run that queued it had a browser.
            self.skip(queue)
        elif objection := self.objection(entry):
            self._refuse(queue, *objection)
        elif queue.name in self.barred:
            self.frontier.retire(queue, RETIRED_BY_OPERATOR)
        elif 0 < site.budget <= queue.spent:
            self.frontier.retire(queue, "its budget is spent (ARCHIVE_QUEUE_BUDGET)")
        elif self.quotas and (excess := self.quotas.excess(entry.url, entry.seed)):
            self._hold(queue, entry, excess)
        elif isinstance(terms := self.prerequisites.check(entry.url, site.obey_robots and not entry.request, now), str):
            self._ask_for(terms, queue, entry, now)
        elif entry.queue != (name := self.queue_of(entry.url)):
            self._move(queue, name)
        elif self._was_prerequisite(entry, now):
            self.skip(queue)
        elif terms.refusal:
            self._refuse(queue, terms.refusal, terms.reason)
        elif terms.rules and (line := terms.rules.denial(entry.url)):
            self._refuse(queue, Status.ROBOTS_DENIED, f"robots.txt: {line}")
        else:
            return self._begin(queue, entry, site, terms.crawl_delay, now)
        return None

    def _was_prerequisite(self, entry: Entry, now: float) -> bool:
        return _is_only_prerequisite(entry.url) and not entry.request and self.prerequisites.is_fresh(entry.url, now)

    def _begin(self, queue: Queue, entry: Entry, site: SiteSettings, crawl_delay: float, now: float) -> Turn | None:
        # A Crawl-delay counts from the response that told us of it.
        owed = least_pause(site, crawl_delay) - queue.pause
        if owed > 0 and queue.wake + owed > now:
            queue.pause += owed
            self.frontier.end(queue, queue.wake + owed, requests=0)
            return None
        if step := self.login_step(entry.url):
            candidate = entry.candidate.follow(step.url, "P" if step.method == "GET" else "S")
            return None if queue.busy else Turn(entry, queue, site, candidate, crawl_delay, step)
        if self.quotas:
            self.quotas.begin(entry.url, entry.seed)
        return Turn(self.frontier.take(queue), queue, site, entry.candidate, crawl_delay)

    def _attend_prerequisite(self, queue: Queue, entry: Entry, site: SiteSettings, now: float) -> Turn | None:
        if entry.url in self._fetching:
            self.park(queue, entry.url)
            return None
        if self.prerequisites.is_fresh(entry.url, now):
            self.skip(queue)
            return None
        self._fetching.add(entry.url)
        crawl_delay = self.prerequisites.known_crawl_delay(entry.url)
        return Turn(self.frontier.take(queue), queue, site, entry.candidate, crawl_delay)

    def _ask_for(self, url: str, queue: Queue, entry: Entry, now: float) -> None:
        self.park(queue, url)
        if (self._asked.get(url) or 0.0) < now:
            self._asked[url] = now + _ASK_AGAIN
            needed = entry.candidate.follow(url, "P")
            name = queue.name if url.startswith("dns:") else self.queue_of(url)
            seq, key = self.frontier.next_seq(), url if _is_only_prerequisite(url) else f"robots.txt at {url}"
            self.frontier.add([Entry(PREREQUISITE, seq, name, key, url, needed.hops, needed.via, needed.seed, True)])

    def _hold(self, queue: Queue, entry: Entry, excess: Excess) -> None:
        """Keep what is over a quota for a run with a higher one."""
        if not excess.certain:
            self.park(queue, "")
        elif excess.kind == "crawl":
            self.limit_reached = excess.quota
            self.frontier.relist(queue)
        else:
            # A queue that also has URLs outside the quota stays active, and the others move to a siding.
            siding = f"{self.queue_of(entry.url)} {entry.seed if excess.kind == 'seed' else hostname(entry.url)}"
            if queue.name == siding or (self.queue_by, excess.kind) in _COVERED:
                self.frontier.retire(queue, f"the quota {excess.quota} is used up (ARCHIVE_QUOTAS)")
            else:
                self._move(queue, siding)

    def _refuse(self, queue: Queue, status: int, reason: str) -> None:
        self.refuse(self.frontier.take(queue), status, reason)
        self.frontier.relist(queue)

    def skip(self, queue: Queue) -> None:
        self.frontier.finish(self.frontier.take(queue))
        self.frontier.relist(queue)

    def _move(self, queue: Queue, name: str) -> None:
        self.frontier.add([queue.head[0]._replace(queue=name, seq=self.frontier.next_seq(), force=True)])
        self.skip(queue)

    def _is_worth_retrying(self, turn: Turn) -> bool:
        """A crawl that ignores robots.txt is never held up by it."""
        url = turn.entry.url
        if turn.login_step or turn.entry.request or turn.method != "GET":
            return False
        return turn.is_document or turn.site.obey_robots or url.startswith("dns:") or self.prerequisites.is_doubted(url)
