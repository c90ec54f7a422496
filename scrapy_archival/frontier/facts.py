"""Small values that a launch remembers by key: robots.txt rules, cookies, scope prefixes."""

from __future__ import annotations

from collections.abc import Callable

from scrapy_archival.frontier.frontier import Frontier
from scrapy_archival.recent import Recent


class Facts:
    """The facts of one kind. They are saved with the frontier's batches, and only recent ones stay in memory."""

    def __init__(self, frontier: Frontier, kind: str, cached: int = 10_000) -> None:
        self._frontier = frontier
        self._kind = kind
        self._cache: Recent[str, str] = Recent(cached)
        frontier.fact_watchers[kind].append(self._cache.forget)

    def get(self, key: str) -> str:
        """An empty string if nothing is known."""
        value = self._cache.get(key)
        return self.reload(key) if value is None else value

    def reload(self, key: str) -> str:
        """Look past the cache, at what another process has saved since this one's last commit."""
        frontier, name = self._frontier, (self._kind, key)
        value = frontier.batch.facts.get(name, frontier.saving.facts.get(name))
        if value is None:
            value = frontier.store.fact(*name) or ""
        self._cache[key] = value
        return value

    def watch(self, key: str, changed: Callable[[str], object]) -> None:
        """Have *changed* called with each value that another owner gives to *key*."""

        def watcher(name: str) -> None:
            if name == key:
                changed(self._frontier.store.fact(self._kind, key) or "")

        self._frontier.fact_watchers[self._kind].append(watcher)

    def has(self, key: str) -> bool:
        return bool(self.get(key))

    def set(self, key: str, value: str = "1") -> None:
        self._cache[key] = self._frontier.batch.facts[self._kind, key] = value
