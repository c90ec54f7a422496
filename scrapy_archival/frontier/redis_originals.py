"""The dedup history that nodes share: the payloads in their closed files, from launch to launch."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any

from scrapy_archival.frontier.database import Database
from scrapy_archival.frontier.redis_server import RedisServer
from scrapy_archival.frontier.redis_wire import dumps

_ROWS_AT_ONCE = 5000


class SharedOriginals:
    """An open file may yet be lost with its machine, so nothing may refer to its records from elsewhere."""

    def __init__(self, server: RedisServer, database: Database, *, publishes: bool) -> None:
        self._server = server
        self._db = database
        self._key = f"{server.prefix}payloads"
        self._publishes = publishes
        self._exist = False
        self._after = ("", "")  # The file being published, and its last digest that is
        database.execute("CREATE INDEX IF NOT EXISTS payloads_by_file ON payloads (file)")

    def find(self, digests: Collection[str]) -> list[list[Any]]:
        """Each row has the digest, checksum, URL, date and record ID."""
        if not digests or not self._exist:
            return []
        texts = self._server.quick_client.hmget(self._key, list(digests))
        return [[digest, *json.loads(text)] for digest, text in zip(digests, texts, strict=True) if text]

    def publish_some(self) -> bool:
        """Returns whether there may be more. A little at a time, so that the lease is renewed in between."""
        if not self._publishes:
            return False
        db, client = self._db, self._server.client
        self._exist = self._exist or bool(client.exists(self._key))
        file = db.value("SELECT name FROM files WHERE closed AND name NOT IN (SELECT name FROM shared_files) LIMIT 1")
        if not file:
            return False
        source = "SELECT * FROM payloads WHERE file = ? AND digest > ? ORDER BY digest LIMIT ?"
        after = self._after[1] if self._after[0] == file else ""
        if rows := db.packed_rows("digest, crc, url, date, record_id", source, file, after, _ROWS_AT_ONCE):
            client.hset(self._key, mapping={row[0]: dumps(row[1:]) for row in rows})
            self._after = (file, max(row[0] for row in rows))
        if len(rows) < _ROWS_AT_ONCE:
            db.execute("INSERT INTO shared_files VALUES (?)", file)
        return True
