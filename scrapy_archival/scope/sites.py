"""Settings that differ from site to site: Heritrix's sheets."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.logins.credentials import Login, may_receive
from scrapy_archival.logins.masking import is_secret_header, mask_url
from scrapy_archival.urls.surt import PrefixMap, parse_prefix, prefix_origin, surt


@dataclass(frozen=True, slots=True)
class SiteSettings:
    delay: float = 1.0
    delay_factor: float = 5.0
    delay_max: float = 30.0
    bandwidth: int = 0  #: Bytes a second; 0 for no limit
    budget: int = 0  #: 0 for none
    precedence: int = 3  #: Lower goes first
    obey_robots: bool = True
    revisit_interval: float = 0.0  #: Seconds; 0 for never
    browser: bool = False
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    login: Login | None = None


def _number(value: Any) -> float:
    try:
        if not isinstance(value, bool) and 0 <= float(value) < math.inf:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ArchiveError(f"is {value!r}; give a number, 0 or more")


def _whole_number(value: Any) -> int:
    number = _number(value)
    if not number.is_integer():
        raise ArchiveError(f"is {value!r}; give a whole number")
    return int(number)


def _switch(value: Any) -> bool:
    text = str(value).lower()
    if text not in ("true", "false", "1", "0"):
        raise ArchiveError(f"is {value!r}; give true or false")
    return text in ("true", "1")


def _headers(value: Any) -> dict[str, tuple[str, str]]:
    """By lower-case name. An error never shows a value, which may be a secret."""
    if not isinstance(value, Mapping):
        raise ArchiveError('is not a table; write {"Name": "value"}')
    for name, text in value.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", str(name), re.ASCII):
            raise ArchiveError("has a name with a space, colon or other odd character; remove it")
        if str(name).lower() in ("content-length", "transfer-encoding", "connection"):
            raise ArchiveError(f"sets {name}, which depends on the request; remove it")
        if not isinstance(text, str | int) or not re.fullmatch(r"[\t\x20-\x7e]*", str(text)):
            raise ArchiveError(f"gives {name} a value that is not one line of ASCII; encode it as the site expects")
    return {str(name).lower(): (str(name), str(text).strip()) for name, text in value.items()}


_READERS: dict[str, Callable[[Any], object]] = {
    "delay": _number,
    "delay_factor": _number,
    "delay_max": _number,
    "bandwidth": _whole_number,
    "budget": _whole_number,
    "precedence": _whole_number,
    "obey_robots": _switch,
    "revisit_interval": _number,
    "browser": _switch,
    "headers": _headers,
}


def _read_values(values: object, origin: str) -> dict[str, Any]:
    if not isinstance(values, Mapping):
        raise ArchiveError('its settings are not a table; write, for example, {"delay": 5}')
    readers = _READERS.copy()
    readers["login"] = lambda spec: None if spec is None else Login.from_spec(spec, origin)
    read = {}
    for name, value in values.items():
        if name not in readers:
            raise ArchiveError(f"there is no setting {name!r}; choose from {', '.join(readers)}")
        try:
            read[name] = readers[name](value)
        except ArchiveError as error:
            raise ArchiveError(f"{name} {error}") from None
    return read


class _Sheet(NamedTuple):
    prefix: str
    origin: str  #: The only one that gets its login and secret headers, though the prefix may cover more


class Sites:
    """The settings for a URL: *default*, overlaid by each entry of *spec* that matches, the longest last."""

    def __init__(self, spec: Mapping[str, Mapping[str, Any]], default: SiteSettings) -> None:
        if not isinstance(spec, Mapping):
            raise ArchiveError('ARCHIVE_SITES is not a table; write, for example, {"example.org": {"delay": 5}}')
        self._default = default
        self._sheets: PrefixMap[list[_Sheet]] = PrefixMap()
        self._values: dict[_Sheet, dict[str, Any]] = {}
        self._stacked: dict[tuple[tuple[_Sheet, bool], ...], SiteSettings] = {}
        for prefix, values in spec.items():
            self.update(prefix, values)

    def update(self, prefix: str, values: Mapping[str, Any]) -> None:
        """Change some settings of one entry, or add it. If any value is wrong, nothing changes."""
        try:
            sheet = _Sheet(parse_prefix(str(prefix)), prefix_origin(str(prefix)))
            read = _read_values(values, sheet.origin)
        except ArchiveError as error:
            raise ArchiveError(f"ARCHIVE_SITES, {mask_url(str(prefix))!r}: {error}") from None
        others = [other for other in self._sheets.values.get(sheet.prefix, ()) if other != sheet]
        self._sheets.put(sheet.prefix, [*others, sheet])
        self._values.setdefault(sheet, {}).update(read)
        self._stacked.clear()

    def for_url(self, url: str) -> SiteSettings:
        if not self._values:
            return self._default
        stack = tuple(
            (sheet, may_receive(sheet.origin, url)) for sheets in self._sheets.matching(surt(url)) for sheet in sheets
        )
        if stack not in self._stacked:
            self._stacked[stack] = self._stack(stack)
        return self._stacked[stack]

    def _stack(self, stack: tuple[tuple[_Sheet, bool], ...]) -> SiteSettings:
        values: dict[str, Any] = {}
        headers = {name.lower(): (name, value) for name, value in self._default.headers}
        for sheet, is_own_origin in stack:
            for name, value in self._values[sheet].items():
                if name == "headers":
                    headers |= {key: pair for key, pair in value.items() if is_own_origin or not is_secret_header(key)}
                elif name != "login" or is_own_origin:
                    values[name] = value
        return replace(self._default, headers=tuple(headers.values()), **values)
