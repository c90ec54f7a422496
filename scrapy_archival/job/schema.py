"""The job's database, and the version of its format."""

from __future__ import annotations

import sqlite3
from pathlib import Path

from scrapy_archival.errors import ArchiveError
from scrapy_archival.frontier import sqlite_store
from scrapy_archival.frontier.database import Database

FORMAT_VERSION = 1

#: The tables that a new launch empties, and that a checkpoint brings back.
LAUNCH_TABLES = (*sqlite_store.TABLES, "seeds", "dropped", "outbox")

# Paths are relative to their launch's folder, so a job can be moved.
_SCHEMA = """
CREATE TABLE launches (number INTEGER PRIMARY KEY, name UNIQUE, started, status, finished, checkpoint, results_from);
CREATE TABLE runs (owner INTEGER PRIMARY KEY AUTOINCREMENT, launch, staged);
CREATE TABLE files (name PRIMARY KEY, launch, path, owner, length, sha256, closed) WITHOUT ROWID;
CREATE TABLE logs (launch, path, length, PRIMARY KEY (launch, path)) WITHOUT ROWID;
CREATE TABLE seeds (key TEXT PRIMARY KEY, url, redirect) WITHOUT ROWID;
CREATE TABLE results (
    key TEXT, launch, url, hops, via, seed, status, note, time, mime, digest, file, offset, etag, modified, interval,
    PRIMARY KEY (key, launch)
) WITHOUT ROWID;
CREATE INDEX results_failed ON results (launch, status) WHERE status <= 0;
CREATE TABLE dropped (key TEXT PRIMARY KEY, url, hops, via, seed, reason, host) WITHOUT ROWID;
CREATE INDEX dropped_reasons ON dropped (reason, host);
CREATE TABLE payloads (digest TEXT PRIMARY KEY, crc, url, date, record_id, file, offset) WITHOUT ROWID;
CREATE TABLE indexed_payloads (digest TEXT PRIMARY KEY, url, date) WITHOUT ROWID;
CREATE TABLE outbox (number INTEGER PRIMARY KEY, saved, batch);
CREATE TABLE shared_files (name PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE job (name PRIMARY KEY, value) WITHOUT ROWID;
"""


def damaged(job_folder: Path, fault: object) -> ArchiveError:
    return ArchiveError(
        f"The state of the job in {job_folder} is damaged ({fault}). Its archives are not affected: "
        f"rebuild the state from them with: scrapy-archival recover {job_folder}"
    )


def create(database: Database) -> None:
    database.connection.executescript(
        f"PRAGMA journal_mode = WAL; BEGIN; {sqlite_store.SCHEMA} {_SCHEMA} "
        f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
    )


def is_created(database: Database, job_folder: Path) -> bool:
    """Whether the database has its tables. One that this program cannot read is refused."""
    try:
        version = database.value("PRAGMA user_version")
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError as error:
        raise damaged(job_folder, error) from None
    if version > FORMAT_VERSION:
        raise ArchiveError(
            f"The job in {job_folder} has state format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade scrapy-archival to open it."
        )
    return bool(version)
