import os

import pytest

from scrapy_archival.frontier.database import Database
from scrapy_archival.job import disk


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """For crawls in this process. What syncing achieves is tested on a model of the disk, in crashes.py."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(disk, "sync_volume", lambda folder: None)
    connect = Database.connection.fget

    def connection(database):
        is_new = not hasattr(database._local, "connection")
        return connect(database).executescript("PRAGMA synchronous = OFF").connection if is_new else connect(database)

    monkeypatch.setattr(Database, "connection", property(connection))
