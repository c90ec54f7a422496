"""How URLs get into the frontier: seeds, and the links that the scope accepts."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from scrapy_archival.frontier.facts import Facts
from scrapy_archival.frontier.frontier import Frontier
from scrapy_archival.frontier.store import NORMAL, REPEAT, URGENT, Entry, StoreAwayError
from scrapy_archival.job.commit import Dropped
from scrapy_archival.job.recorder import Recorder
from scrapy_archival.model import Candidate, Capture, Status
from scrapy_archival.recent import Recent
from scrapy_archival.scope import Scope
from scrapy_archival.scope.seeds import Directive
from scrapy_archival.scope.sites import Sites
from scrapy_archival.settings import Config
from scrapy_archival.urls import authority, hostname, is_address
from scrapy_archival.urls.canonical import SeenKey

_SEED_REDIRECTS = 5
_REPEATS = 2  # Of a URL within one chain of redirects


@dataclass(frozen=True, slots=True)
class Wish:
    """What the spider's arguments ask for."""

    seeds: str = ""
    scope: str = "prefix"
    include: object = ()
    exclude: object = ()

    def build_scope(self, config: Config, has_prefix: Callable[[str], bool]) -> Scope:
        return Scope(
            mode=self.scope,
            include=self.include,
            exclude=self.exclude,
            rules=config.rules,
            max_hops=config.max_hops,
            has_prefix=has_prefix,
        )


