"""The key under which replay tools look a URL up: ``org,example)/path?a=1&b=2``.

It has to be the very key that pywb computes, oddities included, or the capture is never found.
"""

from __future__ import annotations

import re
import socket
from contextlib import suppress
from functools import lru_cache
from urllib.parse import SplitResultBytes, quote_from_bytes, unquote_to_bytes

# Printable ASCII but for # and %, which is all that an ordinary URL has.
_UNESCAPED = bytes(code for code in range(0x21, 0x7F) if code not in b"#%")
_ORDINARY = re.compile(r"(https?)://([\w.-]+(?::\d{1,4}|:[1-5]\d{4})?)(/[!\"$&->@-~]*)(?:\?([!\"$&-~]*))?", re.ASCII)
_PARTS = re.compile(rb"([a-zA-Z][a-zA-Z0-9+.-]*):(?://([^/?#]*))?([^?#]*)(?:\?([^#]*))?")
_DOUBLED_SCHEMES = re.compile(rb"^(?:https?://)+(?=https?://)")
_DOTTED_NUMBERS = re.compile(rb"\d+(?:\.\d+){1,3}")
_WWW = re.compile(r"^www\d*\.")
_DEFAULT_PORTS = {b"http": 80, b"https": 443}
_PATH_SESSIONS = [
    re.compile(rf"(.*/)\({session}\)/([^?]+\.aspx.*)") for session in (r"(?:[a-z]\([0-9a-z]{24}\))+", "[0-9a-z]{24}")
]
_QUERY_SESSIONS = [
    re.compile(rf"(.*){session}(?:&(.*))?")
    for session in (
        "jsessionid=[0-9a-z]{32}",
        "phpsessid=[0-9a-z]{32}",
        "sid=[0-9a-z]{32}",
        "aspsessionid[a-z]{8}=[a-z]{24}",
        "cfid=[^&]+&cftoken=[^&]+",
    )
]


def index_key(url: str) -> str:
    """What cannot be taken apart is its own key."""
    if ordinary := _ORDINARY.fullmatch(url):
        scheme, authority, path, query = ordinary.groups("")
        if site := _ordinary_site(scheme, authority):
            return site + _tail(_without_dots(path), query)
    try:
        return _any_key(url.encode().strip().translate(None, b"\t\r\n"))
    except ValueError:
        return url.replace(" ", "%20")


def _any_key(url: bytes) -> str:
    parts = _PARTS.match(_DOUBLED_SCHEMES.sub(b"", url if _PARTS.match(url) else b"http://" + url))
    assert parts
    scheme, authority, path, query = parts.groups(b"")
    host, port = _host_and_port(authority)
    if not host and scheme.startswith(b"http"):
        host, _, rest = path.lstrip(b"/").partition(b"/")
        path = path and b"/" + rest
    if site := _site(scheme, host, port):
        return site + _tail(_without_dots(_escaped_once(path)), _escaped_once(query))
    tail = _tail(_escaped_once(path), _escaped_once(query))
    return f"{scheme.decode()}:{'/' if tail and not path else ''}{tail}"


def _host_and_port(authority: bytes) -> tuple[bytes, int | None]:
    parts = SplitResultBytes(b"", authority.rstrip(b":"), b"", b"", b"")
    return parts.hostname or b"", parts.port


@lru_cache(maxsize=4096)
def _ordinary_site(scheme: str, authority: str) -> str:
    return _site(scheme.encode(), *_host_and_port(authority.encode()))


def _site(scheme: bytes, host: bytes, port: int | None) -> str:
    host = _unescaped(host)
    if not host.isascii():
        with suppress(ValueError):
            host = host.decode(errors="ignore").encode("idna")
    host = host.replace(b"..", b".").strip(b".")
    name = _address(host) or quote_from_bytes(host, _UNESCAPED).lower()
    if scheme != b"dns":
        name = _WWW.sub("", name)
    if not name:
        return ""
    labels = ",".join(reversed(name.split(".")))
    return f"{labels}:{port})" if port and port != _DEFAULT_PORTS.get(scheme.lower()) else f"{labels})"


def _address(host: bytes) -> str:
    """The usual spelling of an IPv4 address that is in any of its numeric forms."""
    if host.isdigit():
        return socket.inet_ntoa((int(host) % 2**32).to_bytes(4))
    if _DOTTED_NUMBERS.fullmatch(host):
        with suppress(OSError):
            return socket.inet_ntoa(socket.inet_aton(host.decode()))
    return ""


def _unescaped(text: bytes) -> bytes:
    while (plainer := unquote_to_bytes(text)) != text:
        text = plainer
    return text


def _escaped_once(text: bytes) -> str:
    return quote_from_bytes(_unescaped(text), _UNESCAPED)


def _without_dots(path: str) -> str:
    if path.startswith("/") and "/." not in path and "//" not in path:
        return path
    kept: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == ".." and kept:
            kept.pop()
        elif segment != ".":
            kept.append(segment)
    return "/" + "/".join([*filter(None, kept[:-1]), *kept[-1:]])


def _tail(path: str, query: str) -> str:
    path = path.lower()
    if ")/" in path:
        path = _without_sessions(path, _PATH_SESSIONS)
    if path != "/":
        path = path.removesuffix("/")
    if not query:
        return path
    query = query.lower()
    if "id" in query:
        query = _without_sessions(query, _QUERY_SESSIONS)
    if "&" in query:
        query = "&".join(sorted(query.split("&"), key=lambda argument: argument.partition("=")))
    return f"{path}?{query}" if query else path


def _without_sessions(text: str, patterns: list[re.Pattern[str]]) -> str:
    for pattern in patterns:
        if match := pattern.fullmatch(text):
            text = "".join(match.groups(""))
    return text
