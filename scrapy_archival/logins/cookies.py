"""Cookies as RFC 6265 has them, kept as one text for each registered domain."""

from __future__ import annotations

import json
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from scrapy_archival.logins.cookie_syntax import Cookie, parse_set_cookie, read_cookies_file
from scrapy_archival.urls import hostname, path_of, registered_domain

logger = logging.getLogger(__name__)

MAX_COOKIES_PER_DOMAIN = 180
MAX_DOMAIN_SIZE = 64 * 1024
_RENEWALS_REMEMBERED = 10_000


@lru_cache(maxsize=256)
def _decoded(text: str) -> tuple[Cookie, ...]:
    return tuple(Cookie(*row) for row in json.loads(text))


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
        path, over_tls, now = path_of(url), url.startswith("https:"), self._clock()
        sent = [cookie for cookie in cookies if cookie.goes_to(host, path, over_tls) and cookie.is_live(now)]
        sent.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join([cookie.pair for cookie in sent]) or None

    def accept(self, url: str, set_cookie_values: list[str]) -> bool:
        """Take a response's cookies, and say whether what would be sent has changed. A later expiry alone has not."""
        if not set_cookie_values:
            return False
        host, path, now = hostname(url), path_of(url), self._clock()
        domain = registered_domain(host)
        text = self._load(domain)
        before = _decoded(text) if text else ()
        stored = {cookie.key: cookie for cookie in before if cookie.is_live(now)}
        was_sent = {cookie[:5] for cookie in stored.values()}
        given = self._given.get(domain, {})
        renewed = False
        for value in set_cookie_values:
            if cookie := parse_set_cookie(value, host, path, now):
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
        cookies, now = read_cookies_file(Path(path)), self._clock()
        if expired := sum(not cookie.is_live(now) for cookie in cookies):
            logger.warning(
                "Expired in %s: %d of %d cookies. Export them again if the login needs them",
                path,
                expired,
                len(cookies),
            )
        for cookie in cookies:
            self._given.setdefault(registered_domain(cookie.domain.lstrip(".")), {})[cookie.key] = cookie
            self.secrets.add(cookie.pair)


def _renews(new: Cookie, old: Cookie) -> bool:
    # Exporters disagree on the leading dot.
    return (new.name, new.path, new.domain.lstrip(".")) == (old.name, old.path, old.domain.lstrip("."))
