"""The sequence of rules that decides which URLs belong to a crawl."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.model import Candidate
from scrapy_archival.scope import traps
from scrapy_archival.scope.conditions import as_list, compile_regex
from scrapy_archival.scope.rules import Decision, build_rules
from scrapy_archival.urls import MAX_URL_LENGTH, authority, hostname, registered_domain
from scrapy_archival.urls.surt import PrefixMap, surt

if TYPE_CHECKING:
    from scrapy_archival.scope.seeds import Directive

MODES = ("page", "prefix", "host", "domain")
MAX_REDIRECTS = 20
MAX_EMBED_DEPTH = 20
# Heritrix stops at two, and so loses the font of a style sheet imported by a frame's style sheet.
_MAX_OFF_SITE_EMBEDS = 5
_MAX_OFF_SITE_GUESSES = 1
_MAX_HOST_LABELS = 20
_LONGEST_CACHED = 300

_FOLLOWED = ("http://", "https://", "ftp://")
_SEED_ONLY = ("dns:", "whois:")
_SITEMAP_NAME = re.compile(
    r"\.xml(?:\.gz)?(?:\?|$)|sitemap[\w-]{0,80}(?:\.(?:txt|gz|php|as[ph]x))?(?:\?|$)", re.IGNORECASE
)

_SCHEME = "scheme: only http, https and ftp links are followed"
_URL_TOO_LONG = f"url-too-long: over {MAX_URL_LENGTH} characters"
_TOO_MANY_REDIRECTS = f"too-many-redirects: over {MAX_REDIRECTS} redirects in a row"
_EMBEDS_TOO_DEEP = f"embeds-too-deep: over {MAX_EMBED_DEPTH} embeds, each inside the last"
_OUT_OF_SCOPE = "out-of-scope: not under a seed, and not part of a page that is"
_EXCLUDED = "exclude: matches an exclude pattern"
_EXCLUDED_LIVE = "operator: matches an exclusion added during the crawl"
_MINUS_LINE = "minus-line: under a - line of the seeds"

#: The names of the rules that cut what was otherwise wanted, so that a report has to mention them.
TRAP_RULES = frozenset(
    verdict.partition(":")[0]
    for verdict in (
        "too-many-hops",
        _URL_TOO_LONG,
        _TOO_MANY_REDIRECTS,
        _EMBEDS_TOO_DEEP,
        traps.PATH_TOO_DEEP,
        traps.REPEATING_PATH,
        traps.GROWING_QUERY,
        traps.ENDLESS_CALENDAR,
    )
)


class _Route(NamedTuple):
    """What a hop path says, whatever the URL."""

    links: int  #: The hops that count towards the limit; embeds and redirects are part of their page
    is_embedded: bool
    is_prerequisite: bool
    sitemap_level: int  #: 1 if robots.txt names it, 2 if such a sitemap does, and so on
    overrun: str | None


@lru_cache(maxsize=4096)
def _route(hops: str) -> _Route:
    dropped, _, kept = hops.rpartition("+")
    tail = kept[len(kept.rstrip("EXRPI")) :]
    steps = kept.replace("R", "")
    embeds = len(tail) - tail.count("R")
    overrun = None
    if tail.endswith("R" * (MAX_REDIRECTS + 1)):
        overrun = _TOO_MANY_REDIRECTS
    elif embeds - tail.count("X") > MAX_EMBED_DEPTH or (dropped and tail == kept and "X" not in tail):
        overrun = _EMBEDS_TOO_DEEP
    before_sitemaps = steps.rstrip("M")
    return _Route(
        links=int(dropped or 0) + sum(map(kept.count, "LSMX")),
        is_embedded=bool(tail) and embeds <= _MAX_OFF_SITE_EMBEDS and tail.count("X") <= _MAX_OFF_SITE_GUESSES,
        is_prerequisite=steps.endswith("P"),
        sitemap_level=len(steps) - len(before_sitemaps) if before_sitemaps.endswith("P") else 0,
        overrun=overrun,
    )


class _Folder(NamedTuple):
    """What the URLs of one folder have in common."""

    surt: str
    prefixes: tuple[str, ...]  #: Those that a seed could have given, widest first
    trap: str | None


def _read_folder(url: str, mode: str) -> _Folder:
    key = surt(url)
    site, _, path = key.partition(")/")
    prefixes: tuple[str, ...] = ()
    if mode == "prefix":
        folders = path.split("/")[:-1][: traps.MAX_PATH_DEPTH]
        prefixes = tuple(accumulate((f"{folder}/" for folder in folders), initial=f"{site})/"))
    elif mode == "host":
        prefixes = (f"{site})/",)
    elif mode == "domain":
        prefixes = tuple(accumulate(f"{label}," for label in site.split(",")[:-1][:_MAX_HOST_LABELS]))
    return _Folder(key, prefixes, traps.path_trap(url.split("/")[3:-1]))


_recent_folder = lru_cache(maxsize=4096)(_read_folder)


def _sitemap_mark(url: str) -> str:
    return f"sitemaps:{authority(url)}"


class Scope:
    """Heritrix's default rules, then the user's. The last opinion wins, so they are asked from the last back.

    The seeds' prefixes are the caller's to keep: it stores what :meth:`prefixes_for` gives, and *has_prefix* says
    whether a string is among them. They hold for one *mode* only.
    """

    def __init__(
        self,
        *,
        mode: str = "prefix",
        include: object = (),
        exclude: object = (),
        rules: object = (),
        max_hops: int = 20,
        has_prefix: Callable[[str], bool],
    ) -> None:
        if mode not in MODES:
            raise ArchiveError(f"There is no scope {mode!r}; choose from {', '.join(MODES)}")
        if max_hops < 0:
            raise ArchiveError(f"DEPTH_LIMIT is {max_hops}; give a number of hops, or 0 for no limit")
        self._mode = mode
        self._include = [compile_regex(pattern) for pattern in as_list(include)]
        self._exclude = [compile_regex(pattern) for pattern in as_list(exclude)]
        self._live_exclusions: list[re.Pattern[str]] = []
        self._user_rules = [(rule, f"{rule.name}: {rule.reason}") for rule in reversed(build_rules(rules))]
        self._max_hops = max_hops
        self._too_many_hops = f"too-many-hops: over {max_hops} hops from its seed (DEPTH_LIMIT)"
        self._has_prefix = has_prefix
        self._plus: PrefixMap[bool] = PrefixMap()
        self._minus: PrefixMap[bool] = PrefixMap()

    def prefixes_for(self, seed_url: str) -> list[str]:
        """The strings to store for a seed, or for where it redirects."""
        if self._mode == "page" or not seed_url.startswith(_FOLLOWED):
            return []
        path = seed_url.partition("?")[0]
        prefixes = _read_folder(path, self._mode).prefixes
        if self._mode == "domain":
            host = hostname(seed_url)
            # The rest of www.gov.uk is a public suffix, and not that site's domain.
            is_www = re.match(r"www\d*\.", host) and registered_domain(host) != host
            return [prefixes[-2 if is_www else -1]]
        return [prefixes[-1], _sitemap_mark(seed_url)] if len(prefixes) > 1 else [prefixes[0]]

    def add_directive(self, directive: Directive) -> None:
        (self._plus if directive.accept else self._minus).put(directive.prefix, True)

    def add_exclusion(self, regex: str) -> None:
        """Reject what matches from now on, seeds too, whatever the user's rules say."""
        self._live_exclusions.append(compile_regex(regex))

    def judge(self, candidate: Candidate) -> str | None:
        """``None`` if the candidate belongs to the crawl, else ``name: reason`` of the rule that rejects it."""
        url, hops = candidate.url, candidate.hops
        if not url.startswith(_FOLLOWED) and (hops or not url.startswith(_SEED_ONLY)):
            return _SCHEME
        if len(url) > MAX_URL_LENGTH:
            return _URL_TOO_LONG
        route = _route(hops)
        if route.overrun or route.is_prerequisite:
            return route.overrun
        for pattern in self._live_exclusions:
            if pattern.search(url):
                return _EXCLUDED_LIVE
        if not hops:
            return None
        for rule, verdict in self._user_rules:
            if decision := rule(candidate):
                return None if decision is Decision.ACCEPT else verdict
        return self._judge_by_default(candidate, route)

    def _judge_by_default(self, candidate: Candidate, route: _Route) -> str | None:
        url, via = candidate.url, candidate.via
        path, _, query = url.partition("?")
        cut = path.rfind("/") + 1
        folder = (_recent_folder if cut <= _LONGEST_CACHED else _read_folder)(path[:cut], self._mode)
        # What was never wanted is rejected first, so that a limit is named only where it really cut something.
        if not route.is_embedded:
            for prefix in folder.prefixes:
                if self._has_prefix(prefix):
                    break
            else:
                if not self._is_added(candidate, folder.surt + url[cut:].lower(), route):
                    return _OUT_OF_SCOPE
        for pattern in self._exclude:
            if pattern.search(url):
                return _EXCLUDED
        if self._minus.values and self._minus.covers(folder.surt + url[cut:].lower()):
            return _MINUS_LINE
        if folder.trap:
            return folder.trap
        if query and traps.query_grows(path, query, via):
            return traps.GROWING_QUERY
        if route.is_embedded:
            return None
        if 0 < self._max_hops < route.links:
            return self._too_many_hops
        if -3 < len(url) - len(via) < 3 and traps.calendar_runs_on(url, via):
            return traps.ENDLESS_CALENDAR
        return None

    def _is_added(self, candidate: Candidate, key: str, route: _Route) -> bool:
        """Whether something other than a seed's prefix takes the candidate in."""
        for pattern in self._include:
            if pattern.search(candidate.url):
                return True
        if self._plus.values and self._plus.covers(key):
            return True
        if route.sitemap_level == 1:
            return self._is_seed_host(candidate.via) or self._is_seed_host(candidate.url)
        # A sitemap lists pages and further sitemaps by the same kind of hop, so only the name tells them apart.
        return (
            route.sitemap_level > 1
            and bool(_SITEMAP_NAME.search(candidate.url))
            and (authority(candidate.url) == authority(candidate.via) or self._is_seed_host(candidate.url))
        )

    def _is_seed_host(self, url: str) -> bool:
        root = _read_folder("/".join(url.split("/", 3)[:3]) + "/", self._mode)
        return any(map(self._has_prefix, (*root.prefixes, _sitemap_mark(url))))
