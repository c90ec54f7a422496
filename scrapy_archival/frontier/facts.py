"""Small values that a launch remembers by key: robots.txt rules, cookies, scope prefixes."""

from __future__ import annotations

from scrapy_archival.frontier.frontier import Frontier
from scrapy_archival.frontier.recent import Recent


class Facts:
    """The facts of one kind. They are saved with the frontier's batches, and only recent ones stay in memory."""

    def __init__(self, frontier: Frontier, kind: str, cached: int = 10_000) -> None:
        self._frontier = frontier
        self._kind = kind
        self._cache: Recent[str, str] = Recent(cached)

    def get(self, key: str) -> str:
        """An empty string if nothing is known."""
        value = self._cache.get(key)
        return self.reload(key) if value is None else value

    def reload(self, key: str) -> str:
        """Look past the cache, at what another process may have saved."""
        frontier, name = self._frontier, (self._kind, key)
        value = frontier.batch.facts.get(name, frontier.saving.facts.get(name))
        if value is None:
            value = frontier.store.fact(*name) or ""
        self._cache[key] = value
        return value

    def has(self, key: str) -> bool:
        return bool(self.get(key))

    def set(self, key: str, value: str = "1") -> None:
        self._cache[key] = self._frontier.batch.facts[self._kind, key] = value
