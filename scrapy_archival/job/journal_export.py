"""A launch's frontier as the lines of a Heritrix journal."""

from __future__ import annotations

from collections.abc import Iterator

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats import journal
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.job.directory import Job
from scrapy_archival.model import Candidate, Status


def journal_of(job: Job) -> Iterator[tuple[str, Candidate]]:
    """The tags and URLs of the newest launch."""
    if job.is_node:
        raise ArchiveError(f"The frontier of {job.folder} is in Redis, and cannot be exported. Back up Redis instead.")
    since = job.launches()[-1].results_from
    # Beside max(), SQLite takes the other columns from the row that has the maximum.
    query = "SELECT max(launch), status, url, hops, via FROM results WHERE launch >= ? GROUP BY key"
    for _, status, *fields in job.db.execute(query, since):
        candidate = Candidate(*fields)
        yield journal.QUEUED, candidate
        failure = journal.DISREGARDED if Status.is_disregard(status) else journal.FAILED
        yield journal.SUCCEEDED if status > 0 else failure, candidate
    # A spider's own requests are seen by their fingerprints, which are no URLs.
    imported = """SELECT key FROM seen WHERE key NOT GLOB 'request*' EXCEPT SELECT key FROM results WHERE launch >= ?
        EXCEPT SELECT coalesce(key, url) FROM entries"""
    for (key,) in job.db.execute(imported, since):
        yield journal.INCLUDED, Candidate(key)
    for entry in SqliteStore(job.db, owner=0).entries():
        yield journal.QUEUED, entry.candidate
    # A seed that an imported journal had done still sets the scope.
    unfetched = "SELECT url FROM seeds WHERE key NOT IN (SELECT key FROM results WHERE launch >= ?)"
    for (url,) in job.db.execute(unfetched, since):
        yield journal.QUEUED, Candidate(url)
