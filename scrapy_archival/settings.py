"""The settings, checked and typed. Each field of :class:`Config` is one setting."""

from __future__ import annotations

import difflib
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from scrapy_archival.errors import ArchiveError, SettingError
from scrapy_archival.formats.outputs import CrawlInfo
from scrapy_archival.formats.warc import VERSIONS
from scrapy_archival.logins.masking import mask_url, masked_settings
from scrapy_archival.model import Capture
from scrapy_archival.scope import build_capture_rule, build_rules
from scrapy_archival.scope.rules import data_rules
from scrapy_archival.scope.sites import Sites, SiteSettings
from scrapy_archival.urls.canonical import DEFAULT_RULES, SeenKey

WRITERS = ("warc", "arc", "kw3", "mirror")
QUOTAS = tuple(f"{kind}_{unit}" for kind in ("host", "domain", "seed") for unit in ("urls", "bytes"))

CaptureRule = Callable[[Capture], bool]
Parser = Callable[[Any], Any]

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([kmgt])(i?)b?\s*", re.IGNORECASE)
_MANNERS = frozenset(
    {"user_agent", "robots_agent", "obey_robots", "delay", "delay_factor", "delay_max", "bandwidth", "retry_times"}
    | {"name", "canonicalise", "prefix", "operator", "collection", "cookies", "referer", "browser_timeout"}
)
_SITE_MANNERS = ("delay", "delay_factor", "delay_max", "bandwidth", "obey_robots")
_FLAGS = {"1": True, "true": True, "0": False, "false": False}


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError("give a number, 0 or more")
    return number


def _above_zero(value: Any) -> float:
    with suppress(ValueError):
        if number := _number(value):
            return number
    raise ValueError("give a number above 0")


def _whole(value: Any) -> int:
    if not str(value).strip().isdecimal():
        raise ValueError("give a whole number, 0 or more")
    return int(value)


def _positive(value: Any) -> int:
    if not str(value).strip().isdecimal() or not int(value):
        raise ValueError("give a whole number, 1 or more")
    return int(value)


def _size(value: Any) -> int:
    if match := _SIZE.fullmatch(str(value)):
        return int(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2].lower()) + 1))
    try:
        return int(_number(value))
    except ValueError:
        raise ValueError("give a number of bytes, or a size such as 500MB") from None


def _flag(value: Any) -> bool:
    if str(value) not in (*_FLAGS, "True", "False"):
        raise ValueError("give 1 or 0")
    return _FLAGS[str(value).lower()]


def _text(value: Any) -> str:
    return str(value)


def _header_value(value: Any) -> str:
    if not str(value).isprintable():
        raise ValueError("give one line of printable text")
    return str(value)


def _file_name(value: Any) -> str:
    if not re.fullmatch(r"(?!\.)[^/\\\x00-\x1f]{0,100}", str(value)):
        raise ValueError("give up to 100 characters that can name a file: no slash, and no dot at the start")
    return str(value)


def _path(value: Any) -> Path | None:
    return Path(value).expanduser().absolute() if value else None


