"""The threads on which captures are read and written, in batches."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from scrapy_archival.job import disk
from scrapy_archival.job.commit import Payload
from scrapy_archival.job.lane_outputs import Abandoned, LaneOutputs, Marks
from scrapy_archival.job.steps import Steps, Work
from scrapy_archival.model import Body, Capture

_RETRY_SECONDS = 0.5


class Written(NamedTuple):
    """Captures whose records are whole in the files, up to the marks."""

    works: list[Work]
    marks: Marks
    payloads: list[Payload]


class _Order(NamedTuple):
    works: list[Work]
    close_files: bool = False


class _InterruptibleBody(Body):
    __slots__ = ("_abandon",)

    def __init__(self, body: Body, abandon: threading.Event) -> None:
        super().__init__(body.data, body.file)
        self._abandon = abandon

    def chunks(self) -> Iterator[bytes]:
        for chunk in super().chunks():
            if self._abandon.is_set():
                raise Abandoned
            yield chunk


class Lane:
    """Two threads in a row, one that extracts links and one that writes, so that their GIL-free parts overlap.

    Each order is answered, in order and from the writing thread, by *deliver*; after a failure, by *fail* alone.
    """

    def __init__(
        self,
        steps: Steps,
        outputs: LaneOutputs,
        deliver: Callable[[Written], object],
        fail: Callable[[Exception], object],
    ) -> None:
        self.outputs = outputs
        self.unsaved: dict[str, Payload] = {}  #: Originals that the database does not have yet
        self.out_of_room = False
        self._steps = steps
        self._deliver = deliver
        self._fail = fail
        self._to_examine: queue.SimpleQueue[_Order | None] = queue.SimpleQueue()
        self._to_write: queue.SimpleQueue[_Order | None] = queue.SimpleQueue()
        self._threads = [threading.Thread(target=stage, daemon=True) for stage in (self._examine, self._write)]
        for thread in self._threads:
            thread.start()

    def order(self, works: list[Work], *, close_files: bool = False) -> None:
        self._to_examine.put(_Order(works, close_files))

    def make_interruptible(self, capture: Capture) -> None:
        """Let a stop break off whatever is reading this large capture: a digest, an extractor or any writer."""
        body = _InterruptibleBody(capture.body, self.outputs.abandon)
        is_plain = capture.payload is capture.body
        capture.payload = body if is_plain else _InterruptibleBody(capture.payload, self.outputs.abandon)
        capture.body = body

    def stop(self) -> None:
        self._to_examine.put(None)
        for thread in self._threads:
            thread.join()

    def _examine(self) -> None:
        try:
            while order := self._to_examine.get():
                with suppress(Abandoned):
                    for work in order.works:
                        if not self.outputs.abandon.is_set():
                            self._steps.examine(work)
                self._to_write.put(order)
        except Exception as error:
            self._fail(error)
        self._to_write.put(None)

    def _write(self) -> None:
        try:
            while order := self._to_write.get():
                self._deliver(self._write_when_there_is_room(order))
        except Exception as error:
            self._fail(error)

    def _write_when_there_is_room(self, order: _Order) -> Written:
        outputs, works = self.outputs, order.works
        while True:
            works = [] if outputs.abandon.is_set() else works
            try:
                payloads = self._steps.write(works, outputs, self.unsaved)
                if order.close_files:
                    outputs.complete_files()
                marks = outputs.mark()
            except Abandoned:
                outputs.roll_back()
            except Exception as error:
                outputs.roll_back()
                if not disk.is_full(error):
                    raise
                self.out_of_room = True
                outputs.abandon.wait(_RETRY_SECONDS)
            else:
                self.out_of_room = False
                self.unsaved.update({payload.digest: payload for payload in payloads})
                return Written(works, marks, payloads)
