"""Cookies as RFC 6265 has them, kept as one text for each registered domain."""

from __future__ import annotations

import calendar
import json
import math
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.urls import clean, hostname, is_address, registered_domain

MAX_COOKIE_SIZE = 4096
MAX_COOKIES_PER_DOMAIN = 180
MAX_DOMAIN_SIZE = 64 * 1024
_MAX_ATTRIBUTE_SIZE = 1024
_MAX_FILE_SIZE = 64 << 20
_RENEWALS_REMEMBERED = 10_000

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


def _parse_set_cookie(text: str, host: str, request_path: str, now: float) -> Cookie | None:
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


@lru_cache(maxsize=256)
def _decoded(text: str) -> tuple[Cookie, ...]:
    return tuple(Cookie(*row) for row in json.loads(text))


def _path_of(url: str) -> str:
    return url[url.find("/", url.find("//") + 2) :].partition("?")[0]


def _within_limits(cookies: Iterable[Cookie], now: float) -> tuple[Cookie, ...]:
    """The live ones, less the oldest if there are too many."""
    kept = deque((cookie for cookie in cookies if cookie.is_live(now)), MAX_COOKIES_PER_DOMAIN)
    sizes = deque(len(cookie.pair) + len(cookie.path) + len(cookie.domain) for cookie in kept)
    excess = sum(sizes) - MAX_DOMAIN_SIZE
    while excess > 0:
        kept.popleft()
        excess -= sizes.popleft()
    return tuple(kept)


class CookieJar:
    """The sites' cookies go through *load* and *save*, by registered domain. The operator's stay in memory."""

    def __init__(
        self,
        load: Callable[[str], str | None],
        save: Callable[[str, str], None],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._load = load
        self._save = save
        self._clock = clock
        self._given: dict[str, dict[tuple[str, str, str], Cookie]] = {}
        self._superseded: deque[str] = deque()
        #: The operator's cookies as ``name=value``, kept up to date as sites renew them.
        self.secrets: set[str] = set()

    def header(self, url: str) -> str | None:
        """The value of the ``Cookie`` header for a request to *url*."""
        host = hostname(url)
        domain = registered_domain(host)
        text = self._load(domain)
        given = self._given.get(domain)
        if not text and not given:
            return None
        cookies: Sequence[Cookie] = _decoded(text) if text else ()
        if given:
            cookies = [*given.values(), *(cookie for cookie in cookies if cookie.key not in given)]
        path, over_tls, now = _path_of(url), url.startswith("https:"), self._clock()
        sent = [cookie for cookie in cookies if cookie.goes_to(host, path, over_tls) and cookie.is_live(now)]
        sent.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join([cookie.pair for cookie in sent]) or None

    def accept(self, url: str, set_cookie_values: list[str]) -> bool:
        """Take a response's cookies, and say whether what would be sent has changed. A later expiry alone has not."""
        if not set_cookie_values:
            return False
        host, path, now = hostname(url), _path_of(url), self._clock()
        domain = registered_domain(host)
        text = self._load(domain)
        before = _decoded(text) if text else ()
        stored = {cookie.key: cookie for cookie in before if cookie.is_live(now)}
        was_sent = {cookie[:5] for cookie in stored.values()}
        given = self._given.get(domain, {})
        renewed = False
        for value in set_cookie_values:
            if cookie := _parse_set_cookie(value, host, path, now):
                if keys := [key for key, old in given.items() if _renews(cookie, old)]:
                    renewed |= self._renew(given, keys, cookie, url)
                else:
                    stored[cookie.key] = cookie
        after = _within_limits(stored.values(), now)
        if after != before:
            self._save(domain, json.dumps(after, separators=(",", ":")) if after else "")
        return renewed or was_sent != {cookie[:5] for cookie in after}

    def _renew(
        self, given: dict[tuple[str, str, str], Cookie], keys: list[tuple[str, str, str]], cookie: Cookie, url: str
    ) -> bool:
        """A site's new value for a cookie of the operator's is as secret as the old one."""
        old = given[keys[0]]
        if old.secure and not url.startswith("https:"):
            return False
        del given[keys[0]]
        given[cookie.key] = cookie
        if cookie.pair not in self.secrets:
            self.secrets.add(cookie.pair)
            # Requests under way still carry the old value.
            self._superseded.append(old.pair)
            if len(self._superseded) > _RENEWALS_REMEMBERED:
                stale = self._superseded.popleft()
                if not any(stale == kept.pair for cookies in self._given.values() for kept in cookies.values()):
                    self.secrets.discard(stale)
        now = self._clock()
        return (old.value, old.is_live(now)) != (cookie.value, cookie.is_live(now))

    def add_file(self, path: str | Path) -> None:
        """Add the cookies of a browser's cookies.txt."""
        for cookie in read_cookies_file(Path(path)):
            self._given.setdefault(registered_domain(cookie.domain.lstrip(".")), {})[cookie.key] = cookie
            self.secrets.add(cookie.pair)


def _renews(new: Cookie, old: Cookie) -> bool:
    # Exporters disagree on the leading dot.
    return (new.name, new.path, new.domain.lstrip(".")) == (old.name, old.path, old.domain.lstrip("."))


def read_cookies_file(path: Path) -> list[Cookie]:
    """Read Netscape's format. :mod:`http.cookiejar` insists on the title line, and quotes secrets in its errors."""
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(_MAX_FILE_SIZE + 1)
    except OSError as error:
        raise ArchiveError(f"Cannot read {str(path)!r} ({error.strerror}); check ARCHIVE_COOKIES_FILE") from None
    if len(content) > _MAX_FILE_SIZE:
        raise ArchiveError(
            f"{str(path)!r} is over {_MAX_FILE_SIZE >> 20} MB; export the cookies of the crawled sites only"
        )
    cookies = []
    # Latin-1, like headers, so that the bytes in the file are the bytes sent.
    for number, raw in enumerate(content.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        line = raw.strip().decode("latin-1").removeprefix("#HttpOnly_")
        if line and not line.startswith("#"):
            if not (cookie := _parse_file_line(line)):
                raise ArchiveError(
                    f"Line {number} of {str(path)!r} is not a cookie; export the file in Netscape format, as UTF-8: "
                    "domain, TRUE or FALSE, path, TRUE or FALSE, expiry, name and value, with tabs between"
                )
            cookies.append(cookie)
    if not cookies:
        raise ArchiveError(f"{str(path)!r} holds no cookies; log in with the browser, then export them again")
    return cookies


_FILE_LINE = re.compile(
    r"(\.?)([^\s/]+)\s+(TRUE|FALSE)\s+(/[^\t]*?)\s+(TRUE|FALSE)(?:\t|\s+)(-?\d{0,20})(?:\.\d+)?(?:\t| +)([^\t ]*)(?:(?:\t| +)(.*))?",
    re.IGNORECASE | re.ASCII,
)


def _parse_file_line(line: str) -> Cookie | None:
    if len(line) > 4 * MAX_COOKIE_SIZE or _CONTROL.search(line) or not (match := _FILE_LINE.fullmatch(line)):
        return None
    _, host, subdomains, path, secure, expiry, name, value = match.groups("")
    host = host.encode("latin-1").decode(errors="replace")
    if not (url := clean(f"http://[{host}]/" if host.count(":") > 1 and "[" not in host else f"http://{host}/")):
        return None
    host = hostname(url)
    domain = f".{host}" if subdomains.upper() == "TRUE" and not is_address(host) else host
    expires = int((expiry.strip("-") and expiry) or 0)
    return Cookie(name, domain, path, value, secure.upper() == "TRUE", expires if expires > 0 else None)
