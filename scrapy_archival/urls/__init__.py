"""URLs as browsers read them. Past :func:`clean`, a URL is a plain string in its WHATWG serialisation."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote_from_bytes

import can_ada

if TYPE_CHECKING:
    from tldextract import TLDExtract

MAX_URL_LENGTH = 16_384
_PRINTABLE_ASCII = bytes(range(0x20, 0x7F))


def clean(text: str, base: str | None = None) -> str | None:
    """The absolute URL that *text* names, without its fragment; ``None`` if it names none."""
    try:
        url = can_ada.parse(text) if base is None else can_ada.parse(base) + text
    except (ValueError, TypeError):  # TypeError: a lone surrogate
        return None
    return url.href.partition("#")[0]


def escape_bytes(data: bytes) -> str:
    """A reference in an unknown encoding, escaped so that the server gets the same bytes back."""
    return quote_from_bytes(data, _PRINTABLE_ASCII)


def as_sent(header: str) -> str:
    """A header's value, which is held as Latin-1, with the references in it escaped in the same way."""
    return header if header.isascii() else escape_bytes(header.encode("latin-1"))


def authority(url: str) -> str:
    """Host and any port. For ``dns:example.org`` and its like, what follows the colon."""
    parts = url.split("/", 3)
    if len(parts) < 3 or parts[1]:
        return parts[0].partition(":")[2]
    return parts[2].rpartition("@")[2]


def hostname(url: str) -> str:
    """The host, without a port or the brackets of an IPv6 address."""
    host = authority(url)
    return host[1 : host.find("]")] if host.startswith("[") else host.partition(":")[0]


def origin(url: str) -> str:
    """Scheme, host and any port: ``https://example.org:8443``."""
    return f"{url.partition(':')[0]}://{authority(url)}"


def target(url: str) -> str:
    """The path and any query."""
    return url[url.find("/", url.find("//") + 2) :]


def path_of(url: str) -> str:
    return target(url).partition("?")[0]


def is_address(host: str) -> bool:
    """Whether a :func:`hostname` is an IP address. The URL standard lets no name end in a number."""
    return ":" in host or host.rpartition(".")[2].isdigit()


@cache
def suffix_list() -> TLDExtract:
    from tldextract import TLDExtract

    # The bundled list alone: a crawl contacts no host that it was not sent to.
    return TLDExtract(cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True)


@lru_cache(maxsize=20_000)
def registered_domain(host: str) -> str:
    """``example.co.uk`` for ``www.example.co.uk``. An address, or a public suffix, is its own domain."""
    if is_address(host):
        return host
    parts = suffix_list()(host)
    if not parts.suffix:
        return ".".join(host.rstrip(".").split(".")[-2:])
    return f"{parts.domain}.{parts.suffix}" if parts.domain else host
