"""An SQLite file that several threads and processes use."""

from __future__ import annotations

import json
import sqlite3
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_BUSY_SECONDS = 120
_CACHE_KIB = 16_000


def rows_of(width: int) -> str:
    """A SELECT of the rows in a JSON parameter.

    A batch is one statement with one parameter, because ``executemany`` takes the GIL back for every row, and would
    wait for the busy event loop each time. ``WHERE true`` lets an ``ON CONFLICT`` follow.
    """
    columns = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(width))
    return f"SELECT {columns} FROM json_each(?) WHERE true"


class Database:
    """Each thread has a connection of its own. In WAL mode, readers never wait."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        self._connections: list[sqlite3.Connection] = []

    @property
    def connection(self) -> sqlite3.Connection:
        try:
            connection: sqlite3.Connection = self._local.connection
        except AttributeError:
            connection = sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            self._connections.append(connection)
            connection.executescript(f"PRAGMA synchronous = FULL; PRAGMA cache_size = -{_CACHE_KIB}")
            self._local.connection = connection
        return connection

    def execute(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        return self.connection.execute(statement, parameters)

    def execute_rows(self, statement: str, rows: Collection[object], *more: object) -> None:
        """Run a statement whose first parameter is *rows* as JSON, if there are any."""
        if rows:
            self.execute(statement, json.dumps(list(rows), separators=(",", ":"), check_circular=False), *more)

    def row(self, query: str, *parameters: object) -> Any:
        """The first row, or ``None``. The query is run to its end, so that it holds no snapshot open."""
        rows = self.execute(query, *parameters).fetchall()
        return rows[0] if rows else None

    def value(self, query: str, *parameters: object) -> Any:
        row = self.row(query, *parameters)
        return row[0] if row else None

    def packed_rows(self, columns: str, source: str, *parameters: object) -> list[list[Any]]:
        """The rows of ``SELECT columns FROM (source)``, fetched in one step for the reason given in `rows_of`."""
        rows: list[list[Any]] = json.loads(
            self.value(f"SELECT json_group_array(json_array({columns})) FROM ({source})", *parameters)
        )
        return rows

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            self.connection.rollback()
            raise

    def close(self) -> None:
        for connection in self._connections:
            connection.close()
        self._connections.clear()
        self._local = threading.local()
