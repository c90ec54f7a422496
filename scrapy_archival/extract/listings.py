"""Formats with an entry on each line: the sitemaps named in robots.txt, and FTP directories."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import quote

from scrapy_archival.extract.document import Document

_LINE = re.compile(r"[^\r\n]+")
_SITEMAP = re.compile(r"\s*sitemap\s*:\s*([^\s#]+)", re.IGNORECASE)
_UNIX_ENTRY = re.compile(
    r"(?P<type>[-dl])[-a-zA-Z]{9}\S*+(?: ++\S++){2,6}? ++"
    r"(?:(?:[^\d\s]++ ++\d\d?|\d\d? ++[^\d\s]++) ++(?:\d{4}|\d\d?:\d\d)|\d{4}-\d\d-\d\d \d\d:\d\d) (?P<name>.+)",
    re.ASCII,
)
_DOS_ENTRY = re.compile(r"[\d/-]{8,10} ++\d\d?:\d\d ?(?:[AP]M)? ++(?:(?P<type><DIR>) ++|[\d,]++ )(?P<name>.+)")


def lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def extract_robots(document: Document) -> None:
    candidate = document.capture.candidate
    is_robots = document.url.endswith("/robots.txt") or candidate.hops.rstrip("R").endswith("P")
    if is_robots and document.capture.status < 300:
        for line in lines(document.text):
            if match := _SITEMAP.match(line):
                document.add(match[1], "M", "Sitemap:")


def extract_ftp(document: Document) -> None:
    if document.kind != "ftp":
        return
    # Names are sent back as the bytes that were listed, whatever their encoding.
    for line in lines(document.data.decode("latin-1")):
        if entry := _UNIX_ENTRY.match(line) or _DOS_ENTRY.match(line):
            name = entry["name"].partition(" -> ")[0] if entry["type"] == "l" else entry["name"]
            if name not in (".", ".."):
                slash = "/" if entry["type"] in ("d", "<DIR>") else ""
                document.add(f"./{quote(name, safe='!$&()+,=@', encoding='latin-1')}{slash}", "L", "ftp/entry")
