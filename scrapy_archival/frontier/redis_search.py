"""Finding URLs in a frontier that is in Redis, without joining it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scrapy_archival.errors import ArchiveError
from scrapy_archival.frontier import redis_scripts, redis_wire
from scrapy_archival.frontier.redis_server import RedisServer
from scrapy_archival.frontier.store import QueueState

_AT_ONCE = 5000  # For each call, during which the server answers no node


class Search:
    def __init__(self, server: RedisServer, launch: str) -> None:
        self._client = server.client
        self._prefix = f"{server.prefix}{launch}:"
        if not self._client.exists(f"{self._prefix}meta"):
            raise ArchiveError(f"Redis at {server.address} does not have this node's launch. Check the address.")

    def locate(self, likely: Mapping[str, Sequence[str]]) -> dict[str, Any]:
        """*likely* names the queues to look for each key in.

        The answer has the keys that are seen, each with its entry and its queue's state if it is queued.
        """
        are_seen = self._client.register_script(redis_scripts.ARE_SEEN)
        marks = are_seen(args=[self._prefix, *map(redis_wire.fingerprint, likely)])
        seen = [key for key, mark in zip(likely, marks, strict=True) if mark == "1"]
        return {key: next(self._places(key, likely[key]), None) for key in seen}

    def _places(self, key: str, names: Sequence[str]) -> Iterator[Any]:
        client, prefix = self._client, self._prefix
        for name in self._with_sidings(names):
            pattern = f"*{_literal(redis_wire.packed_text(key, name))}*"
            for text, _ in client.zscan_iter(f"{prefix}q:{name}", pattern, _AT_ONCE):
                if (entry := redis_wire.unpack(name, text)).key == key:
                    state = json.loads(client.hget(f"{prefix}queues", name) or "[]")
                    yield entry, QueueState(name, client.zcard(f"{prefix}q:{name}"), *state)

    def _with_sidings(self, names: Sequence[str]) -> Iterator[str]:
        """What is over a quota waits in a retired queue whose name goes on after a space."""
        yield from names
        for name in names:
            yield from self._client.sscan_iter(f"{self._prefix}retired", f"{_literal(name)} *", _AT_ONCE)


def _literal(text: str) -> str:
    return re.sub(r"[][*?\\]", r"\\\g<0>", text)
