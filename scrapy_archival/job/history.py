"""What earlier visits to a URL mean for the next: conditional requests, and when to come again."""

from __future__ import annotations

from dataclasses import dataclass, replace

from scrapy_archival.errors import ArchiveError
from scrapy_archival.extract import LinkFinder
from scrapy_archival.formats.reading_captures import capture_at
from scrapy_archival.formats.reading_streams import ArchiveFile
from scrapy_archival.frontier.database import Database
from scrapy_archival.frontier.dispatcher import Turn
from scrapy_archival.job.commit import Payload, Result
from scrapy_archival.job.dedup import Originals
from scrapy_archival.job.steps import Work
from scrapy_archival.model import Capture


@dataclass(frozen=True, slots=True)
class History:
    database: Database
    originals: Originals
    finder: LinkFinder
    longest_interval: float

    def last_result(self, key: str) -> Result | None:
        row = self.database.row("SELECT * FROM results WHERE key = ? AND status > 0 ORDER BY launch DESC LIMIT 1", key)
        return Result._make(row) if row else None

    def make_conditional(self, turn: Turn) -> Payload | None:
        """Ask only for changes if the job still has the last payload, from which to take the links. Returns that."""
        last = self.last_result(turn.entry.key)
        if not last or not (last.etag or last.modified) or last.url != turn.entry.url:
            return None
        payload = self.originals.find([last.digest]).get(last.digest)
        # A 304 is replayed with its original's status and headers, so another URL's record will not do.
        if not payload or not payload.file or payload.url != last.url:
            return None
        conditions = {"If-None-Match": last.etag, "If-Modified-Since": last.modified}
        turn.headers += [(name, value) for name, value in conditions.items() if value]
        return payload

    def find_links(self, work: Work) -> None:
        """On a lane: the capture's links or, behind a 304, those of the payload that is still current."""
        capture = work.capture
        if not work.unchanged:
            self.finder.find(capture)
        elif earlier := read_whole(self.originals, work.unchanged.file, work.unchanged.offset):
            stand_in = replace(earlier, candidate=capture.candidate, status=200, links=[], annotations=[])
            self.finder.find(stand_in)
            earlier.close()
            capture.links = stand_in.links
        else:
            work.unchanged, work.final = None, False  # A further attempt is never conditional.

    def carry_over(self, work: Work) -> None:
        """A 304 need not repeat the validators, which the next visit will want."""
        last = self.last_result(work.key)
        if last:
            headers = work.capture.headers
            headers.setdefault("etag", [last.etag])
            headers.setdefault("last-modified", [last.modified])

    def interval_after(self, work: Work, least: float) -> float:
        """Halved when the URL has changed since the last visit, and doubled when it has not."""
        last = self.last_result(work.key) if self.longest_interval > least else None
        if not last or not last.interval or work.capture.status <= 0:
            return least
        unchanged = work.unchanged or work.capture.digest == last.digest
        return max(least, min(last.interval * (2 if unchanged else 0.5), self.longest_interval))


def read_whole(originals: Originals, file: str, offset: int) -> Capture | None:
    """One of the job's captures, with its original's payload if it is a revisit. ``None`` if either cannot be read."""
    capture = _read(originals, file, offset)
    if not capture or not capture.original:
        return capture
    payload = originals.find([capture.digest]).get(capture.digest)
    original = _read(originals, payload.file, payload.offset) if payload else None
    return original and replace(capture, body=original.body, payload=original.payload)


def _read(originals: Originals, file: str, offset: int) -> Capture | None:
    path = originals.path_of(file)
    try:
        return capture_at(ArchiveFile.at(path), offset) if path else None
    except (ArchiveError, OSError):
        return None
