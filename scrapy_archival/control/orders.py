"""The operator's orders, as a numbered log among the launch's facts, which every process of the crawl follows."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from scrapy_archival.frontier.facts import Facts

KIND = "command"
_DISPUTED_FOR = 60.0  # Seconds in which another node's order may yet take the same number


class Order(NamedTuple):
    """Carrying one out twice is the same as doing so once."""

    action: str
    target: str = ""
    values: dict[str, Any] | None = None

    @classmethod
    def read(cls, text: str) -> Order:
        return cls(*json.loads(text)[1:])


class _Slot(NamedTuple):
    text: str
    since: float
    is_ours: bool


class OrderLog:
    """Two nodes may write the same number at once, and the store keeps the later.

    So new numbers are read again for a while. Everyone carries out the order that won, and the node that lost gives
    its own again under a new number.
    """

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._length = 0
        self._disputed: dict[int, _Slot] = {}

    def append(self, order: Order, now: float) -> None:
        """The caller has read all the :meth:`news`, and has carried out the order."""
        self._length += 1
        text = json.dumps([os.urandom(8).hex(), *order])
        self._facts.set(str(self._length), text)
        self._disputed[self._length] = _Slot(text, now, is_ours=True)

    def news(self, now: float) -> Iterator[Order]:
        """The orders that this process has yet to carry out; at first, all."""
        lost = []
        for number, slot in list(self._disputed.items()):
            if (text := self._facts.reload(str(number))) not in ("", slot.text):
                self._disputed[number] = _Slot(text, now, is_ours=False)
                lost += [Order.read(slot.text)] if slot.is_ours else []
                yield Order.read(text)
            elif now > slot.since + _DISPUTED_FOR:
                del self._disputed[number]
        while text := self._facts.reload(str(self._length + 1)):
            self._length += 1
            self._disputed[self._length] = _Slot(text, now, is_ours=False)
            yield Order.read(text)
        for order in lost:
            self.append(order, now)
            yield order
