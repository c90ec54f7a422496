"""Tunnels through HTTP and SOCKS5 proxies."""

from __future__ import annotations

from base64 import b64decode, b64encode
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import unquote_to_bytes

from scrapy_archival import urls
from scrapy_archival.fetch.connection import Connection
from scrapy_archival.fetch.faults import Fault, FetchError
from scrapy_archival.fetch.order import Proxy, Route, split_url
from scrapy_archival.fetch.request_head import request_head
from scrapy_archival.formats.http import HeadReader

_SCHEMES = ("http", "https", "socks5", "socks5h")
_SOCKS_ERRORS = {
    2: "not allowed by its rules",
    3: "network unreachable",
    4: "host unreachable",
    5: "connection refused",
    6: "timed out",
}


def is_proxy_login(header: tuple[str, str]) -> bool:
    return header[0].lower() == "proxy-authorization"


@lru_cache(maxsize=256)
def parse_proxy(url: str, headers: tuple[tuple[str, str], ...] = ()) -> Proxy:
    """The proxy at *url*. A login in the URL counts unless *headers* has one."""
    scheme, _, rest = (url if "://" in url else f"http://{url}").partition("://")
    if scheme.lower() not in _SCHEMES:
        raise FetchError(Fault.BAD_REQUEST, f"a proxy's scheme must be one of {', '.join(_SCHEMES)}")
    login, _, host = rest.rpartition("@")  # The last, as a password may hold a slash, and no error may show it.
    try:
        site, _ = split_url(f"{scheme}://{host}")
    except FetchError as error:
        raise FetchError(error.fault, f"the proxy {error}") from None
    if login and not any(map(is_proxy_login, headers)):
        token = b64encode(unquote_to_bytes(login if ":" in login else f"{login}:")).decode()
        headers = (("Proxy-Authorization", f"Basic {token}"), *headers)
    return Proxy(site.scheme, site.host, site.port, headers)


async def open_tunnel(connection: Connection, proxy: Proxy, route: Route) -> None:
    """Have the proxy at the end of *connection* join it to the route's host."""
    try:
        await (_connect if proxy.scheme.startswith("http") else _socks)(connection, proxy, route)
    except FetchError as error:
        message = f"the proxy {proxy.host}:{proxy.port} opened no tunnel to {route.authority}: {error}"
        raise FetchError(Fault.PROXY, message) from None


async def _connect(connection: Connection, proxy: Proxy, route: Route) -> None:
    connection.write(request_head("CONNECT", route.authority, [("Host", route.authority), *proxy.headers]))
    reader = HeadReader()
    while not (reader.status or reader.overflowed):
        reader.feed(await connection.read_line())  # By lines, since the server's first bytes may follow at once.
    if not reader.head:
        raise FetchError(Fault.PROXY, "it gave no HTTP answer")
    if not 200 <= reader.status < 300:
        raise FetchError(Fault.PROXY, f"status {reader.status}")


async def _socks(connection: Connection, proxy: Proxy, route: Route) -> None:
    """RFC 1928 and RFC 1929. The proxy resolves names, since it may know some that this machine does not."""
    _, authorization = next(filter(is_proxy_login, proxy.headers), ("", ""))
    has_login = authorization.startswith("Basic ")
    connection.write(b"\5\2\0\2" if has_login else b"\5\1\0")
    choice = await connection.read_exactly(2)
    if choice == b"\5\2" and has_login:
        user, _, password = b64decode(authorization.removeprefix("Basic ")).partition(b":")
        connection.write(b"\1" + _counted(user) + _counted(password))
        if (await connection.read_exactly(2))[1]:
            raise FetchError(Fault.PROXY, "it refused the login")
    elif choice != b"\5\0":
        raise FetchError(Fault.PROXY, "it wants a login" if choice[0] == 5 else "it does not speak SOCKS5")
    if urls.is_address(route.host):
        address = ip_address(route.host)
        destination = (b"\1" if address.version == 4 else b"\4") + address.packed
    else:
        destination = b"\3" + _counted(route.host.encode())
    connection.write(b"\5\1\0" + destination + route.port.to_bytes(2))
    _, code, _, kind = await connection.read_exactly(4)
    if code:
        raise FetchError(Fault.PROXY, _SOCKS_ERRORS.get(code, f"error {code}"))
    size = {1: 4, 4: 16}.get(kind) or (await connection.read_exactly(1))[0]
    await connection.read_exactly(size + 2)


def _counted(field: bytes) -> bytes:
    if len(field) > 255:
        raise FetchError(Fault.PROXY, "SOCKS5 cannot carry a name or password of over 255 bytes")
    return bytes([len(field)]) + field
