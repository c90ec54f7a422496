"""Reading a pipe or a terminal, which may stay silent for ever."""

from __future__ import annotations

import io
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def killable() -> Iterator[None]:
    """Let Ctrl-C end the process at once. A crawl's own handlers need the event loop, which a wait holds up."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, signal.SIG_DFL) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


class Pipe(io.RawIOBase):
    """Each read of *file* is :func:`killable`. Closing this leaves *file* open."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with killable():
            return self._file.readinto1(buffer)