class Admission:
    def __init__(
        self,
        frontier: Frontier,
        config: Config,
        wish: Wish,
        sites: Sites,
        queue_of: Callable[[str], str],
        recorder: Callable[[], Recorder],
    ) -> None:
        self.notes = Facts(frontier, "launch")
        self.seed_hosts = Facts(frontier, "seed host")
        self._prefixes = Facts(frontier, f"prefix {wish.scope}", cached=20_000)
        self.scope = wish.build_scope(config, self._prefixes.has)
        self.key_of = SeenKey(config.canonicalise)
        self._frontier = frontier
        self._is_shared = bool(config.frontier_url)
        self._sites = sites
        self._queue_of = queue_of
        self._recorder = recorder
        self._admitted: Recent[str, bool] = Recent(60_000)
        self._dropped: Recent[str, bool] = Recent(20_000)
        self._redirects: Recent[str, tuple[str, ...]] = Recent(5000)  # The keys that have led to each
        self._recheck_before = int(self.notes.get("scope changed") or 0)
        self.directives = [Directive(*values) for values in json.loads(self.notes.get("directives") or "[]")]
        self.notes.watch("directives", self._take_directives)

    def entry(self, candidate: Candidate, *, force: bool = False) -> Entry:
        url, hops = candidate.url, candidate.hops
        queue = self._queue_of(url)
        if queue not in self._frontier.queues:
            self._frontier.set_precedence(queue, self._sites.for_url(url).precedence)
        priority = URGENT if not hops or hops[-1] in "ER" else NORMAL
        seq = self._frontier.next_seq()
        return Entry(priority, seq, queue, self.key_of(url), url, hops, candidate.via, candidate.seed, force)

    def add_seeds(self, urls: Iterable[str]) -> None:
        entries = [self.entry(Candidate(url, seed=url)) for url in urls]
        for entry in entries:
            self._recorder().pending.seeds.setdefault(entry.key, (entry.key, entry.url, ""))
            self.widen_scope(entry.url)
            if not is_address(host := hostname(entry.url)):
                self.seed_hosts.set(host)
        self._frontier.add(entries)

    def widen_scope(self, seed_url: str) -> None:
        for prefix in self.scope.prefixes_for(seed_url):
            self._prefixes.set(prefix)

    def add(self, candidates: Iterable[Candidate], *, force: bool = False) -> None:
        """Queue those that are in scope and have not been seen, and note why the others are not."""
        entries = []
        for candidate in candidates:
            url = candidate.url
            if self._admitted.get(url) and not force:
                continue
            if (reason := self.scope.judge(candidate)) is None:
                self._admitted[url] = True
                entries.append(self.entry(candidate, force=force))
            elif not self._dropped.get(url):
                self._dropped[url] = True
                row = Dropped(
                    self.key_of(url), url, candidate.hops, candidate.via, candidate.seed, reason, hostname(url)
                )
                self._recorder().pending.dropped.append(row)
        self._frontier.add(entries)

    def reconsider(self, seed_urls: Iterable[str]) -> None:
        """Judge again the links to the hosts of new seeds. The pages that they were on will not be fetched again."""
        recorder, hosts = self._recorder(), set(map(authority, seed_urls))
        unsaved = (*recorder.saving.dropped, *recorder.pending.dropped)
        self.add([row.candidate for row in unsaved if authority(row.url) in hosts])
        query = "SELECT url, hops, via, seed FROM dropped WHERE key >= ?1 || '/' AND key < ?1 || '0'"
        for host, scheme in itertools.product(hosts, ("http", "https", "ftp")):
            start = self.key_of(f"{scheme}://{host}/page").removesuffix("/page")
            self.add(itertools.starmap(Candidate, recorder.ledger.job.db.execute(query, start).fetchall()))

    def take_back(self, put_out: Iterable[Candidate]) -> None:
        """Queue again those that the scope now accepts. They are seen, so only their results say that this is due."""
        wanted = [candidate for candidate in put_out if not self.scope.judge(candidate)]
        self._recorder().pending.taken_back += [self.key_of(candidate.url) for candidate in wanted]
        self.add(wanted, force=True)

    def has_seen(self, key: str) -> bool:
        frontier = self._frontier
        try:
            return key in frontier.batch.seen or key in frontier.saving.seen or not frontier.store.unseen([key])
        except StoreAwayError:  # The store will sort it out, when it is offered the request.
            return False

    def add_request(self, candidate: Candidate, priority: int, key: str, request: str, *, is_filtered: bool) -> Entry:
        """Queue a spider's own request, whatever the scope. If it *is_filtered*, :meth:`has_seen` has let it pass."""
        force = not (is_filtered and self._is_shared)  # Another node may be making the same request.
        entry = self.entry(candidate, force=force)._replace(priority=priority, key=key, request=request)
        if force:
            self._frontier.batch.seen.add(key)
        self._frontier.add([entry])
        return entry

    def add_links(self, captures: Iterable[Capture]) -> None:
        known = self._admitted.young
        self.add(
            capture.candidate.follow(url, hop)
            for capture in captures
            for url, hop, _ in capture.links
            if url not in known
        )

    def note_redirect(self, capture: Capture, key: str, has_cookies: Callable[[str], object]) -> None:
        """Call before :meth:`add_links`. A seed's redirect moves the scope, and a loop may be a test for cookies."""
        candidate = capture.candidate
        for link in (link for link in capture.links if link.hop == "R"):
            target = candidate.follow(link.url, "R")
            if candidate.hops == "R" * len(candidate.hops) and len(candidate.hops) < _SEED_REDIRECTS:
                self.widen_scope(link.url)
                if self.has_seen(self.key_of(link.url)):
                    self.reconsider([link.url])
                if not candidate.hops:
                    self._recorder().pending.seeds[key] = (key, candidate.url, link.url)
            if not 300 <= capture.status < 400:
                continue
            target_key = self.key_of(link.url)
            chain = (*(self._redirects.get(key) or ()), key) if candidate.hops.endswith("R") else (key,)
            self._redirects[target_key] = chain
            may_differ = has_cookies(link.url) or (target_key == key and link.url != candidate.url)
            if 0 < chain.count(target_key) <= _REPEATS and may_differ and not self.scope.judge(target):
                self._frontier.add([self.entry(target, force=True)._replace(priority=REPEAT)])

    def scope_changed(self) -> None:
        """Have what is queued now judged again when its turn comes."""
        self._recheck_before = self._frontier.next_seq()
        self.notes.set("scope changed", str(self._recheck_before))

    def objection(self, entry: Entry) -> tuple[Status, str] | None:
        if entry.seq < self._recheck_before and not entry.request and (reason := self.scope.judge(entry.candidate)):
            return Status.BLOCKED_BY_OPERATOR if reason.startswith("operator") else Status.OUT_OF_SCOPE, reason
        return None

    def _take_directives(self, text: str) -> None:
        """Another owner has saved its ``+`` and ``-`` lines. All owners come to obey those of all."""
        theirs = [Directive(*values) for values in json.loads(text or "[]")]
        known = set(self.directives)
        for directive in (directive for directive in theirs if directive not in known):
            self.directives.append(directive)
            self.scope.add_directive(directive)
        if known - set(theirs):
            self.notes.set("directives", json.dumps(self.directives))
