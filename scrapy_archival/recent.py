"""Bounded memory of what was used lately."""

from __future__ import annotations

from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(Generic[Key, Value]):
    """Keeps at least the last *size* values used, and at most twice as many. Cheaper than exact LRU order."""

    __slots__ = ("_old", "_size", "young")

    def __init__(self, size: int) -> None:
        self._size = size
        self.young: dict[Key, Value] = {}  #: For hot loops, which look here before they pay for a call
        self._old: dict[Key, Value] = {}

    def get(self, key: Key) -> Value | None:
        value = self.young.get(key)
        if value is None and (value := self._old.get(key)) is not None:
            self[key] = value
        return value

    def __setitem__(self, key: Key, value: Value) -> None:
        if len(self.young) >= self._size:
            if not self._size:
                return
            self._old = self.young.copy()
            self.young.clear()
        self.young[key] = value

    def forget(self, key: Key) -> None:
        self.young.pop(key, None)
        self._old.pop(key, None)

    def clear(self) -> None:
        self.young.clear()
        self._old.clear()
