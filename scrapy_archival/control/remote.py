"""A job as its operator sees and steers it. The command, the REST API and the web console all go through this."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from typing import NamedTuple

from scrapy_archival.control.channel import Message, ask
from scrapy_archival.control.orders import KIND, Order
from scrapy_archival.control.pulse import PREPARING, STOPPING, Pulse, read_pulse
from scrapy_archival.control.shared_queues import Matches
from scrapy_archival.errors import ArchiveError
from scrapy_archival.frontier.database import Database
from scrapy_archival.frontier.queue_names import likely_queues
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.frontier.store import FRONT, PREREQUISITE, QUEUE_COLUMNS, RETIRED_BY_OPERATOR, Entry, QueueState
from scrapy_archival.job.checkpoints import checkpoint_names
from scrapy_archival.job.directory import Job
from scrapy_archival.job.report_data import LaunchFigures
from scrapy_archival.logins.masking import mask_url
from scrapy_archival.reports.data import SeedRow
from scrapy_archival.scope.seeds import BadLine, Directive, Seed
from scrapy_archival.scope.sites import Sites, SiteSettings
from scrapy_archival.urls import authority, clean, hostname

FINISHED, STOPPED = "FINISHED", "STOPPED"
#: What can be changed for a site. Headers and logins cannot, since orders are stored and logged.
SITE_SETTINGS = ("delay", "delay_factor", "delay_max", "bandwidth", "budget", "precedence")

_SEEDS_AT_ONCE = 20_000
_MOST_BAD_LINES = 100
_POLL_INTERVAL = 0.05


class AddedSeeds(NamedTuple):
    seeds: int
    left_out: list[BadLine]


def queue_state(queue: QueueState) -> str:
    if queue.retired:
        return "retired"
    return "empty" if not queue.size else "snoozed" if queue.wake > time.time() else "ready"


class Remote:
    """What is only looked at is read from the job's state, as last committed, so the crawl need not be running."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.is_running = job.is_running  # Before the launch is read: a crawl writes its ending, and then unlocks.
        self.launch = job.launches()[-1]
        self.figures = LaunchFigures(job, self.launch)
        self._store = SqliteStore(job.db, owner=0)

    @cached_property
    def pulse(self) -> Pulse:
        return read_pulse(self.job, self.launch.name)

    @property
    def state(self) -> str:
        return self.pulse.state if self.is_running else FINISHED if self.launch.finished else STOPPED

    @property
    def ending(self) -> str:
        """How the last run ended."""
        return "" if self.is_running else self.launch.status or "Interrupted"

    def status(self) -> Message:
        totals, pulse = self.figures.totals(), self.pulse
        return {
            "name": self.job.note("name"),
            "launch": self.launch.name,
            "state": self.state,
            "ending": self.ending,
            "seconds": self.figures.seconds(),
            "archived": totals.successes,
            "bytes": totals.size,
            **asdict(totals),
            "fetching": pulse.fetching,
            "urls_per_second": round(pulse.urls_per_second, 2),
            "bytes_per_second": round(pulse.bytes_per_second),
            "disk_full": pulse.disk_full,
            "checkpoints": checkpoint_names(self.job),
            "exclusions": self.exclusions(),
            "sites": self.sites(),
            "retired": sorted(self._barred),
        }

    def size_on_disk(self) -> int:
        return int(self.job.db.value("SELECT total(length) FROM files WHERE launch = ?", self.launch.number))

    def exclusions(self) -> list[str]:
        return list(dict.fromkeys(order.target for order in self._orders if order.action == "exclude"))

    def sites(self) -> dict[str, Message]:
        sites: dict[str, Message] = {}
        for order in self._orders:
            if order.action == "site":
                sites.setdefault(order.target, {}).update(order.values or {})
        return sites

    def queues(self, containing: str = "", limit: int = 100) -> list[QueueState]:
        """Longest first."""
        query = f"SELECT {QUEUE_COLUMNS} FROM queues WHERE instr(name, ?) ORDER BY size DESC, name LIMIT ?"
        return [self._as_ordered(QueueState(*row)) for row in self._queues_db.execute(query, containing.lower(), limit)]

    def queues_in_use(self) -> int:
        return int(self._queues_db.value("SELECT count(*) FROM queues WHERE size"))

    def queue_counts(self) -> dict[str, int]:
        """How many queues are in each state, and the size of the ``longest``."""
        row = self._queues_db.row(
            """SELECT count(*), total(retired != ''), total(retired = '' AND NOT size),
            total(retired = '' AND size AND wake > ?), coalesce(max(size), 0) FROM queues""",
            time.time(),
        )
        counts = dict(zip(("all", "retired", "empty", "snoozed", "longest"), map(int, row), strict=True))
        return counts | {"ready": counts["all"] - counts["retired"] - counts["empty"] - counts["snoozed"]}

    def queue(self, host: str) -> QueueState:
        """The queue of this name, or else of this host or URL."""
        url = clean(host if "://" in host else f"http://{host.strip()}/")
        names, store = [host], SqliteStore(self._queues_db, owner=0)
        if url:
            names += [authority(url)] if self.job.launch_note("queue by") == "host" else likely_queues(store, url)
        if queue := next(filter(None, map(store.queue_state, names)), None):
            return self._as_ordered(queue)
        alike = ", ".join(queue.name for queue in self.queues(hostname(url) if url else host, 3))
        cure = f"Did you mean {alike}?" if alike else "See the list of queues for their names."
        raise ArchiveError(f"There is no queue {mask_url(host)[:200]!r}. {cure}")

    def queued(self, queue: str, limit: int = 100) -> list[Entry]:
        """The next to be fetched."""
        if self.job.is_node:
            return list(map(Entry._make, ask(self.job, "queued", queue=queue, limit=limit)["entries"]))
        return self._store.head(queue, FRONT, limit)

    def matches(self, pattern: str) -> Matches:
        """The queued URLs that an exclusion would drop."""
        if self.job.is_node:
            return Matches(**ask(self.job, "matches", pattern=pattern))
        rows = self.job.db.execute("SELECT url FROM entries WHERE priority != ?", PREREQUISITE)
        return Matches.among(itertools.chain.from_iterable(rows), pattern)

    def seeds(self, containing: str = "", limit: int = 100) -> list[SeedRow]:
        return self.figures.some_seeds(containing, limit)

    def pause(self) -> None:
        ask(self.job, "pause")

    def unpause(self) -> None:
        ask(self.job, "unpause")

    def checkpoint(self, name: str = "") -> str:
        return str(ask(self.job, "checkpoint", name=name)["checkpoint"])

    def terminate(self) -> None:
        """Returns when the files are closed."""
        try:
            ask(self.job, "terminate")
        except ArchiveError:
            if not self.is_running or Remote(self.job).state not in (STOPPING, STOPPED, FINISHED):
                raise
        while self.job.is_running:
            time.sleep(_POLL_INTERVAL)

    def add_seeds(self, lines: Iterable[Seed | Directive | BadLine]) -> AddedSeeds:
        count, is_empty, left_out, rest = 0, True, list[BadLine](), iter(lines)
        while some := list(itertools.islice(rest, _SEEDS_AT_ONCE)):
            seeds = [line for line in some if isinstance(line, Seed)]
            directives = [line for line in some if isinstance(line, Directive)]
            left_out = [*left_out, *(line for line in some if isinstance(line, BadLine))][:_MOST_BAD_LINES]
            if seeds or directives:
                count += ask(self.job, "add-seeds", seeds=seeds, directives=directives)["seeds"]
                is_empty = False
        if is_empty:
            fault = f" {left_out[0].text!r} is {left_out[0].reason}." if left_out else ""
            raise ArchiveError(f"No seed was given.{fault} Give URLs such as https://example.org/")
        return AddedSeeds(count, left_out)

    def exclude(self, pattern: str) -> None:
        ask(self.job, "exclude", target=pattern)

    def change_site(self, site: str, values: Message) -> None:
        if not values or values.keys() - SITE_SETTINGS:
            raise ArchiveError(f"Give one or more of these for the site: {', '.join(SITE_SETTINGS)}.")
        if "@" in site.partition("://")[2].partition("/")[0] or "@" in site.partition("/")[0]:
            raise ArchiveError("Name the site without a user name or password.")
        try:
            Sites({site: values}, SiteSettings())
        except ArchiveError as error:
            raise ArchiveError(str(error).removeprefix("ARCHIVE_SITES, ")) from None
        ask(self.job, "site", target=site, values={name: _number(value) for name, value in values.items()})

    def retire(self, host: str) -> str:
        name = self.queue(host).name
        ask(self.job, "retire", target=name)
        return name

    def revive(self, host: str) -> str:
        queue = self.queue(host)
        if queue.retired not in ("", RETIRED_BY_OPERATOR):
            raise ArchiveError(f"{queue.name} is retired because {queue.retired}. Raise that limit to revive it.")
        ask(self.job, "revive", target=queue.name)
        return queue.name

    @cached_property
    def _queues_db(self) -> Database:
        """The job's database. A node's has only a copy of the queues, which is made on request and at a stop."""
        if self.state not in (PREPARING, STOPPING, STOPPED, FINISHED) and self.job.is_node:
            with suppress(ArchiveError):  # The last copy will do.
                ask(self.job, "mirror-queues")
        return self.job.db

    @cached_property
    def _orders(self) -> list[Order]:
        texts: Iterator[str] = (self._store.fact(KIND, str(number)) or "" for number in itertools.count(1))
        return list(map(Order.read, itertools.takewhile(bool, texts)))

    @cached_property
    def _barred(self) -> set[str]:
        last = {order.target: order.action for order in self._orders if order.action in ("retire", "revive")}
        return {name for name, action in last.items() if action == "retire"}

    def _as_ordered(self, queue: QueueState) -> QueueState:
        """A queue that nobody holds is marked as retired only when its turn comes."""
        return queue._replace(retired=RETIRED_BY_OPERATOR) if queue.name in self._barred else queue


def _number(value: str | float) -> float:
    number = float(value)
    return int(number) if number.is_integer() else number