def _json(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None


def _words(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        value = _json(value) if value.startswith("[") else value.split(",")
    return tuple(word for item in value if (word := str(item).strip()))


def _mapping(value: Any) -> dict[str, Any]:
    value = _json(value or {})
    if not isinstance(value, Mapping):
        raise ValueError("give a dict, or a JSON object")
    return dict(value)


def _choice(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if str(value) not in choices:
            raise ValueError(f"{value!r} is not one of {', '.join(choices)}")
        return str(value)

    return parse


def _each(parse: Parser) -> Parser:
    return lambda value: tuple(map(parse, _words(value)))


def _by_name(parse: Parser, parse_name: Parser = _text) -> Parser:
    return lambda value: {parse_name(name): parse(item) for name, item in _mapping(value).items()}


def _checked(check: Parser, parse: Parser = lambda value: value) -> Parser:
    def parse_and_check(value: Any) -> Any:
        check(parse(value))
        return parse(value)

    return parse_and_check


def _setting(default: Any, parse: Parser, name: str = "") -> Any:
    """A field whose setting is *name*, or else ``ARCHIVE_`` and the field's name."""
    return field(default_factory=lambda: default, metadata={"parse": parse, "name": name})


@dataclass(slots=True)
class Config:
    name: str = _setting("", _file_name)
    dir: Path | None = _setting(None, _path)
    new_launch: bool = _setting(False, _flag)
    checkpoint: str = _setting("", _file_name)
    checkpoint_interval: float = _setting(0.0, _number)
    import_journal: Path | None = _setting(None, _path)
    start_paused: bool = _setting(False, _flag)
    workers: int = _setting(1, _positive)
    frontier_url: str = _setting("", _text)
    replay: Path | None = _setting(None, _path)
    upload_uri: str = _setting("", _text)
    upload_delete: bool = _setting(False, _flag)
    min_free: int | None = _setting(None, _size)

    writers: tuple[str, ...] = _setting(("warc",), _each(_choice(*WRITERS)))
    writer_rules: dict[str, CaptureRule] = _setting({}, _by_name(build_capture_rule))
    warc_version: str = _setting("1.1", _choice(*VERSIONS))
    arc_gzip: bool = _setting(True, _flag)
    prefix: str = _setting("WEB", _file_name, "WARC_PREFIX")
    max_file_size: int = _setting(0, _size, "WARC_MAX_SIZE")
    operator: str = _setting("", _text, "WARC_OPERATOR")
    description: str = _setting("", _text, "WARC_DESCRIPTION")
    collection: str = _setting("", _text, "WARC_COLLECTION")

    delay: float = _setting(0.0, _number, "DOWNLOAD_DELAY")
    delay_factor: float = _setting(5.0, _number)
    delay_max: float = _setting(30.0, _number)
    bandwidth: int = _setting(0, _size)
    concurrency: int = _setting(16, _whole, "CONCURRENT_REQUESTS")
    per_queue: int = _setting(1, _positive, "CONCURRENT_REQUESTS_PER_DOMAIN")
    obey_robots: bool = _setting(True, _flag, "ROBOTSTXT_OBEY")
    robots_agent: str = _setting("", _text, "ROBOTSTXT_USER_AGENT")
    robots_unreachable: str = _setting("disallow", _choice("disallow", "allow"))
    retry: bool = _setting(True, _flag, "RETRY_ENABLED")
    retry_times: int = _setting(0, _whole, "RETRY_TIMES")
    retry_statuses: tuple[int, ...] = _setting((), _each(_whole), "RETRY_HTTP_CODES")

    user_agent: str = _setting("", _header_value, "USER_AGENT")
    headers: dict[str, Any] = _setting({}, _mapping, "DEFAULT_REQUEST_HEADERS")
    compression: bool = _setting(True, _flag, "COMPRESSION_ENABLED")
    referer: bool = _setting(True, _flag, "REFERER_ENABLED")
    cookies: bool = _setting(True, _flag, "COOKIES_ENABLED")
    cookies_file: Path | None = _setting(None, _path)
    trust_any_certificate: bool = _setting(False, _flag)
    timeout: float = _setting(0.0, _number, "DOWNLOAD_TIMEOUT")
    max_body_size: int = _setting(0, _whole, "DOWNLOAD_MAXSIZE")
    max_fetch_time: float = _setting(6 * 3600.0, _number)
    fetch_rule: CaptureRule | None = _setting(None, build_capture_rule)

    max_hops: int = _setting(0, _whole, "DEPTH_LIMIT")
    rules: Any = _setting((), _checked(build_rules))
    canonicalise: tuple[str, ...] = _setting(tuple(DEFAULT_RULES), _checked(SeenKey, _words))
    sites: dict[str, Any] = _setting({}, _checked(lambda spec: Sites(spec, SiteSettings()), _mapping))
    extractors: dict[str, Any] = _setting({}, _mapping)
    extractor_rules: dict[str, CaptureRule] = _setting({}, _by_name(build_capture_rule))
    guess_links: bool = _setting(True, _flag)
    meta_robots: bool = _setting(False, _flag)

    browser: bool = _setting(False, _flag)
    browser_path: str = _setting("", _text)
    browser_pages: int = _setting(4, _positive)
    browser_timeout: float = _setting(30.0, _above_zero)
    browser_script: Path | None = _setting(None, _path)
    browser_screenshots: bool = _setting(False, _flag)

    dedup: bool = _setting(True, _flag)
    dedup_indexes: tuple[Path, ...] = _setting((), _each(_path))
    conditional: bool = _setting(False, _flag)
    revisit_interval: float = _setting(0.0, _number)
    revisit_interval_max: float = _setting(0.0, _number)

    queue_by: str = _setting("host", _choice("host", "domain", "ip"))
    session_budget: int = _setting(3000, _positive)
    queue_budget: int = _setting(0, _whole)
    quotas: dict[str, int] = _setting({}, _by_name(_size, _choice(*QUOTAS)))
    max_documents: int = _setting(0, _whole)
    max_bytes: int = _setting(0, _size)
    max_time: float = _setting(0.0, _number)
    close_after_pages: int = _setting(0, _whole, "CLOSESPIDER_PAGECOUNT")
    close_after_time: float = _setting(0.0, _number, "CLOSESPIDER_TIMEOUT")

    @classmethod
    def read(cls, settings: Mapping[str, Any]) -> Self:
        known = {name: (attribute, parse) for name, attribute, parse in _described()}
        for name in settings:
            if name.upper().startswith("ARCHIVE_") and name not in known:
                raise SettingError(name, f"There is no setting {name}. {_suggestion(name)}")
        values = {}
        for name, (attribute, parse) in known.items():
            if (value := settings.get(name)) is not None:
                try:
                    values[attribute] = parse(value)
                except (ArchiveError, TypeError, ValueError) as error:
                    shown = masked_settings({name: value})[name]
                    raise SettingError(name, f"{name} cannot be {shown!r:.200}: {str(error).rstrip('.')}.") from None
        return cls(**values)

    @property
    def uses_browser(self) -> bool:
        """For the whole crawl, or for any site."""
        return self.browser or any(_FLAGS.get(str(values.get("browser")).lower()) for values in self.sites.values())

    def manners(self) -> dict[str, Any]:
        """By name, the settings that a patch takes over from the crawl that it mends. None holds a secret."""
        plain = {name: getattr(self, attribute) for name, attribute, _ in _described() if attribute in _MANNERS}
        sites = {
            prefix: {name: str(values[name]) for name in _SITE_MANNERS if name in values}
            for prefix, values in self.sites.items()
            if prefix == mask_url(prefix)
        }
        script, rules = str(self.browser_script or ""), data_rules(self.rules)
        return plain | {"ARCHIVE_SITES": sites, "ARCHIVE_RULES": rules, "ARCHIVE_BROWSER_SCRIPT": script}

    def crawl_info(self) -> CrawlInfo:
        robots = "obey" if self.obey_robots else "ignore"
        return CrawlInfo(self.collection or self.name, self.operator, self.description, robots, self.user_agent)

    def site_settings(self) -> Sites:
        default = SiteSettings(
            delay=self.delay,
            delay_factor=self.delay_factor,
            delay_max=self.delay_max,
            bandwidth=self.bandwidth,
            budget=self.queue_budget,
            obey_robots=self.obey_robots,
            revisit_interval=self.revisit_interval,
            browser=self.browser,
        )
        return Sites(self.sites, default)


def _described() -> Iterator[tuple[str, str, Parser]]:
    for item in fields(Config):
        yield item.metadata["name"] or f"ARCHIVE_{item.name.upper()}", item.name, item.metadata["parse"]


def setting_names() -> list[str]:
    return [name for name, _, _ in _described()]


def _suggestion(wrong: str) -> str:
    names = {name.removeprefix("ARCHIVE_"): name for name in setting_names()}
    close = difflib.get_close_matches(wrong.upper().removeprefix("ARCHIVE_"), names, 1, 0.5)
    return f"Did you mean {names[close[0]]}?" if close else "See the list of settings in the docs."
