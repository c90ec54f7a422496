"""What can be taken from Heritrix's crawler-beans.cxml, and the names of what cannot."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from scrapy_archival import __version__
from scrapy_archival.console.plan import Plan, check
from scrapy_archival.console.spring import Bean, Context
from scrapy_archival.errors import ArchiveError
from scrapy_archival.scope.conditions import as_list, compile_regex

#: The file of a new job. Clients expect to find one, and to replace it.
EMPTY = """<?xml version="1.0" encoding="UTF-8"?>
<beans xmlns="http://www.springframework.org/schema/beans">
 <bean id="simpleOverrides" class="org.springframework.beans.factory.config.PropertyOverrideConfigurer">
  <property name="properties">
   <value>
# metadata.operatorContactUrl=https://example.org/about-our-crawler
# crawlLimiter.maxDocumentsDownload=0
   </value>
  </property>
 </bean>
</beans>
"""

_IMPLIED = {
    "metadata": "CrawlMetadata",
    "seeds": "TextSeedModule",
    "crawlLimiter": "CrawlLimitEnforcer",
    "crawlController": "CrawlController",
    "checkpointService": "CheckpointService",
    "disposition": "DispositionProcessor",
    "fetchHttp": "FetchHTTP",
    "frontier": "BdbFrontier",
    "warcWriter": "WARCWriterChainProcessor",
}
# With their default values, these do what every crawl here does.
_BUILT_IN = """
    ActionDirectory BdbCookieStore BdbModule BdbServerCache BdbUriUniqFilter CandidateChain CandidateScoper
    CandidatesProcessor ConfigFile ConfigPathConfigurer ConfigString CrawlerLoggerModule DecideRuleSequence
    DispositionChain ExtractorCSS ExtractorHTML ExtractorHTTP ExtractorJS ExtractorRobotsTxt ExtractorSWF
    ExtractorSitemap FetchChain FetchDNS FetchFTP FetchWhois FrontierPreparer PathologicalPathDecideRule
    PreconditionEnforcer PrerequisiteAcceptDecideRule Preselector SchemeNotInSetDecideRule SheetOverlaysManager
    StatisticsTracker TooManyHopsDecideRule TooManyPathSegmentsDecideRule TransclusionDecideRule
"""
_WRITERS = {
    "WARCWriterChainProcessor": "warc",
    "WARCWriterProcessor": "warc",
    "ARCWriterProcessor": "arc",
    "Kw3WriterProcessor": "kw3",
    "MirrorWriterProcessor": "mirror",
}
_KNOWN = {*_BUILT_IN.split(), *_IMPLIED.values(), *_WRITERS}
_SCOPES = {"SurtPrefixedDecideRule": "prefix", "OnHostsDecideRule": "host", "OnDomainsDecideRule": "domain"}
_AGENT = "Mozilla/5.0 (compatible; scrapy-archival/@VERSION@ +@OPERATOR_CONTACT_URL@)"


def _times(factor: float) -> Callable[[str], float]:
    return lambda text: round(float(text) * factor, 6)


def _limit(text: str) -> int:
    """Heritrix writes no limit as 0 or -1."""
    return max(0, int(text))


def _obeys(policy: str) -> bool:
    return {"obey": True, "classic": True, "ignore": False}[policy]


_Taken = dict[str, tuple[str, Callable[[str], object]]]
_WARC: _Taken = {"prefix": ("WARC_PREFIX", str), "maxFileSizeBytes": ("WARC_MAX_SIZE", _limit)}
#: By class and property: our setting, and how to convert the value.
_TAKEN: dict[str, _Taken] = {
    "CrawlMetadata": {
        "operator": ("WARC_OPERATOR", str),
        "description": ("WARC_DESCRIPTION", str),
        "jobName": ("WARC_COLLECTION", str),
        "robotsPolicyName": ("ROBOTSTXT_OBEY", _obeys),
    },
    "CrawlLimitEnforcer": {
        "maxBytesDownload": ("ARCHIVE_MAX_BYTES", _limit),
        "maxDocumentsDownload": ("ARCHIVE_MAX_DOCUMENTS", _limit),
        "maxTimeSeconds": ("ARCHIVE_MAX_TIME", _limit),
    },
    "CrawlController": {"maxToeThreads": ("CONCURRENT_REQUESTS", int), "pauseAtStart": ("ARCHIVE_START_PAUSED", str)},
    "CheckpointService": {"checkpointIntervalMinutes": ("ARCHIVE_CHECKPOINT_INTERVAL", lambda text: 60 * _limit(text))},
    "DispositionProcessor": {
        "delayFactor": ("ARCHIVE_DELAY_FACTOR", float),
        "minDelayMs": ("DOWNLOAD_DELAY", _times(0.001)),
        "maxDelayMs": ("ARCHIVE_DELAY_MAX", _times(0.001)),
        "maxPerHostBandwidthUsageKbSec": ("ARCHIVE_BANDWIDTH", lambda text: 1024 * _limit(text)),
    },
    "FetchHTTP": {
        "timeoutSeconds": ("ARCHIVE_MAX_FETCH_TIME", _limit),
        "soTimeoutMs": ("DOWNLOAD_TIMEOUT", _times(0.001)),
        "maxLengthBytes": ("DOWNLOAD_MAXSIZE", _limit),
        "acceptCompression": ("COMPRESSION_ENABLED", str),
        "sendReferer": ("REFERER_ENABLED", str),
        "ignoreCookies": ("COOKIES_ENABLED", lambda text: text.lower() != "true"),
    },
    "BdbFrontier": {
        "maxRetries": ("RETRY_TIMES", _limit),
        "queueTotalBudget": ("ARCHIVE_QUEUE_BUDGET", _limit),
        "balanceReplenishAmount": ("ARCHIVE_SESSION_BUDGET", int),
    },
    "TooManyHopsDecideRule": {"maxHops": ("DEPTH_LIMIT", int)},
    "WARCWriterChainProcessor": _WARC,
    "WARCWriterProcessor": _WARC,
}
_FOR_SITES = {
    "DOWNLOAD_DELAY": "delay",
    "ARCHIVE_DELAY_FACTOR": "delay_factor",
    "ARCHIVE_DELAY_MAX": "delay_max",
    "ARCHIVE_BANDWIDTH": "bandwidth",
    "ARCHIVE_QUEUE_BUDGET": "budget",
    "ROBOTSTXT_OBEY": "obey_robots",
}


def read_beans(data: bytes, read_file: Callable[[str], str]) -> Plan:
    """*read_file* gives the text of a file in the job's folder."""
    return _Reader(Context(data, _IMPLIED), read_file).read()


