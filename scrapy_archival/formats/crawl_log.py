"""Heritrix's crawl.log: a line of twelve columns for each finished URL."""

from __future__ import annotations

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.fields import one_word
from scrapy_archival.formats.stamps import digits17, iso_milliseconds
from scrapy_archival.model import Capture

_COLUMNS = 12
_LEAST_COLUMNS = 10  # Heritrix 1.x had no source tag, and left empty annotations out.
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z|\d{14,17}")
_STATUS = re.compile(r"-?\d{1,9}", re.ASCII)
_SIZE = re.compile(r"\d{1,20}", re.ASCII)


class LogLine(NamedTuple):
    """The columns of a line. What the log gives as ``-`` is empty here."""

    time: str
    status: int
    size: int | None
    url: str
    hops: str
    via: str
    mime: str
    worker: str
    fetch: str  #: Start and duration in milliseconds, as in ``20260301093004950+162``
    digest: str
    seed: str
    annotations: tuple[str, ...]

    @property
    def is_cut_short(self) -> bool:
        """Whether a response began, and is not whole."""
        return self.status > 0 and any(note.startswith(("err=", "midFetchAbort")) for note in self.annotations)


def log_line(capture: Capture, now: float, worker: int) -> bytes:
    candidate = capture.candidate
    size = capture.payload.size if capture.status > 0 else "-"
    fetch = f"{digits17(capture.started)}+{round(capture.duration * 1000)}" if capture.started else "-"
    return (
        f"{iso_milliseconds(now)} {int(capture.status):5} {size:>10} {one_word(candidate.url) or '-'} "
        f"{one_word(candidate.hops) or '-'} {one_word(candidate.via) or '-'} {capture.mime or 'unknown'} "
        f"#{worker:03} {fetch} {capture.digest or '-'} {one_word(candidate.seed) or '-'} "
        f"{annotation_list(capture) or '-'}\n"
    ).encode()


def annotation_list(capture: Capture) -> str:
    """The annotations as one word, in which every comma parts two of them."""
    if not capture.annotations:
        return ""
    return one_word(",".join([note.replace(",", "%2C") for note in capture.annotations]))


def read_log(path: Path | str) -> Iterator[LogLine]:
    """The lines of our log or Heritrix's, gzipped if its name says so. Other lines, such as a cut one, are skipped."""
    opener = gzip.open if str(path).endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as lines:
            yield from filter(None, map(parse_line, lines))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ArchiveError(f"{path} is not a whole gzip file ({error}). Give the plain log or a sound copy.") from None


def parse_line(line: str) -> LogLine | None:
    """``None`` if *line* is not a line of a crawl.log."""
    columns = line.split(None, _COLUMNS)[:_COLUMNS]  # Heritrix may add a thirteenth, of JSON.
    if len(columns) < _LEAST_COLUMNS or not _TIME.fullmatch(columns[0]) or not _STATUS.fullmatch(columns[1]):
        return None
    columns += ["-"] * (_COLUMNS - len(columns))
    time, status, size, url, hops, via, mime, worker, fetch, digest, seed, notes = [
        "" if column == "-" else column for column in columns
    ]
    length = int(size) if _SIZE.fullmatch(size) else None
    annotations = tuple(notes.split(",")) if notes else ()
    return LogLine(time, int(status), length, url, hops, via, mime, worker, fetch, digest, seed, annotations)
