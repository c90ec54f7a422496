"""The bytes of a request. No text that goes into one can end it early or start another."""

from __future__ import annotations

from collections.abc import Sequence

from scrapy_archival.fetch.faults import Fault, FetchError
from scrapy_archival.fetch.order import Order, Route, Site, escape

_BREAKS = str.maketrans("\r\n\0", "   ")
# A length or an encoding that disagreed with the body would start a second request inside the first.
_FRAMING = frozenset({"content-length", "transfer-encoding"})
_OWN = _FRAMING | {"host"}


def request_bytes(order: Order, site: Site, target: str, route: Route, *, keep_alive: bool) -> bytes:
    headers = [("Host", site.authority)]
    for header in order.headers:
        name = header[0].lower()
        if name not in _OWN:
            headers.append(header)
        elif name == "host":
            headers[0] = header
    if order.body or order.method in ("POST", "PUT", "PATCH"):
        headers.append(("Content-Length", str(len(order.body))))
    if not keep_alive:
        headers.append(("Connection", "close"))
    if route.forwarded and route.proxy:
        target = f"http://{site.authority}{target}"
        headers += route.proxy.headers
    return request_head(order.method if order.method == "GET" else escape(order.method), target, headers) + order.body


def request_head(method: str, target: str, headers: Sequence[tuple[str, str]]) -> bytes:
    """Text that fits Latin-1 stands for those bytes, as in received headers; any other is sent as UTF-8."""
    lines = [f"{method} {target} HTTP/1.1", *map(": ".join, headers), "", ""]
    text = "".join(lines)
    if text.isascii() and "\n" not in text and "\r" not in text and "\0" not in text:
        return "\r\n".join(lines).encode()
    return b"\r\n".join(_encode(line.translate(_BREAKS)) for line in lines)


def command_line(command: bytes) -> bytes:
    """An FTP command or a whois query, with its line end."""
    if b"\r" in command or b"\n" in command or b"\0" in command:
        raise FetchError(Fault.BAD_REQUEST, "a line break or a NUL cannot be sent in a command")
    return command + b"\r\n"


def _encode(line: str) -> bytes:
    try:
        return line.encode("latin-1")
    except UnicodeEncodeError:
        return line.encode(errors="replace")