class _Reader:
    """Each value is removed from its bean as it is taken, so what is left at the end was not understood."""

    def __init__(self, context: Context, read_file: Callable[[str], str]) -> None:
        self._context = context
        self._read_file = read_file
        self._plan = Plan()
        self._settings = self._plan.settings
        self._understood: set[Bean] = set()

    def read(self) -> Plan:
        for bean in self._context.beans:
            for name, (setting, convert) in _TAKEN.get(bean.kind, {}).items():
                if name in bean.values:
                    self._set(f"{bean.name}.{name}", setting, convert, bean.values.pop(name))
            self._read_bean(bean)
        writers = [_WRITERS[bean.kind] for bean in self._context.beans if bean.kind in _WRITERS]
        if set(writers) - {"warc"}:
            self._settings["ARCHIVE_WRITERS"] = ",".join(dict.fromkeys(writers))
        for bean in self._context.beans:
            if bean.kind not in _KNOWN and bean.kind != "Sheet" and bean not in self._understood:
                self._warn(bean.kind if bean.name == bean.kind else f"the bean {bean.name} ({bean.kind})")
            elif bean.kind != "Sheet":  # One that is tied to no site does nothing in Heritrix either.
                for name in bean.values:
                    self._warn(f"{bean.name}.{name}")
        for what in self._context.unread:
            self._warn(what)
        check(self._settings)
        return self._plan

    def _warn(self, what: str, why: str = "is not understood") -> None:
        self._plan.warnings.append(f"crawler-beans.cxml: {what[:200]} {why}, and has no effect.")

    def _set(self, what: str, setting: str, convert: Callable[[str], object], value: Any) -> None:
        self._settings[setting] = _converted(what, convert, value)
        if setting == "DEPTH_LIMIT" and not self._settings[setting]:  # Here 0 would mean no limit.
            del self._settings[setting]
            self._settings["scope"] = "page"

    def _read_bean(self, bean: Bean) -> None:
        values = bean.values
        if bean.kind == "CrawlMetadata":
            contact, template = values.pop("operatorContactUrl", ""), values.pop("userAgentTemplate", "")
            if contact and not str(contact).startswith(("http://", "https://")):
                self._warn(f"{bean.name}.operatorContactUrl", "is not a URL")
            elif contact or template:
                agent = str(template or _AGENT).replace("@OPERATOR_CONTACT_URL@", str(contact))
                self._settings["USER_AGENT"] = agent.replace("@VERSION@", __version__)
        elif bean.kind == "TextSeedModule":
            values.pop("sourceTagSeeds", None)  # Always done
            self._plan.seed_lines += self._lines(values.pop("textSource", ""))
        elif bean.kind.endswith("Chain"):
            kinds = {step.kind for step in _beans(values.pop("processors", None))}
            for kind in ("ExtractorHTML", "ExtractorCSS", "ExtractorJS") if bean.kind == "FetchChain" else ():
                if kind not in kinds:
                    self._warn(f"leaving out {kind}")
        elif bean.kind == "DecideRuleSequence" and bean.name == "scope":
            for position, rule in enumerate(_beans(values.pop("rules", None))):
                self._read_rule(rule, is_first=not position)
        elif bean.kind == "SurtPrefixesSheetAssociation":
            self._read_sheets(bean)

    def _lines(self, source: Any) -> list[str]:
        """Of a ConfigString, a ConfigFile or text."""
        if isinstance(source, Bean):
            path = source.values.pop("path", "seeds.txt")
            source = source.values.pop("value", "") if path == "seeds.txt" else self._read_file(str(path))
        return [line for line in map(str.strip, str(source).splitlines()) if line and not line.startswith("#")]

    def _read_rule(self, rule: Bean, *, is_first: bool) -> None:
        values = rule.values
        accepts = str(values.get("decision", "ACCEPT")).upper() == "ACCEPT"
        if rule.kind in _SCOPES:
            self._read_prefixes(rule, accepts)
        elif rule.kind in ("MatchesRegexDecideRule", "MatchesListRegexDecideRule"):
            self._read_patterns(rule, accepts)
        elif rule.kind == "AcceptDecideRule" and is_first:
            self._settings["include"] = "."
        elif rule.kind != "RejectDecideRule" or not is_first:
            return
        values.pop("decision", None)
        self._understood.add(rule)

    def _read_prefixes(self, rule: Bean, accepts: bool) -> None:
        values = rule.values
        values.pop("surtsDumpFile", None)  # A record of the rule, and no part of it
        lines = self._lines(values.pop("surtsSource", ""))
        if file := values.pop("surtsSourceFile", ""):
            lines += self._lines(file if isinstance(file, Bean) else self._read_file(str(file)))
        self._plan.seed_lines += [f"{'+' if accepts else '-'}{line.lstrip('+-')}" for line in lines]
        from_seeds = str(values.pop("seedsAsSurtPrefixes", "true")).lower() == "true"
        if accepts:
            self._settings.setdefault("scope", _SCOPES[rule.kind] if from_seeds else "page")

    def _read_patterns(self, rule: Bean, accepts: bool) -> None:
        patterns = []
        for text in map(str, as_list(rule.values.pop("regex", "")) + as_list(rule.values.pop("regexList", ""))):
            # Java matches the whole URL, and allows the flag anywhere.
            pattern = rf"\A(?{'i' * ('(?i)' in text)}:{text.replace('(?i)', '')})\Z"
            try:
                patterns.append(compile_regex(pattern).pattern)
            except ArchiveError:
                self._warn(f"the pattern {text!r}", "is not a regular expression that Python reads")
        needs_all = str(rule.values.pop("listLogicalOr", "true")).lower() == "false"
        if patterns and accepts and not needs_all and "ARCHIVE_RULES" not in self._settings:
            # As an argument it stays subject to the limits on hops and traps.
            self._settings["include"] = "|".join([*as_list(self._settings.get("include")), *patterns])
        elif patterns:
            test = {"all": [{"regex": pattern} for pattern in patterns]} if needs_all else {"regex": patterns}
            rules = self._settings.setdefault("ARCHIVE_RULES", [])
            rules.append({"accept" if accepts else "reject": test, "name": re.sub(r"\W", "-", rule.name)})

    def _read_sheets(self, association: Bean) -> None:
        sheets = {bean.name: bean.values.get("map") for bean in self._context.beans if bean.kind == "Sheet"}
        site = {}
        for sheet in map(str, as_list(association.values.pop("targetSheetNames", None))):
            entries = sheets.get(sheet)
            for path, value in entries.items() if isinstance(entries, dict) else [("", "")]:
                owner, _, name = path.partition(".")
                setting, convert = _TAKEN.get(_IMPLIED.get(owner, ""), {}).get(name, ("", str))
                if setting in _FOR_SITES:
                    site[_FOR_SITES[setting]] = _converted(path, convert, value)
                else:
                    self._warn(f"{path or 'all'} of the sheet {sheet}")
        for prefix in map(str, as_list(association.values.pop("surtPrefixes", None))):
            self._settings.setdefault("ARCHIVE_SITES", {}).setdefault(prefix, {}).update(site)
        self._understood.add(association)


def _beans(value: Any) -> list[Bean]:
    return [item for item in as_list(value) if isinstance(item, Bean)]


def _converted(what: str, convert: Callable[[str], object], value: Any) -> object:
    try:
        if isinstance(value, str):
            return convert(value)
    except (ValueError, LookupError):
        pass
    raise ArchiveError(f"crawler-beans.cxml: {what} cannot be {value!r:.100}. Give a plain value that suits it.")
