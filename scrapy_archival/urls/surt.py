"""Heritrix's SURT form, in which a site's URLs share a prefix: ``http://(org,example,www,)/a``.

It serves for comparing only: it is in lower case, reads https as http, and drops any user name.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Generic, TypeVar

from scrapy_archival.errors import ArchiveError
from scrapy_archival.urls import authority, clean, is_address

T = TypeVar("T")

_LITERAL = re.compile(r"(?:([a-z]+)://)?\(([^)]*)(\).*)?", re.DOTALL)
_ADDRESS = re.compile(r"^(\d+(?:\.\d+){3}|\[[^\]]*\])(?=:|$)")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://")


def _split_port(host_and_port: str) -> tuple[str, str]:
    host, colon, port = host_and_port.rpartition(":")
    return (host, colon + port) if colon and "]" not in port else (host_and_port, "")


def surt(url: str) -> str:
    """The SURT of a clean URL. One without a host part, such as ``dns:example.org``, is only put in lower case."""
    parts = url.lower().split("/", 3)
    if len(parts) < 3 or parts[1]:
        return url.lower()
    host, port = _split_port(parts[2].rpartition("@")[2].removesuffix("."))
    if not is_address(host):
        host = ",".join(reversed(host.removesuffix(".").split(".")))
    scheme = "http:" if parts[0] == "https:" else parts[0]
    return f"{scheme}//({host},{port})/{parts[3] if len(parts) > 3 else ''}"


def parse_prefix(text: str) -> str:
    """The SURT prefix that a ``+`` line, or the key of a site, stands for.

    A host alone takes in its subdomains and ports. With a path it is that host only, and the URLs that begin so.
    """
    text = text.strip()
    if literal := _LITERAL.fullmatch(text.lower()):
        scheme, host, rest = literal.groups("")
        # Heritrix puts no comma after an address. Without one, 10.0.0.1 would take in 10.0.0.10.
        host = _ADDRESS.sub(r"\1,", host)
        return f"{'http' if scheme in ('', 'https') else scheme}://({host}{rest}"
    written = _with_scheme(text)
    url = clean(written)
    if url is None or not re.fullmatch(r"(?!-)(?:[\w-]+\.)*[\w-]+\.?(?::\d+)?|\[.*", authority(url)):
        raise ArchiveError(
            "not a host, URL or SURT prefix; write example.org, example.org/docs/ or http://(org,example,"
        )
    prefix = surt(url)
    return prefix if written.count("/") > 2 or _split_port(authority(url))[1] else prefix.removesuffix(")/")


def prefix_origin(text: str) -> str:
    """The one origin that a text accepted by :func:`parse_prefix` names; http unless it says otherwise."""
    scheme = _with_scheme(text.strip().lower()).partition(":")[0]
    *labels, port = parse_prefix(text).partition("(")[2].partition(")")[0].split(",")
    if port and not port.startswith(":"):
        labels, port = [*labels, port], ""
    return f"{scheme}://{'.'.join(reversed(labels))}{port}"


def _with_scheme(text: str) -> str:
    return text if _SCHEME.match(text.lower()) else f"http://{text.removeprefix('*.').removeprefix('.')}"


class PrefixMap(Generic[T]):
    """Values by SURT prefix. A lookup takes a step for each distinct length of prefix, however many share it."""

    def __init__(self) -> None:
        self.values: dict[str, T] = {}
        self._lengths: list[int] = []

    def put(self, prefix: str, value: T) -> None:
        self.values[prefix] = value
        if len(prefix) not in self._lengths:
            self._lengths = sorted([*self._lengths, len(prefix)])

    def matching(self, key: str) -> Iterator[T]:
        """The values of the prefixes of the SURT *key*, shortest first."""
        for length in self._lengths:
            if length > len(key):
                return
            if (value := self.values.get(key[:length])) is not None:
                yield value

    def covers(self, key: str) -> bool:
        return next(self.matching(key), None) is not None
