"""What the process that holds the job's lock does with the operator's requests."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from scrapy_archival.control.channel import Message, Request
from scrapy_archival.control.helm import Helm
from scrapy_archival.control.orders import Order
from scrapy_archival.control.shared_queues import QUESTIONS, SharedQueues
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.stamps import iso_milliseconds
from scrapy_archival.job.cluster import NO_CHECKPOINTS
from scrapy_archival.job.crawl import Crawl
from scrapy_archival.job.intake import SeedLine
from scrapy_archival.logins.masking import mask_url
from scrapy_archival.reports.words import counted
from scrapy_archival.scope.seeds import Directive, Seed

logger = logging.getLogger(__name__)

CONTROL_LOG = "logs/control.log"
_ORDERS = ("pause", "unpause", "terminate", "exclude", "site", "retire", "revive")


class Desk:
    def __init__(self, crawl: Crawl, helm: Helm, shared_queues: SharedQueues, changed: Callable[[], None]) -> None:
        self._crawl = crawl
        self._helm = helm
        self._changed = changed
        self._shared_queues = shared_queues

    async def serve(self, request: Request) -> None:
        """No request, however wrong, stops the crawl."""
        answer: Message = {"error": "The crawl is stopping. Resume it, and ask again."}
        try:
            message = json.loads(request.text)
            if message["action"] in QUESTIONS:
                done = await self._shared_queues.answer(message)
            else:
                with self.holding_open():
                    done = await self._do(message)
                    await self._crawl.recorder.commit()
            answer = answer if self._crawl.recorder.failure else done
        except (ArchiveError, OSError) as error:
            answer = {"error": str(error)}
        except (ValueError, LookupError, TypeError) as error:
            answer = {"error": f"The request is not understood ({error!r}). Use the release that runs the crawl."}
        finally:
            request.answer(answer)

    @contextmanager
    def holding_open(self) -> Iterator[None]:
        """The crawl does not end in this block, though it may have nothing to fetch."""
        self._crawl.feeding += 1
        try:
            yield
        finally:
            self._crawl.feeding -= 1
            self._changed()

    def give(self, order: Order, how: str = "") -> None:
        self._helm.give(order)
        values = [f"{name}={value}" for name, value in (order.values or {}).items()]
        self.note(" ".join(filter(None, [order.action, mask_url(order.target), *values, how])))

    async def add_seeds(self, lines: Iterable[SeedLine]) -> int:
        count = await self._crawl.intake.add_seeds(self._without_directives(lines), late=True)
        self.note(f"added {counted(count, 'seed')}")
        return count

    def note(self, text: str) -> None:
        logger.info("Operator: %s", one_line(text))
        self._crawl.recorder.pending.lines[CONTROL_LOG].append(
            f"{iso_milliseconds(time.time())} {one_line(text)}\n".encode()
        )

    async def _do(self, message: Message) -> Message:
        action = message["action"]
        if action in _ORDERS:
            self.give(Order(action, message.get("target", ""), message.get("values")))
            await self._helm.survey()
            return {}
        if action == "checkpoint":
            return {"checkpoint": await self._checkpoint(message.get("name", ""))}
        if action == "add-seeds":
            seeds = [Seed(url, login and tuple(login)) for url, login in message["seeds"]]
            return {"seeds": await self.add_seeds([*map(Directive._make, message["directives"]), *seeds])}
        raise LookupError(action)

    async def _checkpoint(self, name: str) -> str:
        if self._crawl.recorder.ledger.job.is_node:
            raise ArchiveError(f"A node takes no checkpoint: {NO_CHECKPOINTS}")
        if not self._crawl.started:
            raise ArchiveError("The crawl is still reading its seeds. Take the checkpoint when it has done so.")
        name = await self._crawl.checkpoint(name)
        self.note(f"checkpoint {name}")
        return name

    def _without_directives(self, lines: Iterable[SeedLine]) -> Iterator[SeedLine]:
        """A directive becomes an order, so that it reaches every process and outlasts a change to the seeds file."""
        for line in lines:
            if isinstance(line, Directive):
                self.give(Order("accept" if line.accept else "reject", line.prefix))
            else:
                yield line
