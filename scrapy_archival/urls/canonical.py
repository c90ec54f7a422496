"""The key by which a URL counts as already seen. It is never requested or recorded."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from scrapy_archival.errors import ArchiveError

_PATH_SESSION = re.compile(r";jsessionid=[\w.!:+%-]+(?=[;/]|$)", re.IGNORECASE)
_ASP_NET_SESSION = re.compile(r"(?<=/)\(S\([a-z0-9]{24}\)\)/", re.IGNORECASE)
# Whole parameters only: newsid, or a short sid, names a resource.
_QUERY_SESSION = re.compile(
    r"(?:jsessionid|phpsessid|aspsessionid[a-z]{8}|oscsid|zenid)=[\w.,!:+%-]+|sid=[0-9a-f]{32}", re.IGNORECASE
)
_COLDFUSION_NAMES = {"cfid", "cftoken"}
_USERINFO = re.compile(r"^([a-z]+://)[^/]*@")
_WWW = re.compile(r"^(https?://)(?:www\d*\.)+(?=[^/.]+\.[^/]+/.)")


def _strip_session_ids(url: str) -> str:
    if "=" not in url and "(" not in url:
        return url
    lower = url.lower()
    if "id=" not in lower and "aspsessionid" not in lower and "/(s(" not in lower:
        return url
    path, mark, query = url.partition("?")
    fields = query.split("&")
    names = [field.partition("=")[0].lower() for field in fields]
    paired = _COLDFUSION_NAMES if _COLDFUSION_NAMES.issubset(names) else ()
    kept = [f for f, name in zip(fields, names, strict=True) if name not in paired and not _QUERY_SESSION.fullmatch(f)]
    key = _ASP_NET_SESSION.sub("", _PATH_SESSION.sub("", path)) + (mark + "&".join(kept) if kept else "")
    return url if key == url else key


def _tidy_query(url: str) -> str:
    path, _, query = url.partition("?")
    query = query.strip("&")
    return f"{path}?{query}" if query else path


# In the order of application, which is such that no rule makes work for an earlier one.
_RULES: dict[str, Callable[[str], str]] = {
    "lowercase": str.lower,
    "userinfo": lambda url: _USERINFO.sub(r"\1", url),
    "session-ids": _strip_session_ids,
    "empty-query": _tidy_query,
    "www": lambda url: _WWW.sub(r"\1", url),
}
DEFAULT_RULES = ("session-ids",)


class SeenKey:
    """Turns a clean URL into its key, by the named *rules*."""

    __slots__ = ("_steps",)

    def __init__(self, rules: Iterable[str] = DEFAULT_RULES) -> None:
        names = {str(name).strip() for name in rules} - {""}
        if unknown := sorted(names - _RULES.keys()):
            raise ArchiveError(f"ARCHIVE_CANONICALISE has no rule {unknown[0]!r}; choose from {', '.join(_RULES)}")
        self._steps = tuple(step for name, step in _RULES.items() if name in names)

    def __call__(self, url: str) -> str:
        for step in self._steps:
            url = step(url)
        return url
