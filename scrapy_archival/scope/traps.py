"""Signs that a site is making up URLs without end. Each check takes time linear in the URL."""

from __future__ import annotations

import re
import time
from collections import Counter

MAX_PATH_DEPTH = 20
MAX_YEARS_AHEAD = 5
_EARLIEST_CALENDAR_YEAR = 1900
_MAX_IN_A_ROW = 2
_MAX_IN_A_PATH = 4
_MAX_SAME_NAME = 10

PATH_TOO_DEEP = f"path-too-deep: over {MAX_PATH_DEPTH} folders deep"
REPEATING_PATH = "repeating-path: the same folders again and again"
GROWING_QUERY = "growing-query: its query repeats itself"
ENDLESS_CALENDAR = "endless-calendar: a calendar stepping on to a distant date"

# Dates, map tiles and stores sharded by hash repeat these honestly: /2011/11/11/11/, /ff/ff/ff/.
_NUMBER = re.compile(r"\d+|[0-9a-f]{2}")
_ESCAPED_OVER_AND_OVER = re.compile(r"%25252525|(?:amp(?:;|%3B)){3}")
_DIGITS = re.compile(r"\d+")
_YEAR = re.compile(
    r"(?<![\d.])(\d{4})[-/](?:0?[1-9]|1[0-2])(?!\d)|[?&](?:y|yr|\w{0,12}year)=(\d{4})(?!\d)"
    r"|(?:date|day|month)=(\d{4})(?:0[1-9]|1[0-2])(?:[0-3]\d)?(?!\d)"
)
_CALENDAR_WORD = re.compile(r"[ck]alend|(?<![a-z])(?:cal|agenda|events?|month|week|day|date)(?![a-z])")


def path_trap(folders: list[str]) -> str | None:
    if len(folders) > MAX_PATH_DEPTH:
        return PATH_TOO_DEEP
    return REPEATING_PATH if _repeats(folders) else None


def _repeats(folders: list[str]) -> bool:
    if len(folders) - len(set(folders)) < _MAX_IN_A_ROW:
        return False
    is_word = [not _NUMBER.fullmatch(folder) for folder in folders]
    if any(word and folders.count(folder) > _MAX_IN_A_PATH for folder, word in zip(folders, is_word, strict=True)):
        return True
    times = _MAX_IN_A_ROW + 1
    return any(
        folders[start : start + size] * times == folders[start : start + size * times]
        and any(is_word[start : start + size])
        for size in range(1, len(folders) // times + 1)
        for start in range(len(folders) - size * times + 1)
    )


def query_grows(path: str, query: str, via: str) -> bool:
    """Whether the query holds copies of itself, or has piled up on that of the page *via* which links to it."""
    if ("%2525" in query or "amp" in query) and _ESCAPED_OVER_AND_OVER.search(query):
        return True
    if query.count("/") > _MAX_IN_A_ROW and _repeats(query.split("/")[-MAX_PATH_DEPTH - 1 : -1]):
        return True
    if query.count("&") + query.count("?") < _MAX_IN_A_ROW:
        return False
    # A long query is honest in itself: forms and font services repeat names. Growth from page to page is not.
    via_path, _, via_query = via.partition("?")
    if via_path != path or not 0 < len(via_query) < len(query):
        return False
    fields = query.replace("?", "&").split("&")
    return (
        max(Counter(fields).values()) > _MAX_IN_A_ROW
        or max(Counter(field.partition("=")[0] for field in fields).values()) > _MAX_SAME_NAME
    )


def calendar_runs_on(url: str, via: str) -> bool:
    """Whether *url* is a calendar page far from today, and *via* the same page for another date."""
    url = url.lower()
    if not _CALENDAR_WORD.search(url) or _DIGITS.sub("0", url) != _DIGITS.sub("0", via.lower()):
        return False
    # Archives are full of old dates, so only what calls itself a calendar is cut in the past.
    earliest = _EARLIEST_CALENDAR_YEAR if "alend" in url else 0
    latest = time.gmtime().tm_year + MAX_YEARS_AHEAD
    return any(not earliest <= int("".join(found)) <= latest for found in _YEAR.findall(url))
