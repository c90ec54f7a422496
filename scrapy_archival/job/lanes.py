"""The threads on which captures are read and written, in batches."""

from __future__ import annotations

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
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
        self._unexamined: deque[_Order] = deque()
        self._passing_on = threading.Lock()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()
        threading.Thread(target=self._examine, daemon=True).start()

    def order(self, works: list[Work], *, close_files: bool = False) -> None:
        order = _Order(works, close_files)
        if self.outputs.abandon.is_set():
            self._to_write.put(order)
        else:
            self._unexamined.append(order)
            self._to_examine.put(order)

    def abandon(self) -> None:
        """Write no more captures, and wait for no extractor, which nothing can interrupt. Orders are still answered."""
        with self._passing_on:
            self.outputs.abandon.set()
            while self._unexamined:
                self._to_write.put(self._unexamined.popleft())

    def make_interruptible(self, capture: Capture) -> None:
        """Let a stop break off whatever is reading this large capture: a digest, an extractor or any writer."""
        body = _InterruptibleBody(capture.body, self.outputs.abandon)
        is_plain = capture.payload is capture.body
        capture.payload = body if is_plain else _InterruptibleBody(capture.payload, self.outputs.abandon)
        capture.body = body

    def stop(self) -> None:
        self._to_examine.put(None)
        self._to_write.put(None)
        self._writer.join()

    def _examine(self) -> None:
        abandon = self.outputs.abandon
        try:
            while (order := self._to_examine.get()) and not abandon.is_set():
                for work in order.works:
                    self._steps.examine(work)
                with self._passing_on:
                    if not abandon.is_set():
                        self._to_write.put(self._unexamined.popleft())
        except Exception as error:
            if not abandon.is_set():
                self._fail(error)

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
