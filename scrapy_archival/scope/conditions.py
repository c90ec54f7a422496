"""The tests that rules written as data are made of. Each takes a candidate or a capture."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from scrapy_archival.errors import ArchiveError
from scrapy_archival.model import Candidate, Capture
from scrapy_archival.urls import clean, hostname, registered_domain
from scrapy_archival.urls.surt import PrefixMap, parse_prefix, surt

Condition = Callable[[Any], bool]

_MAX_NESTING = 32


def as_list(value: object) -> list[Any]:
    """A list for a value that may be given alone. Nothing, or an empty string, is an empty list."""
    if value is None or value == "":
        return []
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def compile_regex(pattern: object) -> re.Pattern[str]:
    if isinstance(pattern, re.Pattern):
        return pattern
    if not isinstance(pattern, str) or not pattern:
        raise ArchiveError(f"{pattern!r} is not a regular expression; give a string that is not empty")
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ArchiveError(
            f"{pattern!r} is not a regular expression ({error}); write .* for any text, and \\? for a question mark"
        ) from None


def build_condition(spec: object, on_captures: bool, nesting: int = 0) -> Condition:
    """A test that holds where all the keys of *spec* do. ``True`` always holds."""
    if isinstance(spec, bool):
        return lambda _: spec
    if not isinstance(spec, Mapping) or not spec:
        raise ArchiveError(f'{spec!r} is not a condition; write one such as {{"regex": "/tmp/"}}, or true')
    if nesting > _MAX_NESTING:
        raise ArchiveError(f"A rule is nested over {_MAX_NESTING} deep; split it into several rules")
    tests = [_build_test(key, value, on_captures, nesting + 1) for key, value in spec.items()]
    return tests[0] if len(tests) == 1 else lambda subject: all(test(subject) for test in tests)


def _build_test(key: str, value: object, on_captures: bool, nesting: int) -> Condition:
    if key in ("all", "any"):
        combine = all if key == "all" else any
        parts = [build_condition(part, on_captures, nesting) for part in as_list(value)]
        return lambda subject: combine(part(subject) for part in parts)
    if key == "not":
        negated = build_condition(value, on_captures, nesting)
        return lambda subject: not negated(subject)
    if key in ("via", "seed"):
        of_url = build_condition(value, False, nesting)
        return _lifted(lambda candidate: bool(url := getattr(candidate, key)) and of_url(Candidate(url)), on_captures)
    if key in _OF_CAPTURES and not on_captures:
        raise ArchiveError(
            f"{key!r} is known only from a response, so it cannot decide here; "
            "use it in ARCHIVE_FETCH_RULE, ARCHIVE_WRITER_RULES or ARCHIVE_EXTRACTOR_RULES"
        )
    if key not in _FAMILIES:
        raise ArchiveError(
            f"Rules have no condition {key!r}; choose from {', '.join(_FAMILIES)}, via, seed, all, any, not"
        )
    build, example = _FAMILIES[key]
    try:
        if not as_list(value):
            raise ValueError(value)
        test = build(value)
    except (ValueError, TypeError, AttributeError, OverflowError):
        raise ArchiveError(f"{value!r} does not suit the condition {key!r}; write, for example, {example}") from None
    except ArchiveError as error:
        raise ArchiveError(f"In the condition {key!r}: {error}") from None
    return test if key in _OF_CAPTURES else _lifted(test, on_captures)


def _lifted(test: Condition, on_captures: bool) -> Condition:
    return (lambda capture: test(capture.candidate)) if on_captures else test


def _search(field: str, value: object) -> Condition:
    patterns = [compile_regex(pattern) for pattern in as_list(value)]
    return lambda candidate: any(pattern.search(getattr(candidate, field)) for pattern in patterns)


def _surt(value: object) -> Condition:
    prefixes: PrefixMap[bool] = PrefixMap()
    for text in as_list(value):
        prefixes.put(parse_prefix(text), True)
    return lambda candidate: prefixes.covers(surt(candidate.url))


def _hostnames(value: object) -> set[str]:
    urls = [clean(f"http://{name.strip()}/") for name in as_list(value)]
    if not all(url and re.fullmatch(r"http://(?:[\w-][\w.-]*|\[.*\])/", url) for url in urls):
        raise ValueError(value)
    return {hostname(url) for url in urls if url}


def _host(value: object) -> Condition:
    hosts = _hostnames(value)
    return lambda candidate: hostname(candidate.url) in hosts


def _domain(value: object) -> Condition:
    domains: PrefixMap[bool] = PrefixMap()
    for name in _hostnames(value):
        domains.put(f".{name}"[::-1], True)
    return lambda candidate: domains.covers(f".{hostname(candidate.url)}"[::-1])


def _extension(value: object) -> Condition:
    endings = tuple("." + name.lower().lstrip(".") for name in as_list(value))
    return lambda candidate: candidate.url.partition("?")[0].lower().endswith(endings)


def _depth_over(value: Any) -> Condition:
    limit = int(value)
    return lambda candidate: candidate.depth > limit


def _flag(test: Condition, value: object) -> Condition:
    if not isinstance(value, bool):
        raise TypeError(value)
    return lambda subject: test(subject) == value


def _crosses_domains(candidate: Candidate) -> bool:
    return bool(candidate.via) and (
        registered_domain(hostname(candidate.via)) != registered_domain(hostname(candidate.url))
    )


def _address(value: object) -> Condition:
    networks = [ipaddress.ip_network(text.strip(), strict=False) for text in as_list(value)]
    return lambda capture: bool(capture.address) and any(ipaddress.ip_address(capture.address) in n for n in networks)


def _status(value: object) -> Condition:
    spans = []
    for text in map(str, as_list(value)):
        if not (match := re.fullmatch(r"(-?\d+|\dxx)(?:-(\d+))?", text.lower())):
            raise ValueError(text)
        spans.append(range(int(match[1].replace("x", "0")), int(match[2] or match[1].replace("x", "9")) + 1))
    return lambda capture: any(capture.status in span for span in spans)


def _content_type(value: object) -> Condition:
    patterns = [text.strip().lower() for text in as_list(value)]
    if not all(re.fullmatch(r"[\w*.+-]+/[\w*.+-]+", pattern) for pattern in patterns):
        raise ValueError(value)
    return lambda capture: any(fnmatchcase(capture.mime.lower(), pattern) for pattern in patterns)


def _longer_than(value: Any) -> Condition:
    limit = int(value)

    def test(capture: Capture) -> bool:
        declared = capture.header("content-length").strip()
        return capture.payload.size > limit or (declared.isdecimal() and int(declared[:30]) > limit)

    return test


_Family = tuple[Callable[[Any], Condition], str]
_OF_CAPTURES: dict[str, _Family] = {
    "address": (_address, '"192.0.2.0/24"'),
    "status": (_status, '[200, "4xx", "500-503"]'),
    "content_type": (_content_type, '["application/pdf", "image/*"]'),
    "longer_than": (_longer_than, "1000000 (bytes)"),
    "duplicate": (lambda value: _flag(lambda capture: capture.original is not None, value), "true"),
}
_FAMILIES: dict[str, _Family] = {
    "regex": (lambda value: _search("url", value), '"/tmp/"'),
    "surt": (_surt, '"http://(org,example,"'),
    "host": (_host, '"www.example.org"'),
    "domain": (_domain, '"example.org"'),
    "extension": (_extension, '["zip", "iso"]'),
    "hops": (lambda value: _search("hops", value), '"X$"'),
    "depth_over": (_depth_over, "3"),
    "crosses_domains": (lambda value: _flag(_crosses_domains, value), "true"),
    **_OF_CAPTURES,
}
