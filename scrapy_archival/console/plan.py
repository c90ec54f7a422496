"""A console job's settings: data that can name neither code nor a path."""

from __future__ import annotations

import difflib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from scrapy_archival.errors import ArchiveError, SettingError
from scrapy_archival.scope import Scope, build_capture_rule, build_rules
from scrapy_archival.scope.conditions import as_list, compile_regex
from scrapy_archival.settings import Config

ARGUMENTS = ("scope", "include", "exclude")
_SETTINGS = """
    ARCHIVE_ARC_GZIP ARCHIVE_BANDWIDTH ARCHIVE_BROWSER ARCHIVE_BROWSER_PAGES
    ARCHIVE_BROWSER_SCREENSHOTS ARCHIVE_BROWSER_TIMEOUT ARCHIVE_CANONICALISE ARCHIVE_CHECKPOINT_INTERVAL
    ARCHIVE_CONDITIONAL ARCHIVE_DEDUP ARCHIVE_DELAY_FACTOR ARCHIVE_DELAY_MAX ARCHIVE_EXTRACTOR_RULES ARCHIVE_FETCH_RULE
    ARCHIVE_GUESS_LINKS ARCHIVE_MAX_BYTES ARCHIVE_MAX_DOCUMENTS ARCHIVE_MAX_FETCH_TIME ARCHIVE_MAX_TIME
    ARCHIVE_META_ROBOTS ARCHIVE_MIN_FREE ARCHIVE_QUEUE_BUDGET ARCHIVE_QUEUE_BY ARCHIVE_QUOTAS ARCHIVE_REVISIT_INTERVAL
    ARCHIVE_REVISIT_INTERVAL_MAX ARCHIVE_ROBOTS_UNREACHABLE ARCHIVE_RULES ARCHIVE_SESSION_BUDGET ARCHIVE_SITES
    ARCHIVE_START_PAUSED ARCHIVE_TRUST_ANY_CERTIFICATE ARCHIVE_WARC_VERSION ARCHIVE_WORKERS ARCHIVE_WRITERS
    ARCHIVE_WRITER_RULES COMPRESSION_ENABLED CONCURRENT_REQUESTS CONCURRENT_REQUESTS_PER_DOMAIN COOKIES_ENABLED
    DEFAULT_REQUEST_HEADERS DEPTH_LIMIT DOWNLOAD_DELAY DOWNLOAD_MAXSIZE DOWNLOAD_TIMEOUT REFERER_ENABLED RETRY_ENABLED
    RETRY_HTTP_CODES RETRY_TIMES ROBOTSTXT_OBEY ROBOTSTXT_USER_AGENT USER_AGENT WARC_COLLECTION WARC_DESCRIPTION
    WARC_MAX_SIZE WARC_OPERATOR WARC_PREFIX
"""
ALLOWED = (*ARGUMENTS, *_SETTINGS.split())


@dataclass(slots=True)
class Plan:
    settings: dict[str, Any] = field(default_factory=dict)
    seed_lines: list[str] = field(default_factory=list)  #: Beside those of seeds.txt
    warnings: list[str] = field(default_factory=list)  #: What was asked for and will not be done

    def override(self, settings: Mapping[str, Any]) -> None:
        """Put those of settings.json over those of crawler-beans.cxml."""
        for name, value in settings.items():
            if name in self.settings and _as_text(self.settings.pop(name)) != _as_text(value):
                self.warnings.append(f"crawler-beans.cxml: its {name} has no effect, since settings.json has another.")
            if value is not None:
                self.settings[name] = value

    def crawl_options(self) -> list[str]:
        """For ``scrapy-archival crawl``."""
        settings = dict(self.settings)
        if patterns := as_list(settings.pop("exclude", None)):  # An argument holds only one.
            rules = as_list(_parsed(settings.get("ARCHIVE_RULES")))
            settings["ARCHIVE_RULES"] = [{"reject": {"regex": patterns}, "name": "exclude"}, *rules]
        return [
            word
            for name, value in settings.items()
            for word in ("-a" if name in ARGUMENTS else "-s", f"{name}={_as_text(value)}")
        ]


def read_settings(data: bytes) -> dict[str, Any]:
    """A ``None`` asks for the default."""
    try:
        settings = json.loads(data) if data.strip() else {}
    except (ValueError, RecursionError) as error:
        raise ArchiveError(
            f"settings.json is not JSON ({error}). Use double quotes, and no comma at the end."
        ) from None
    if not isinstance(settings, dict):
        raise ArchiveError('settings.json must hold one object, such as {"DOWNLOAD_DELAY": 2}.')
    check(settings)
    return settings


def check(settings: Mapping[str, Any]) -> None:
    """Raises a :class:`SettingError` for the first that is wrong."""
    for name, value in settings.items():
        if value is None:
            continue
        if name not in ALLOWED:
            close = difflib.get_close_matches(name, ALLOWED, 1, 0.8)
            cure = f"Did you mean {close[0]}?" if close else "It can set nothing that names code, a path or a service."
            raise SettingError(name, f"A console job has no setting {name[:100]!r}. {cure}")
        try:
            _refuse_code(name, value)
        except (ArchiveError, ValueError) as error:
            raise SettingError(name, f"{name}: {error}") from None
        if name not in ARGUMENTS:
            Config.read({name: _as_text(value)})


def _refuse_code(name: str, value: Any) -> None:
    """This comes before :meth:`Config.read`, which imports the rules that it is given by name."""
    if name == "scope":
        Scope(mode=str(value), has_prefix=lambda _: False)
    elif name in ("include", "exclude"):
        for pattern in as_list(value) if name == "exclude" else [value]:
            compile_regex(pattern)
    elif name == "ARCHIVE_RULES":
        build_rules(_as_text(value), allow_code=False)
    elif name == "ARCHIVE_FETCH_RULE":
        build_capture_rule(_as_text(value), allow_code=False)
    elif name.endswith("_RULES"):
        if not isinstance(value, dict):
            raise ArchiveError("give a JSON object")
        for rule in value.values():
            build_capture_rule(rule, allow_code=False)


def _parsed(value: Any) -> Any:
    return json.loads(value) if value and isinstance(value, str) else value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
