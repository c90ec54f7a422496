"""One run of a job: gives out turns, takes their captures, and keeps the frontier and the files in step."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from scrapy_archival.extract import LinkFinder
from scrapy_archival.fetch.faults import spool_error
from scrapy_archival.fetch.guard import AddressGuard
from scrapy_archival.formats.warc import WarcWriter
from scrapy_archival.frontier.dispatcher import BROWSER_ONLY, FOR_BROWSER, Dispatcher, Turn
from scrapy_archival.frontier.facts import Facts
from scrapy_archival.frontier.frontier import Frontier
from scrapy_archival.frontier.politeness import RetryPolicy
from scrapy_archival.frontier.prerequisites import Prerequisites
from scrapy_archival.frontier.quotas import Quotas
from scrapy_archival.frontier.store import PREREQUISITE, REPEAT, URGENT, Count, Entry, Update
from scrapy_archival.job.admission import Admission, Wish
from scrapy_archival.job.checkpoints import Snapshot
from scrapy_archival.job.commit import Commit, Ledger, Payload
from scrapy_archival.job.dedup import Originals
from scrapy_archival.job.disk import DiskGuard
from scrapy_archival.job.history import History
from scrapy_archival.job.intake import Intake
from scrapy_archival.job.recorder import Recorder
from scrapy_archival.job.requester import Requester
from scrapy_archival.job.steps import NamedWriter, Steps, Work
from scrapy_archival.job.tally import MILLISECONDS, usage_of
from scrapy_archival.logins.masking import mask_secrets
from scrapy_archival.model import Capture, Status
from scrapy_archival.scope.conditions import as_list, compile_regex
from scrapy_archival.scope.seeds import Seed
from scrapy_archival.settings import Config
from scrapy_archival.urls import hostname, is_address

MANNERS = "manners"  #: The note of the settings and exclusions that a patch of the launch keeps to

_LEAST_ACTIVE_QUEUES = 2500
_LIMITS = {"crawl_urls": "ARCHIVE_MAX_DOCUMENTS", "crawl_bytes": "ARCHIVE_MAX_BYTES"}
_EPOCH = time.time() - time.monotonic()


def now() -> float:
    """Unix time that never jumps, so that setting the clock cannot shorten a pause."""
    return _EPOCH + time.monotonic()


def _unheard(*_: object) -> None:
    pass


def is_spiders(turn: Turn) -> bool:
    """Whether the turn is for a spider's own request."""
    return bool(turn.entry.request) and not turn.login_step


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What a crawl is given by the engine that runs it."""

    writers: Sequence[NamedWriter]
    finder: LinkFinder
    looks_up: Callable[[str], bool]  #: Whether we, and not a proxy, resolve this URL's host
    wake: Callable[[], None]  #: There may be a turn to give out, or the crawl may be over
    fail: Callable[[Exception], None]
    written: Callable[[list[Work]], None] = _unheard
    sealed: Callable[[Commit], Callable[[], None]] = lambda _: _unheard  #: Its result is called once that is saved
    #: Is given a spider's own request that gets no turn, and finishes its entry.
    refused: Callable[[Entry, int, str], None] = _unheard
    keeps_robots: bool = True  #: Whether robots.txt is archived even where it is not obeyed
    worker: int = 1  #: The process's number, for crawl.log


class Companion(Protocol):
    """The browser, which has entries of its own in the frontier."""

    follows_links: bool  #: False while it only patches what earlier launches have missed

    def prepare(self, turn: Turn) -> bool:
        """Is told of each turn. Returns whether it has said what to send."""

    def written(self, works: list[Work]) -> None:
        """What follows from these goes into the same commit."""

    def saved(self, commit: Commit) -> None: ...


class UnreadWork(Work):
    """No links are looked for: it is a screenshot, or a spider's own request, whose callback says what follows."""

    __slots__ = ()


