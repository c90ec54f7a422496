"""robots.txt as RFC 9309 reads it.

Protego is not used: it cannot name the line that decided, takes ``User-agent: foo`` to mean ``foobot`` too,
and lets ``Allow: /index.html`` open ``/``.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import quote

from scrapy_archival import urls

#: How much of a file is read. The standard asks for at least this.
MAX_SIZE = 500 * 1024

_LINE = re.compile(rb"[ \t]*(user-agent|allow|disallow|crawl-delay)[ \t]*:([^#]*)", re.IGNORECASE)
_GROUP_NAME = re.compile(rb"\*(?!\S)|[\w.-]*")
_DELAY = re.compile(rb"\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\udc80-\udcff]")
_TO_NORMALISE = re.compile(r"%[0-9a-fA-F]{2}|[^A-Za-z0-9._~:/?@!&()+,;=-]")
_BROWSER_PRODUCTS = {"mozilla", "applewebkit", "gecko", "chrome", "safari", "firefox", "version", "mobile", "edg"}


@lru_cache(maxsize=16)
def product_token(agent: str) -> str:
    """The crawler's name in a User-Agent value, in lower case: ``name`` in ``Mozilla/5.0 (compatible; name/1.0)``."""
    agent = agent.lower()
    if compatible := re.search(r"compatible; *(?!msie )([\w.-]+)", agent):
        return compatible[1]
    products: list[str] = re.findall(r"(?<!\S)[\w.-]+", re.sub(r"\([^)]*\)", " ", agent)) or ["*"]
    return next((name for name in products if name not in _BROWSER_PRODUCTS), products[0])


def _escape(match: re.Match[str]) -> str:
    """One spelling for a character or an escape: unreserved ones plain, the rest in upper-case hex."""
    text = match[0]
    return quote(bytes.fromhex(text[1:]) if len(text) == 3 else text.encode("utf-8", "surrogateescape"), safe="")


def _with_plain_query(target: str) -> str:
    """The standard takes ``?u=https://a`` and ``?u=https%3A%2F%2Fa`` to be the same."""
    path, mark, query = target.partition("?")
    return path + mark + query.replace("%3A", ":").replace("%2F", "/")


class _Rule(NamedTuple):
    length: int
    allows: bool
    head: str  #: What comes before the first ``*``
    parts: tuple[str, ...]  #: What follows each ``*``
    anchored: bool
    has_query: bool
    pattern: str

    @classmethod
    def compile(cls, allows: bool, pattern: str) -> Self:
        anchored = pattern.endswith("$")
        normal = "*".join(_TO_NORMALISE.sub(_escape, part) for part in pattern.removesuffix("$").split("*"))
        head, *parts = _with_plain_query(normal).split("*")
        return cls(len(normal) + anchored, allows, head, tuple(parts), anchored, "?" in normal, pattern)

    def matches(self, target: str) -> bool:
        """Takes the earliest place for each part, so it never backtracks."""
        if not target.startswith(self.head):
            return False
        position = len(self.head)
        for part in self.parts:
            position = target.find(part, position)
            if position < 0:
                return False
            position += len(part)
        if not self.anchored:
            return True
        return target.endswith(self.parts[-1]) if self.parts else position == len(target)


class _Group:
    """All that a file says to one name."""

    def __init__(self) -> None:
        self.patterns: dict[tuple[bool, str], None] = {}
        self.crawl_delay: float | None = None

    def add(self, field: bytes, value: bytes) -> None:
        if field == b"crawl-delay":
            if _DELAY.fullmatch(value):
                self.crawl_delay = max(float(value), self.crawl_delay or 0.0)
        elif value.startswith((b"/", b"*")):
            self.patterns[field == b"allow", _UNPRINTABLE.sub(_escape, value.decode("utf-8", "surrogateescape"))] = None


def _lines(content: bytes) -> list[bytes]:
    lines = content[: MAX_SIZE + 1].removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)
    if len(content) > MAX_SIZE and not lines[-1].endswith((b"\r", b"\n")):
        lines.pop()  # Half a rule would say something else.
    return lines


def significant(content: bytes) -> bytes:
    """The lines that say something to any crawler. Of a page that is served in place of the file, that is none."""
    return b"".join(filter(_LINE.match, _lines(content)))


class RobotsRules:
    """What one robots.txt asks of one crawler. With no arguments, nothing."""

    __slots__ = ("_rules", "_suspects", "crawl_delay")

    def __init__(self, patterns: Iterable[tuple[bool, str]] = (), crawl_delay: float | None = None) -> None:
        """*patterns* are pairs of whether it allows, and the path pattern."""
        self.crawl_delay = crawl_delay
        self._rules = sorted((_Rule.compile(*pattern) for pattern in patterns), reverse=True)
        self._suspects = tuple({rule.head.partition("?")[0] for rule in self._rules if not rule.allows})

    @classmethod
    def parse(cls, content: bytes, agent: str) -> Self:
        """Read the groups that name *agent*'s product token or, if there are none, those for ``*``."""
        token = product_token(agent).encode()
        groups: dict[bytes, _Group] = {}
        addressed: set[bytes] = set()
        in_rules = False
        for line in _lines(content):
            if not (match := _LINE.match(line)):
                continue
            field, value = match[1].lower(), match[2].strip()
            if field == b"user-agent":
                if in_rules:
                    addressed, in_rules = set(), False
                if (name := _GROUP_NAME.match(value.lower())) and name[0] in (token, b"*"):
                    addressed.add(name[0])
                    groups.setdefault(name[0], _Group())
            else:
                # Only a rule ends the list of names; the standard lets no other line do so.
                in_rules = in_rules or field != b"crawl-delay"
                for key in addressed:
                    groups[key].add(field, value)
        group = groups.get(token) or groups.get(b"*") or _Group()
        return cls(group.patterns, group.crawl_delay)

    def denial(self, url: str) -> str | None:
        """The line that forbids the clean URL *url*, or ``None`` if it may be fetched."""
        if not self._suspects:
            return None
        target = _TO_NORMALISE.sub(_escape, urls.target(url))
        if not target.startswith(self._suspects) or target == "/robots.txt":
            return None
        plain = _with_plain_query(target)
        for rule in self._rules:
            if rule.matches(plain if rule.has_query else target):
                return None if rule.allows else f"Disallow: {rule.pattern}"
        return None
