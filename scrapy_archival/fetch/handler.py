"""The Scrapy download handler, which leaves a capture of each exchange in ``request.meta``."""

from __future__ import annotations

import logging
import ssl
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeVar

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.asyncio import is_asyncio_available

from scrapy_archival.errors import SettingError
from scrapy_archival.fetch.capacity import connection_limit, open_file_limit
from scrapy_archival.fetch.client import Client, FetchOptions
from scrapy_archival.fetch.faults import FetchError
from scrapy_archival.fetch.order import Order, Trust
from scrapy_archival.fetch.rebuilt import candidate_of
from scrapy_archival.fetch.resolver import Resolver
from scrapy_archival.fetch.responses import Responses
from scrapy_archival.fetch.stock import Signals, StockDownloads, apply_request
from scrapy_archival.fetch.tls import TlsOptions
from scrapy_archival.model import Candidate, Capture

__all__ = ["FetchOptions", "RecordingHandler", "fetch_options"]

logger = logging.getLogger(__name__)

_TLS_VERSIONS = {
    "TLSv1.0": ssl.TLSVersion.TLSv1,
    "TLSv1.1": ssl.TLSVersion.TLSv1_1,
    "TLSv1.2": ssl.TLSVersion.TLSv1_2,
    "TLSv1.3": ssl.TLSVersion.TLSv1_3,
}
_PREREQUISITE_SIZE = 1 << 20  # More than is read of a robots.txt

_Shared = TypeVar("_Shared")


class Turn(Protocol):
    """What the handler reads from ``request.meta["archive_turn"]``."""

    candidate: Candidate
    headers: Sequence[tuple[str, str]]
    wants_response: bool
    verify_tls: bool
    ftp_login: tuple[str, str] | None
    may_send: Callable[[], bool] | None


def fetch_options(crawler: Crawler) -> FetchOptions:
    return _shared(crawler, "archive_fetch_options", FetchOptions)


def _shared(crawler: Crawler, name: str, make: Callable[[], _Shared]) -> _Shared:
    """One value for all of a crawler's handlers, of which Scrapy builds one a scheme. It goes when the crawler goes."""
    if not hasattr(crawler, name):
        setattr(crawler, name, make())
    value: _Shared = getattr(crawler, name)
    return value


def tls_options(settings: BaseSettings) -> TlsOptions:
    return TlsOptions(
        settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"),
        _tls_version(settings, "DOWNLOAD_TLS_MIN_VERSION"),
        _tls_version(settings, "DOWNLOAD_TLS_MAX_VERSION"),
        _ciphers(settings, "DOWNLOADER_CLIENT_TLS_CIPHERS"),
    )


def _tls_version(settings: BaseSettings, name: str) -> ssl.TLSVersion | None:
    if settings[name] and settings[name] not in _TLS_VERSIONS:
        raise SettingError(name, f"{name} is {settings[name]!r}; set it to one of {', '.join(_TLS_VERSIONS)}.")
    return _TLS_VERSIONS.get(settings[name])


def _ciphers(settings: BaseSettings, name: str) -> str:
    if not settings[name] or (ciphers := str(settings[name])) == "DEFAULT":
        return ""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers(ciphers)
    except ssl.SSLError:
        raise SettingError(name, f"{name} is {ciphers!r}; name ciphers that `openssl ciphers` lists.") from None
    return ciphers


def _make_client(crawler: Crawler) -> Client:
    settings = crawler.settings
    if (
        settings.getpriority("DOWNLOADER_CLIENTCONTEXTFACTORY")
        and settings["DOWNLOAD_HANDLERS"].get("https") is RecordingHandler
    ):
        logger.warning("DOWNLOADER_CLIENTCONTEXTFACTORY is for Twisted's TLS, which recorded downloads do not use.")
    limit = settings["CONCURRENT_CONNECTIONS_PER_HANDLER"]
    if limit is None:
        limit = connection_limit(settings.getint("CONCURRENT_REQUESTS"), open_file_limit())
    return Client(
        fetch_options(crawler),
        resolver=Resolver(
            settings.getint("DNSCACHE_SIZE") if settings.getbool("DNSCACHE_ENABLED") else 0,
            settings.getfloat("DNS_TIMEOUT"),
        ),
        tls=tls_options(settings),
        max_connections=int(limit),
        keep_alive=settings.getfloat("CONNECTION_KEEPALIVE_TIMEOUT"),
    )


class RecordingHandler:
    """Downloads ``http``, ``https``, ``ftp``, ``dns`` and ``whois`` URLs.

    Whoever takes ``request.meta["archive_capture"]`` closes it.
    """

    lazy = False

    def __init__(self, crawler: Crawler, client: Client) -> None:
        settings = crawler.settings
        self._client = client
        self._signals = Signals(crawler)
        self._responses = Responses(like_twisted=settings.getbool("TWISTED_REACTOR_ENABLED"))
        self._stock = StockDownloads(settings, client, self._signals, self._responses)
        self._max_silence = settings.getfloat("DOWNLOAD_TIMEOUT")
        self._max_time = settings.getfloat("ARCHIVE_MAX_FETCH_TIME")

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, _shared(crawler, "archive_client", lambda: _make_client(crawler)))

    async def download_request(self, request: Request) -> Response:
        meta = request.meta
        turn: Turn | None = meta.get("archive_turn")
        if turn is None:
            capture = meta["archive_capture"] = Capture(candidate_of(request))
            return await self._stock.download(request, capture)
        capture = meta["archive_capture"] = Capture(turn.candidate)
        try:
            download = await self._client.fetch(self._order(request, meta, turn), capture)
        except FetchError as error:  # A proxy that is no URL
            error.mark(capture)
        else:
            if turn.wants_response and capture.status > 0:
                limit = self._stock.warn_size
                fits = not capture.payload.file or not 0 < limit < capture.payload.size
                return self._responses.build(request, download, with_body=fits)
        return Response(request.url, capture.status if capture.status >= 100 else 0)

    async def close(self) -> None:
        if is_asyncio_available():  # Under another reactor the crawl is refused, and nothing was opened.
            await self._client.close()

    def _order(self, request: Request, meta: dict[str, Any], turn: Turn) -> Order:
        stock = self._stock
        order = Order(
            turn.candidate.url,
            turn.headers,
            trust=Trust.VERIFIED if turn.verify_tls else Trust.ANY,
            max_silence=meta.get("download_timeout", self._max_silence),
            max_time=self._max_time,
            max_size=meta.get("download_maxsize", stock.max_size),
            bind=stock.bind,
            ftp_login=turn.ftp_login or stock.ftp_login,
            may_send=turn.may_send,
        )
        apply_request(order, request)
        keep_going = self._client.options.keep_going
        if turn.candidate.hops.endswith(("P", "S")):  # Limits on what is collected must not cut robots.txt or a login.
            keep_going, order.max_size = None, order.max_size and max(order.max_size, _PREREQUISITE_SIZE)
        if self._signals.are_heard():
            order.on_head = self._announcer(request, keep_going)
            order.on_data = lambda data: not self._signals.bytes_received(request, data)
        elif keep_going:
            order.on_head = lambda capture, _: keep_going(capture)
        return order

    def _announcer(
        self, request: Request, keep_going: Callable[[Capture], bool] | None
    ) -> Callable[[Capture, int | None], bool]:
        def on_head(capture: Capture, length: int | None) -> bool:
            stop = self._signals.headers_received(request, *self._responses.announcement(capture, length))
            return not stop and (keep_going is None or keep_going(capture))

        return on_head
