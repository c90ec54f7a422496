"""The client behind the download handler. It needs no Scrapy."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

from scrapy_archival import __version__, urls
from scrapy_archival.fetch.capacity import memory_for_body
from scrapy_archival.fetch.connection import Connection, Pool
from scrapy_archival.fetch.dialer import Dialer
from scrapy_archival.fetch.dns import DnsRecorder
from scrapy_archival.fetch.download import Download
from scrapy_archival.fetch.exchange import Exchange, StaleConnectionError
from scrapy_archival.fetch.faults import Fault, FetchError, reason
from scrapy_archival.fetch.ftp import fetch_ftp
from scrapy_archival.fetch.guard import AddressGuard
from scrapy_archival.fetch.order import Order, Route, Trust, public_url, split_url
from scrapy_archival.fetch.proxies import parse_proxy
from scrapy_archival.fetch.request_head import request_bytes
from scrapy_archival.fetch.resolver import Resolver
from scrapy_archival.fetch.tls import Tls, TlsOptions
from scrapy_archival.fetch.whois import fetch_whois
from scrapy_archival.model import Candidate, Capture
from scrapy_archival.spool import Spool

_REPEATABLE = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "DELETE"})


@dataclass(slots=True)
class FetchOptions:
    """What a crawl learns only once its spider opens. Changes apply to the next fetch."""

    spool_dir: Path | None = None
    guard: AddressGuard | None = None
    #: Asked about each of the archive spider's captures once its head is in. False ends the download.
    keep_going: Callable[[Capture], bool] | None = None


class Client:
    def __init__(
        self,
        options: FetchOptions | None = None,
        *,
        resolver: Resolver | None = None,
        tls: TlsOptions | None = None,
        max_connections: int = 384,
        keep_alive: float = 240.0,
    ) -> None:
        self.options = options or FetchOptions()
        self._resolver = resolver or Resolver()
        self._dialer = Dialer(self._resolver, Tls(tls or TlsOptions()))
        self._dns = DnsRecorder(self._resolver)
        self._pool = Pool(max_connections, keep_alive)
        self._fetching = 0

    async def fetch(self, order: Order, capture: Capture) -> Download:
        """Fill *capture*, even if cancelled. Trouble with the network or the disk is noted there, not raised."""
        self._fetching += 1
        download = Download(order, capture, partial(Spool, self.options.spool_dir, memory_for_body(self._fetching)))
        try:
            match order.url.partition(":")[0].lower():
                case "dns":
                    await self._dns.fetch(download)
                case "ftp":
                    await fetch_ftp(download, self._dial)
                case "whois":
                    await fetch_whois(download, self._dial)
                case _:
                    await self._fetch_http(download)
        except FetchError as error:
            download.error = FetchError(error.fault, str(error))  # Without the traceback, which holds the download.
        except asyncio.CancelledError:
            download.error = FetchError(Fault.CANCELLED, "the download was cancelled")
            raise
        except Exception as error:
            download.error = FetchError(Fault.UNEXPECTED, f"{type(error).__name__}: {reason(error)}")
            raise
        finally:
            self._fetching -= 1
            download.finish()
        return download

    async def close(self) -> None:
        self._pool.close()
        await self._resolver.close()
        await asyncio.sleep(0)  # Transports free their sockets on the loop's next turn.

    async def _fetch_http(self, download: Download) -> None:
        order, pool = download.order, self._pool
        site, target = split_url(order.url)
        if site.scheme == "https":
            route = Route(site.host, site.port, order.trust, order.proxy, order.bind)
        elif site.scheme == "http":
            forwarded = order.proxy is not None and order.proxy.scheme.startswith("http")
            route = Route(site.host, site.port, None, order.proxy, order.bind, forwarded)
        else:
            raise FetchError(Fault.BAD_REQUEST, f"the scheme {site.scheme!r} cannot be fetched")
        request = request_bytes(order, site, target, route, keep_alive=pool.keep_alive > 0)
        if connection := pool.take(route):
            # Like a browser, an archive repeats any request; Scrapy's own handler repeats only harmless ones.
            repeatable = order.trust is not Trust.STOCK or (order.method in _REPEATABLE and not order.body)
            try:
                await Exchange(download, connection, pool, may_be_stale=repeatable).run(request)
            except StaleConnectionError:
                download.capture.request = b""
            else:
                return
        await Exchange(download, await self._dial(download, route), pool, may_be_stale=False).run(request)

    async def _dial(self, download: Download, route: Route, address: str = "") -> Connection:
        self._pool.trim(self._fetching)
        return await self._dialer.dial(route, download.clock, self.options.guard, address)


def fetch_once(url: str, headers: Sequence[tuple[str, str]] = (), *, max_time: float = 300.0) -> Capture:
    """Fetch *url*, following no redirect, and block until it is done. The caller closes the capture."""
    capture = Capture(Candidate(public_url(url)))
    headers = headers or [("User-Agent", f"scrapy-archival/{__version__}"), ("Accept", "*/*")]
    order = Order(url, headers, max_time=max_time)

    async def fetch() -> None:
        client = Client()
        try:
            await client.fetch(order, capture)
        finally:
            await client.close()

    try:
        if (proxy := getproxies().get(url.partition(":")[0])) and not proxy_bypass(urls.hostname(capture.url)):
            order.proxy = parse_proxy(proxy)
    except FetchError as error:
        error.mark(capture)
    else:
        asyncio.run(fetch())
    return capture
