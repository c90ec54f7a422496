"""A cookie, and the two ways in which it is written: ``Set-Cookie`` and a browser's cookies.txt."""

from __future__ import annotations

import calendar
import math
import re
from datetime import date
from pathlib import Path
from typing import NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.urls import clean, hostname, is_address, registered_domain

MAX_COOKIE_SIZE = 4096
_MAX_ATTRIBUTE_SIZE = 1024
_MAX_FILE_SIZE = 64 << 20
_FILE_FIELDS = 7

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_DATE_TOKEN = re.compile(r"[^\t\x20-\x2f\x3b-\x40\x5b-\x60\x7b-\x7e]+")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_PARTS = {
    "time": re.compile(r"([0-9]{1,2}):([0-9]{1,2}):([0-9]{1,2})(?![0-9])"),
    "day": re.compile(r"[0-9]{1,2}(?![0-9])"),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"[0-9]{2,4}(?![0-9])"),
}


class Cookie(NamedTuple):
    name: str
    domain: str  #: With a dot in front if subdomains get it too
    path: str
    value: str
    secure: bool
    expires: int | None  #: Unix time; ``None`` lasts as long as the job

    @property
    def key(self) -> tuple[str, str, str]:
        return self.name, self.domain, self.path

    @property
    def pair(self) -> str:
        return f"{self.name}={self.value}" if self.name else self.value

    def is_live(self, now: float) -> bool:
        return self.expires is None or self.expires > now

    def goes_to(self, host: str, path: str, over_tls: bool) -> bool:
        return (
            (host == self.domain or (self.domain[0] == "." and f".{host}".endswith(self.domain)))
            and path.startswith(self.path)
            and (self.path[-1] == "/" or path[len(self.path) : len(self.path) + 1] in ("", "/"))
            and (over_tls or not self.secure)
        )


def _parse_date(text: str) -> int | None:
    found: dict[str, re.Match[str]] = {}
    for token in _DATE_TOKEN.findall(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year = int(found["year"][0])
    year += 2000 if year < 70 else 1900 if year < 100 else 0
    hour, minute, second = map(int, found["time"].groups())
    try:
        day = date(year, _MONTHS.index(found["month"][0]) + 1, int(found["day"][0]))
    except ValueError:
        return None
    if year < 1601 or hour > 23 or minute > 59 or second > 59:
        return None
    return calendar.timegm((day.year, day.month, day.day, hour, minute, second))


def parse_set_cookie(text: str, host: str, request_path: str, now: float) -> Cookie | None:
    pair, *attributes = text.split(";")
    name, equals, value = (part.strip(" \t") for part in pair.partition("="))
    if not (name and equals) or len(name) + len(value) > MAX_COOKIE_SIZE or _CONTROL.search(text):
        return None
    default_path = request_path.rpartition("/")[0] or "/"
    domain, path, secure, expires, max_age = "", default_path, False, None, None
    for attribute in attributes:
        key, _, setting = (part.strip(" \t") for part in attribute.partition("="))
        if len(setting) > _MAX_ATTRIBUTE_SIZE:
            continue
        match key.lower():
            case "domain" if setting:
                domain = setting.lower().removeprefix(".")
            case "path":
                path = setting if setting.startswith("/") else default_path
            case "secure":
                secure = True
            case "expires" if (moment := _parse_date(setting)) is not None:
                expires = moment
            case "max-age" if re.fullmatch(r"-?[0-9]+", setting):
                max_age = int(setting)
    if max_age is not None:
        expires = math.ceil(now) + max_age if max_age > 0 else 0
    if domain and not (f".{host}".endswith(f".{domain}") and len(domain) >= len(registered_domain(host))):
        return None  # Another site's, or a public suffix
    return Cookie(name, f".{domain}" if domain and not is_address(host) else host, path, value, secure, expires)


def read_cookies_file(path: Path) -> list[Cookie]:
    """Read Netscape's format. :mod:`http.cookiejar` insists on the title line, and quotes secrets in its errors."""
    name = repr(str(path))
    try:
        with path.expanduser().open(encoding="utf-8-sig", errors="surrogateescape") as file:
            content = file.read(_MAX_FILE_SIZE + 1)
    except OSError as error:
        raise ArchiveError(f"Cannot read {name} ({error.strerror}); check ARCHIVE_COOKIES_FILE") from None
    if len(content) > _MAX_FILE_SIZE:
        raise ArchiveError(f"{name} is over {_MAX_FILE_SIZE >> 20} MB; export the cookies of the crawled sites only")
    cookies = []
    for number, raw in enumerate(content.split("\n"), 1):
        line = raw.strip().removeprefix("#HttpOnly_")
        if line and not line.startswith("#"):
            if not (cookie := _parse_file_line(line)):
                raise ArchiveError(
                    f"Line {number} of {name} is not a cookie; export the file in Netscape format, as UTF-8: "
                    "domain, TRUE or FALSE, path, TRUE or FALSE, expiry, name and value, with tabs between"
                )
            cookies.append(cookie)
    if not cookies:
        raise ArchiveError(f"{name} holds no cookies; log in with the browser, then export them again")
    return cookies


def _parse_file_line(line: str) -> Cookie | None:
    # Pasting turns tabs into spaces. An empty value leaves a field out.
    fields = line.split("\t") if "\t" in line else re.split(" +", line, maxsplit=_FILE_FIELDS - 1)
    if len(fields) not in (_FILE_FIELDS - 1, _FILE_FIELDS) or _CONTROL.search(line):
        return None
    host, subdomains, path, secure, expiry, name, value = [field.strip(" ") for field in (*fields, "")][:_FILE_FIELDS]
    host = host.removeprefix(".")
    url = clean(f"http://[{host}]/" if host.count(":") > 1 and "[" not in host else f"http://{host}/")
    seconds = re.fullmatch(r"(-?[0-9]{1,20})?(?:\.[0-9]+)?", expiry)
    if not (url and seconds and path.startswith("/") and {subdomains.upper(), secure.upper()} <= {"TRUE", "FALSE"}):
        return None
    host, expires = hostname(url), int(seconds[1] or 0)
    domain = f".{host}" if subdomains.upper() == "TRUE" and not is_address(host) else host
    # Latin-1, like headers, so that the bytes in the file are the bytes sent.
    name, path, value = (text.encode(errors="surrogateescape").decode("latin-1") for text in (name, path, value))
    return Cookie(name, domain, path, value, secure.upper() == "TRUE", expires if expires > 0 else None)
