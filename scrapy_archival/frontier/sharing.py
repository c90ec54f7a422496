"""How several owners divide a job's queues."""

from __future__ import annotations

import math
from collections.abc import Collection

from scrapy_archival.frontier.store import UNLIMITED, Peer, Update

_PATIENCE = 2.0  # Queues empty and fill all the time, and each move leaves a host unserved for a moment.
_LEAST_POLL = 0.05


def fair_share(peers: Collection[Peer], owner: int, waiting: int) -> int:
    """How many queues with work *owner* should hold. The odd ones stay with those who have most."""
    if all(peer.owner == owner for peer in peers):
        return UNLIMITED
    takers = [peer.owner for peer in sorted(peers, key=lambda peer: (-peer.load, peer.owner)) if peer.leasing]
    if owner not in takers:
        return 0
    each, odd = divmod(waiting + sum(peer.load for peer in peers), len(takers))
    return each + (takers.index(owner) < odd)


class Balance:
    """When an owner hands queues over, and when one that has none asks again."""

    def __init__(self) -> None:
        self.next_poll = math.inf
        self._takers = 0
        self._hand_over_at = math.inf
        self._idle_since = math.inf

    def note(self, update: Update, load: int, now: float) -> None:
        if load <= update.share:
            self._hand_over_at = math.inf
        else:
            self._hand_over_at = min(self._hand_over_at, now + _PATIENCE * (update.takers <= self._takers))
        self._takers = update.takers
        # Work often arrives just after running out. Later on, the regular commits are enough.
        is_idle = not load and update.share != UNLIMITED
        self._idle_since = min(self._idle_since, now) if is_idle else math.inf
        self.next_poll = now + max(_LEAST_POLL, (now - self._idle_since) / 4) if is_idle else math.inf

    def is_handing_over(self, now: float) -> bool:
        return now >= self._hand_over_at
