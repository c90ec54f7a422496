"""A worker's end of the socket to its parent."""

from __future__ import annotations

import logging
import os
import pickle
import queue
import socket
import threading
from contextlib import suppress
from typing import Any, NoReturn

from scrapy_archival.engine.workers.messages import LENGTH, Logged, framed


class ParentLine:
    """A thread listens from the start, so that the process ends with its parent whatever the event loop is doing."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._sending = threading.Lock()
        self._received: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, name="parent", daemon=True).start()

    def send(self, message: object) -> None:
        """From any thread. It waits while the parent is behind."""
        data = framed(message)
        try:
            with self._sending:
                self._socket.sendall(data)
        except OSError:
            die()

    def receive(self) -> Any:
        return pickle.loads(self._received.get())

    def _listen(self) -> None:
        with suppress(OSError), self._socket.makefile("rb") as file:
            while len(head := file.read(LENGTH.size)) == LENGTH.size:
                (length,) = LENGTH.unpack(head)
                if len(data := file.read(length)) == length:
                    self._received.put(data)
        die()


class ParentLog(logging.Handler):
    def __init__(self, parent: ParentLine) -> None:
        super().__init__()
        self._parent = parent

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._parent.send(Logged(record.name, record.levelno, self.format(record)))
        except Exception:
            self.handleError(record)


def die() -> NoReturn:
    """The parent is gone. As after any crash, the next run goes on from the last commit."""
    os._exit(1)