class Crawl:
    def __init__(self, ledger: Ledger, config: Config, wish: Wish, around: Surroundings) -> None:
        job, store = ledger.job, ledger.store
        self.paused = config.start_paused
        self.feeding = 1  #: Bulk additions under way. The seeds are the first, and nothing is fetched before them.
        self.started = False
        self.turns: dict[Turn, Payload | None] = {}  #: In flight, each with the payload that a 304 would confirm
        self.companion: Companion | None = None
        self._config = config
        self.around = around
        self._unsettled: dict[Work, Turn] = {}
        self._held: dict[Turn, Callable[[], None] | None] = {}  # Each with what finishes it, once it is written
        self._leaving = False
        self._timed_until = now()
        self._milliseconds_saved = store.count(*MILLISECONDS).urls
        self._seconds = self._milliseconds_saved / 1000

        self.sites = config.site_settings()
        self.frontier = Frontier(
            store,
            per_queue=config.per_queue,
            session_budget=config.session_budget,
            active_queues=max(_LEAST_ACTIVE_QUEUES, 2 * config.concurrency),
        )
        self.requester = Requester(config, self.sites, Facts(self.frontier, "cookies"))
        self.quotas = Quotas(
            store, {**config.quotas, "crawl_urls": config.max_documents, "crawl_bytes": config.max_bytes}
        )
        self.cookies = self.requester.jar
        self.dispatcher = Dispatcher(
            self.frontier,
            Prerequisites(
                self.frontier,
                config.robots_agent or config.user_agent,
                looks_up=around.looks_up,
                allow_unreachable=config.robots_unreachable == "allow",
                fetch_ignored=around.keeps_robots or config.obey_robots,
            ),
            self.sites,
            self.quotas,
            RetryPolicy(config.retry_times if config.retry else 0, frozenset(config.retry_statuses)),
            config.queue_by,
            objection=lambda entry: self.admission.objection(entry),
            login_step=self.requester.logins.login_step,
            refuse=self._refuse,
        )
        self.admission = Admission(
            self.frontier, config, wish, self.sites, self.dispatcher.queue_of, lambda: self.recorder
        )
        excluded = [compile_regex(pattern).pattern for pattern in as_list(wish.exclude)]
        self.admission.notes.set(MANNERS, json.dumps([config.manners(), excluded]))
        self.guard = AddressGuard(self.admission.seed_hosts.has)
        self.guard.open_kinds.update(self.admission.notes.get("open addresses").split())
        self.admission.notes.watch("open addresses", self._open_kinds)
        self.disk = DiskGuard(ledger.folder, config.min_free)

        originals = Originals(job, store)
        originals.use_indexes(config.dedup_indexes)
        self._history = History(job.db, originals, around.finder, config.revisit_interval_max)
        secrets = self.requester.logins.secrets
        steps = Steps(
            around.writers,
            [lambda work: mask_secrets(work.capture, secrets), self._find_links],
            WarcWriter(config.crawl_info(), version=config.warc_version).date,
            originals if config.dedup else None,
        )
        self.recorder: Recorder = Recorder(ledger, steps, self, worker=around.worker)
        self.intake = Intake(self.admission, self.frontier, job.db, self.recorder.commit, self._note_seed)

    @property
    def has_work(self) -> bool:
        if self.feeding or self.turns or self.recorder.is_busy or self.paused:
            return True
        return self.frontier.has_work and not self.dispatcher.limit_reached

    @property
    def limit_reached(self) -> str:
        """The setting of the limit that ends this run, if one does."""
        if 0 < self._config.max_time <= self.seconds:
            return "ARCHIVE_MAX_TIME"
        return _LIMITS.get(self.dispatcher.limit_reached, "")

    @property
    def seconds(self) -> float:
        """Spent on the launch, over all its runs. Pauses do not count, to within the time between two looks."""
        moment = now()
        if not self.paused and not self.disk.full:
            self._seconds += moment - self._timed_until
        self._timed_until = moment
        return self._seconds

    @property
    def fetching(self) -> int:
        """How many requests are under way."""
        return len(self.turns)

    @property
    def is_held(self) -> bool:
        """Whether no turn is given out, however many queues are ready. Whatever ends this wakes the engine."""
        recorder = self.recorder
        stopped = self.paused or self.disk.full or self.dispatcher.limit_reached or recorder.failure
        return bool(stopped or recorder.is_behind or not self.started)

    def next_turn(self) -> Turn | None:
        if self.is_held:
            return None
        turn = self.dispatcher.take(now())
        if turn is None:
            if self.dispatcher.interrupted:
                self.around.wake()
            elif self.frontier.wants_commit:
                self.recorder.commit_soon()
            return None
        if is_spiders(turn):
            self.turns[turn] = None
            return turn
        if not (self.companion and self.companion.prepare(turn)):
            self.requester.prepare(turn)
        if self._config.frontier_url:
            turn.may_send = lambda: self.frontier.may_fetch(turn.queue, now())
        is_conditional = (
            self._config.conditional and turn.is_document and not turn.entry.attempts and turn.method == "GET"
        )
        self.turns[turn] = self._history.make_conditional(turn) if is_conditional else None
        return turn

    def fetched(self, turn: Turn, capture: Capture) -> bool:
        """The turn's response has ended, well or badly. Returns whether this attempt is the last."""
        confirmed = self.turns.pop(turn)
        again = self.requester.learn(turn, capture)
        if "err=DiskFull" in capture.annotations:
            capture.close()
            capture, again = Capture(capture.candidate, status=Status.RUNTIME_ERROR), True
            self.disk.overflowed()
        elif "err=Withheld" in capture.annotations:
            capture, again = Capture(capture.candidate, status=Status.RUNTIME_ERROR), True
        elif error := spool_error(capture):
            self.recorder.fail(error)
        final = self.dispatcher.end(turn, capture, now(), again=again)
        if turn.entry.attempts and not turn.login_step:
            capture.annotations.append(f"{turn.entry.attempts + 1}t")
        work = Work(capture, turn.candidate.url if turn.login_step else turn.entry.key, final, turn.is_document)
        work.unchanged = confirmed if capture.status == 304 else None
        self._unsettled[work] = turn
        self.recorder.submit(work)
        return final

    def fetched_for_spider(self, turn: Turn | None, capture: Capture, *, keep: bool = True) -> bool:
        """The same for a spider's own request, which may have had no turn. Returns whether it will be written."""
        work = UnreadWork(capture, f"request {capture.url}")
        if error := spool_error(capture):
            self.recorder.fail(error)
        if turn:
            del self.turns[turn]
            self.dispatcher.end(turn, capture, now())
        if keep:
            if turn:
                self._unsettled[work] = turn
            self.recorder.submit(work)
        else:
            capture.close()
            if turn:
                self._settle(turn, work, now())
        return keep and not self.recorder.failure

    def hold(self, turn: Turn) -> Callable[[], None]:
        """Keep the turn's entry queued, even once its capture is written, until the result is called."""

        def release() -> None:
            if finish := self._held.pop(turn):
                finish()

        self._held[turn] = None
        return release

    def trust_host(self, host: str) -> None:
        """The operator has named it, so it may be at a private address."""
        if not is_address(host):
            self.admission.seed_hosts.set(host)
        self._open_address_of(host)

    def abandon(self, turn: Turn) -> None:
        """The turn was broken off because the crawl is stopping."""
        del self.turns[turn]
        self.dispatcher.abandon(turn, now())

    async def checkpoint(self, name: str = "") -> str:
        """Close the archive files and keep a copy of the state. Returns the checkpoint's name."""
        async with self.recorder.files_closed():
            snapshot = Snapshot(self.recorder.ledger.job, name)
        await asyncio.to_thread(snapshot.save)
        return snapshot.name

    async def close(self, *, patient: bool) -> None:
        await self.recorder.drain(patient=patient)
        self._leaving = True
        await self.recorder.close()

    def settle(self, works: list[Work]) -> None:
        moment = now()
        for work in works:
            if turn := self._unsettled.pop(work, None):
                self._settle(turn, work, moment)
        if self.companion:
            self.companion.written(works)
        if not self.companion or self.companion.follows_links:
            self.admission.add_links(work.capture for work in works)
        self.around.written(works)
        self.around.wake()

    def seal(self, commit: Commit) -> Callable[[], Callable[[], None]]:
        commit.tally.milliseconds = round(1000 * self.seconds) - self._milliseconds_saved
        self._milliseconds_saved += commit.tally.milliseconds
        # Only its holder drops what is excluded from a queue, so workers take their shares even if they begin paused.
        self.frontier.started |= self.started and not self._config.frontier_url
        commit.batch, wanted = self.frontier.seal(now(), leaving=self._leaving, feeding=bool(self.feeding))
        announce = self.around.sealed(commit)
        return lambda: partial(self._saved, commit, announce, self.frontier.store.exchange(wanted, now()))

    def fail(self, error: Exception) -> None:
        self.around.fail(error)

    def _saved(self, commit: Commit, announce: Callable[[], None], update: Update) -> None:
        self.frontier.saved(update)
        self.quotas.saved(commit.batch.counts)
        self.dispatcher.unpark()
        if self.companion:
            self.companion.saved(commit)
        announce()
        self.around.wake()

    def _find_links(self, work: Work) -> None:
        if not isinstance(work, UnreadWork):
            self._history.find_links(work)

    def _settle(self, turn: Turn, work: Work, moment: float) -> None:
        capture = work.capture
        used = usage_of(capture) if work.final else Count()
        if turn in self._held:
            self._held[turn] = partial(self.dispatcher.settle, turn, capture, used, work.final, moment)
        else:
            self.dispatcher.settle(turn, capture, used, work.final, moment)
        if turn.queue.failures or turn.queue.wake > moment + turn.queue.pause + 1:
            self.recorder.commit_soon()  # A restart knows the usual pause, but not a longer one that is not stored.
        if turn.entry.priority == PREREQUISITE:  # Even if robots.txt is served as a page, or redirects to one
            capture.links = [link for link in capture.links if link.hop == "M"]
        elif turn.is_document and work.final and not turn.entry.request:
            if 300 <= capture.status < 400 or not turn.entry.hops.strip("R"):
                self.admission.note_redirect(capture, work.key, self.cookies.header)
            if work.unchanged:
                self._history.carry_over(work)
            self._come_again(turn.entry, work)

    def _refuse(self, entry: Entry, status: int, reason: str) -> None:
        capture = Capture(entry.candidate, status=status, error=reason)
        if entry.request:
            self.around.refused(entry, status, reason)
            self.fetched_for_spider(None, capture)
            return
        work = Work(capture, entry.key)
        self.frontier.finish(entry)
        if status not in (Status.OUT_OF_SCOPE, Status.BLOCKED_BY_OPERATOR):
            self._come_again(entry, work)
        self.recorder.submit(work)

    def _come_again(self, entry: Entry, work: Work) -> None:
        least = self.sites.for_url(entry.url).revisit_interval
        if least and entry.priority not in (REPEAT, BROWSER_ONLY):
            work.interval = self._history.interval_after(work, least)
            priority = URGENT if entry.priority == FOR_BROWSER else entry.priority
            again = entry._replace(priority=priority, seq=self.frontier.next_seq(), force=True, attempts=0)
            self.frontier.batch.postponed.append((now() + work.interval, again))

    def _note_seed(self, seed: Seed) -> None:
        if seed.login:
            self.requester.logins.add(seed.url, *seed.login)
        self._open_address_of(hostname(seed.url))

    def _open_address_of(self, host: str) -> None:
        if self.guard.open_kind_of(host):
            self._open_kinds(self.admission.notes.get("open addresses"))

    def _open_kinds(self, kinds: str) -> None:
        """These are noted as open, perhaps by another owner who did not know of ours."""
        self.guard.open_kinds.update(kinds.split())
        if self.guard.open_kinds != set(kinds.split()):
            self.admission.notes.set("open addresses", " ".join(sorted(self.guard.open_kinds)))
