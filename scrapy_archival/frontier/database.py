"""An SQLite file that several threads and processes use."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

LISTED = "(SELECT value FROM json_each(?1))"  #: The values of a JSON array that is a statement's first parameter

_BUSY_SECONDS = 120
_CACHE_KIB = 16_000
_EACH_ROW = "|||"
_ROWS_AT_ONCE = (8, 128, 1024)  # Few sizes, so that each statement is prepared only a few times.


def rows_of(width: int) -> str:
    """Stands, in a statement for :meth:`Database.execute_rows`, for a SELECT of the rows: ``column1`` and so on.

    Rows go many to a statement because ``executemany`` takes the GIL back for every row, and would wait for the busy
    event loop each time. ``WHERE true`` lets an ``ON CONFLICT`` follow.
    """
    return f"SELECT * FROM (SELECT * FROM (VALUES {_EACH_ROW}({','.join('?' * width)}){_EACH_ROW}) LIMIT ?) WHERE true"


@lru_cache(maxsize=128)
def _for_rows(statement: str, count: int) -> str:
    before, row, after = statement.split(_EACH_ROW)
    return before + ",".join([row] * count) + after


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
            connection = sqlite3.connect(
                self._address(), timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            self._connections.append(connection)
            connection.executescript(f"PRAGMA synchronous = FULL; PRAGMA cache_size = -{_CACHE_KIB}")
            self._local.connection = connection
        return connection

    def execute(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        return self.connection.execute(statement, parameters)

    def execute_rows(self, statement: str, rows: Collection[Sequence[object]], *more: object) -> None:
        """Run a statement made with :func:`rows_of`, as often as it takes. *more* is for the parameters after that."""
        unsent = iter(rows)
        while some := list(islice(unsent, _ROWS_AT_ONCE[-1])):
            count = next(count for count in _ROWS_AT_ONCE if count >= len(some))
            padding = [0] * len(some[0]) * (count - len(some))
            self.connection.execute(_for_rows(statement, count), [*chain(*some), *padding, len(some), *more])

    def execute_list(self, statement: str, values: Collection[object], *more: object) -> None:
        """Run a statement whose first parameter is *values* as a JSON array, if there are any."""
        if values:
            self.execute(statement, json.dumps(list(values)), *more)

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

    def _address(self) -> str:
        """Even to read, SQLite makes a write-ahead log. Where it cannot, and there is none, nobody is writing."""
        is_shelved = not os.access(self.path.parent, os.W_OK) and not Path(f"{self.path}-wal").exists()
        return self.path.absolute().as_uri() + "?immutable=1" * is_shelved
