"""Finding the record that already holds a payload."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

import deflate

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.cdx import REVISIT_MIME, read_index
from scrapy_archival.formats.http import has_checkable_payload
from scrapy_archival.formats.stamps import sha1_label
from scrapy_archival.frontier.database import LISTED, rows_of
from scrapy_archival.frontier.store import Store
from scrapy_archival.job.commit import Payload
from scrapy_archival.job.directory import Job
from scrapy_archival.job.disk import while_open
from scrapy_archival.model import Capture

_EMPTY_DIGEST = sha1_label(hashlib.sha1().digest())
_IMPORT_ROWS = 20_000


def may_share_payload(capture: Capture) -> bool:
    """Whether the capture can be a revisit, or the original of one."""
    has_document = has_checkable_payload(capture) or capture.url.startswith("ftp")
    return has_document and capture.payload.size > 0 and not capture.truncated


def checksum(capture: Capture) -> int:
    """A second opinion beside SHA-1, of which colliding files are on the web."""
    crc = 0
    for chunk in capture.payload.chunks():
        crc = deflate.crc32(chunk, crc)
    return crc


class Originals:
    """The payloads in the job's WARC files, other nodes' and those that the user has named indexes of.

    Any thread may ask.
    """

    def __init__(self, job: Job, store: Store | None = None) -> None:
        self._job = job
        self._store = store
        self._paths: dict[str, Path] = {}

    def find(self, digests: Sequence[str]) -> dict[str, Payload]:
        """By digest. One from another node or an index has no file, and the latter a checksum of -1."""
        if not digests:
            return {}
        rows = self._job.db.packed_rows(
            ", ".join(Payload._fields),
            f"""SELECT digest, -1 AS crc, url, date, '' AS record_id, '' AS file, 0 AS offset
            FROM indexed_payloads WHERE digest IN {LISTED}
            UNION ALL SELECT * FROM payloads WHERE digest IN {LISTED}""",
            json.dumps(digests),
        )
        if self._store:
            rows += [[*row, "", 0] for row in self._store.originals(set(digests) - {row[0] for row in rows})]
        payloads = sorted(map(Payload._make, rows), key=lambda payload: payload.file)
        present = {name for name in {payload.file for payload in payloads} if not name or self._is_whole(name)}
        return {payload.digest: payload for payload in payloads if payload.file in present}

    def path_of(self, name: str) -> Path | None:
        """Where the job's file of this name is now, if it is still there."""
        if name not in self._paths:
            query = (
                "SELECT launches.name || '/' || path FROM files JOIN launches ON launch = number WHERE files.name = ?"
            )
            if not (relative := self._job.db.value(query, name)):
                return None
            self._paths[name] = self._job.folder / relative
        path = self._paths[name]
        return next((place for place in (while_open(path), path) if place.exists()), None)

    def use_indexes(self, indexes: Sequence[Path]) -> None:
        """Read CDX or CDXJ files, unless they are the ones read last time."""
        try:
            self._import(indexes)
        except OSError as error:
            raise ArchiveError(f"ARCHIVE_DEDUP_INDEXES: cannot read {error.filename}: {error.strerror}.") from None

    def _import(self, indexes: Sequence[Path]) -> None:
        job = self._job
        state = json.dumps([(str(path.absolute()), path.stat().st_size, path.stat().st_mtime) for path in indexes])
        if state == (job.note("indexes") or "[]"):
            return
        rows = (
            (entry.digest, entry.url, _warc_date(entry.timestamp))
            for path in indexes
            for entry in read_index(path)
            if entry.mime != REVISIT_MIME and entry.digest not in ("", _EMPTY_DIGEST) and not entry.method
        )
        with job.db.transaction():
            job.db.execute("DELETE FROM indexed_payloads")
            while some := list(itertools.islice(rows, _IMPORT_ROWS)):
                job.db.execute_rows(f"INSERT OR IGNORE INTO indexed_payloads {rows_of(3)}", some)
            job.set_note("indexes", state)

    def _is_whole(self, name: str) -> bool:
        """Whether the file is still there, with all that was committed to it."""
        length = self._job.db.value("SELECT length FROM files WHERE name = ?", name)
        try:
            return (path := self.path_of(name)) is not None and path.stat().st_size >= length
        except FileNotFoundError:  # It was closed just now.
            return self._is_whole(name)


def _warc_date(digits: str) -> str:
    return f"{digits[:4]}-{digits[4:6]}-{digits[6:8]}T{digits[8:10]}:{digits[10:12]}:{digits[12:14]}Z"
