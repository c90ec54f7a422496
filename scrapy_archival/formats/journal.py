"""Heritrix's frontier journal, ``frontier.recover.gz``: a tag, a URL, its hop path and its referrer on each line."""

from __future__ import annotations

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.fields import one_word
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.model import Candidate
from scrapy_archival.urls import clean

QUEUED, SUCCEEDED, FAILED, DISREGARDED, INCLUDED = "F+", "Fs", "Ff", "Fd", "Fi"
_LINE = re.compile(r"\s*(?:(F[+a-z]) +)?([a-zA-Z]+:\S+)(?: +((?:\d+\+)?[A-Z]+|-)(?!\S))?(?: +(\S+))?")


def write_journal(path: Path, lines: Iterable[tuple[str, Candidate]]) -> None:
    with replacing(path) as file, gzip.open(file, "wt", compresslevel=3, encoding="utf-8") as text:
        text.writelines(f"{tag} {one_word(found.url)} {found.hops} {one_word(found.via)}\n" for tag, found in lines)


def read_journal(path: Path) -> Iterator[tuple[str, Candidate]]:
    """Each line's tag, which is empty for a bare URL, and candidate. The journal of a running crawl has no end yet."""
    try:
        with path.open("rb") as file:
            opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as lines, suppress(EOFError):
            for match in filter(None, map(_LINE.match, lines)):
                tag, text, hops, via = match.groups("")
                if url := clean(text):
                    yield tag, Candidate(url, hops.strip("-"), via.strip("-"))
    except (OSError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise ArchiveError(f"Cannot read the journal {path} ({reason}). Check that it is there and whole.") from None
