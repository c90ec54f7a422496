"""crawl-manifest.txt: a line for each file of a crawl, such as ``L+ /jobs/a/logs/crawl.log``."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.fields import one_line

#: The kinds of file, by their letter. Archives and indexes are our addition to Heritrix's.
KINDS = {"A": "archives", "C": "configurations", "I": "indexes", "L": "logs", "R": "reports"}

_LINE = re.compile(r"([A-Z])([+-])\s+(.+?)(?: sha256:([0-9a-f]{64}))?")
_MAX_LINE = 1 << 14


class Entry(NamedTuple):
    kind: str  #: A capital letter
    bundled: bool
    path: Path
    sha256: str = ""

    def line(self) -> str:
        checksum = f" sha256:{self.sha256}" if self.sha256 else ""
        return f"{self.kind}{'+' if self.bundled else '-'} {one_line(str(self.path))}{checksum}"


def read_manifest(path: Path) -> Iterator[Entry]:
    """The entries of our manifest or Heritrix's."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), 1):
            text = line.strip()
            if not text or text.startswith("#"):
                continue
            match = _LINE.fullmatch(text)
            if not match or "\0" in text:
                raise ArchiveError(
                    f"{path}, line {number}, is not a manifest entry. "
                    "Write a capital letter, + or -, a space and a path, as in: L+ /jobs/a/crawl.log"
                )
            yield Entry(match[1], match[2] == "+", Path(match[3]), match[4] or "")
