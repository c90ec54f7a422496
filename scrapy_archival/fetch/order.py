"""What to fetch, by which way, and within which limits."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from scrapy_archival import urls
from scrapy_archival.fetch.faults import Fault, FetchError
from scrapy_archival.model import Capture

DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21, "whois": 43, "socks5": 1080, "socks5h": 1080}
ANONYMOUS = ("anonymous", "guest")
_URL = re.compile(r"([^:/?#]*)://(?:[^/?#]*@)?([^/?#]*)([^#]*)")
_NOT_IN_TARGET = re.compile(r"[^!-~]+")


class Trust(Enum):
    """Which TLS servers to talk to."""

    ANY = "any"  #: All; old protocols and bad certificates are noted
    VERIFIED = "verified"  #: Those whose certificate verifies
    STOCK = "stock"  #: Those that Scrapy's own handler accepts, in one handshake

    __hash__ = object.__hash__  # Enum's own is slow, and every request hashes its route.


class Proxy(NamedTuple):
    scheme: str
    host: str
    port: int
    headers: tuple[tuple[str, str], ...] = ()  #: With ``Proxy-Authorization``, which SOCKS logins are read from too


class Route(NamedTuple):
    """All that requests must agree on to share a connection."""

    host: str
    port: int
    trust: Trust | None = None  #: ``None`` for no TLS
    proxy: Proxy | None = None
    bind: tuple[str, int] | None = None
    forwarded: bool = False  #: The proxy reads the requests, so there is no tunnel

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(slots=True)
class Order:
    url: str
    headers: Sequence[tuple[str, str]] = ()
    method: str = "GET"
    body: bytes = b""
    proxy: Proxy | None = None
    bind: tuple[str, int] | None = None
    trust: Trust = Trust.ANY
    max_silence: float = 60.0  #: Zero, here and in the next two, is no limit
    max_time: float = 0.0
    max_size: int = 0
    ftp_login: tuple[str, str] = ANONYMOUS
    ftp_listing: str = "LIST"
    #: Called with the body's length, if known, once the status is in. False ends the download.
    on_head: Callable[[Capture, int | None], bool] | None = None
    #: Called with each piece of the payload. False ends the download.
    on_data: Callable[[bytes], bool] | None = None
    #: Asked just before an HTTP request is written. False withholds it.
    may_send: Callable[[], bool] | None = None


class Site(NamedTuple):
    scheme: str
    host: str
    port: int
    authority: str  #: As in a ``Host`` header


def split_url(url: str) -> tuple[Site, str]:
    """The site, and the request target as it was written but for bytes that no request line can carry."""
    match = _URL.match(url)
    if not match:
        raise FetchError(Fault.BAD_REQUEST, "the URL names no host")
    scheme, authority, target = match.groups()
    if not target.startswith("/"):
        target = "/" + target
    return _site(scheme, authority), escape(target)


def escape(text: str) -> str:
    """*text* with all but printable ASCII percent-encoded."""
    return _NOT_IN_TARGET.sub(_percent_encode, text)


def _percent_encode(match: re.Match[str]) -> str:
    return quote(match[0], errors="surrogatepass")


@lru_cache(maxsize=4096)
def _site(scheme: str, authority: str) -> Site:
    scheme = scheme.lower()
    if scheme not in DEFAULT_PORTS:
        raise FetchError(Fault.BAD_REQUEST, f"the scheme {scheme!r} cannot be fetched")
    # Two schemes, since a URL's parser drops the default port of one.
    plain, secure = (urls.clean(f"{stand_in}://{authority}/") for stand_in in ("http", "https"))
    if not plain or not secure:
        raise FetchError(Fault.BAD_REQUEST, f"{authority!r} is not a host")
    authority, host = max(urls.authority(plain), urls.authority(secure), key=len), urls.hostname(plain)
    port = authority.rpartition("]")[2].partition(":")[2]
    default = DEFAULT_PORTS[scheme]
    return Site(scheme, host, int(port or default), authority.removesuffix(f":{default}"))


def public_url(url: str) -> str:
    """*url* as it is requested: without a login or a fragment."""
    try:
        site, target = split_url(url)
    except FetchError:
        match = _URL.match(url)
        return escape("{}://{}{}".format(*match.groups()) if match else url)
    return f"{site.scheme}://{site.authority}{target}"
