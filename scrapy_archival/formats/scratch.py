"""A database for what a tool must remember and memory cannot hold."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from scrapy_archival.errors import ArchiveError


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect("")) as database:  # One with no name is a temporary file.
            database.execute("PRAGMA journal_mode = OFF")
            yield database
    except sqlite3.OperationalError as error:
        raise ArchiveError(f"Cannot write a temporary file ({error}). Set TMPDIR to a folder with room.") from None
