"""Ordinary requests, downloaded with the meanings that Scrapy's own handler gives its settings, keys and signals."""

from __future__ import annotations

import logging
import os
from contextlib import ExitStack
from pathlib import Path
from time import monotonic
from typing import IO, Any, Protocol

from pydispatch import dispatcher  # type: ignore[import-untyped]
from scrapy import Request, exceptions, signals
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from scrapy_archival.fetch.download import Download
from scrapy_archival.fetch.faults import Fault, FetchError
from scrapy_archival.fetch.order import Order, Trust
from scrapy_archival.fetch.proxies import is_proxy_login, parse_proxy
from scrapy_archival.fetch.responses import Responses
from scrapy_archival.model import Capture

logger = logging.getLogger(__name__)

_FALLBACK_TIMEOUT = 10.0
_EXCEPTIONS: dict[Fault, type[Exception]] = {
    Fault.BAD_REQUEST: exceptions.UnsupportedURLSchemeError,
    Fault.BLOCKED: exceptions.IgnoreRequest,
    Fault.DNS: exceptions.CannotResolveHostError,
    Fault.REFUSED: exceptions.DownloadConnectionRefusedError,
    Fault.CONNECT: exceptions.DownloadConnectionRefusedError,
    Fault.TIME_LIMIT: exceptions.DownloadTimeoutError,
    Fault.SIZE_LIMIT: exceptions.DownloadCancelledError,
}


def _bind_address(value: Any) -> tuple[str, int] | None:
    if not value:
        return None
    return (value, 0) if isinstance(value, str) else (value[0], int(value[1]))


def _pairs(headers: Headers) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, values in headers.items() for value in values]


def apply_request(order: Order, request: Request) -> None:
    """Put into *order* the method, body, headers and route of *request*. Its headers replace those of the same name."""
    meta = request.meta
    order.method, order.body = request.method, request.body
    logins: list[tuple[str, str]] = []
    if request.headers:
        given = _pairs(request.headers)
        names = {name.lower() for name, _ in given}
        logins = [header for header in given if is_proxy_login(header)]
        order.headers = [header for header in order.headers if header[0].lower() not in names]
        order.headers += [header for header in given if not is_proxy_login(header)]
    if bind := meta.get("bindaddress"):
        order.bind = _bind_address(bind)
    if proxy := meta.get("proxy"):
        headers = sorted(_pairs(Headers(meta.get("proxy_headers"))))
        order.proxy = parse_proxy(proxy, tuple(headers if any(map(is_proxy_login, headers)) else logins + headers))


class Fetcher(Protocol):
    """The network, or an archive in its place."""

    async def fetch(self, order: Order, capture: Capture) -> Download: ...


def is_heard(crawler: Crawler, *any_of: object) -> bool:
    """Sending to nobody takes several microseconds, as does asking with ``getAllReceivers``."""
    for sender in (crawler.signals.sender, dispatcher.Any):
        receivers = dispatcher.connections.get(id(sender), ())
        for signal in any_of:
            if signal in receivers:
                return True
    return False


class Signals:
    """Sends the two signals of a download. Each returns the ``StopDownload`` that a receiver raised, if any."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    def are_heard(self) -> bool:
        return is_heard(self._crawler, signals.headers_received, signals.bytes_received)

    def headers_received(self, request: Request, headers: Headers, length: object) -> exceptions.StopDownload | None:
        return self._send(signals.headers_received, request=request, headers=headers, body_length=length)

    def bytes_received(self, request: Request, data: bytes) -> exceptions.StopDownload | None:
        return self._send(signals.bytes_received, request=request, data=data)

    def _send(self, signal: object, **arguments: Any) -> exceptions.StopDownload | None:
        for _, result in self._crawler.signals.send_catch_log(signal, spider=self._crawler.spider, **arguments):
            if isinstance(result, Failure) and isinstance(result.value, exceptions.StopDownload):
                return result.value
        return None


class _Watcher:
    """Follows one download as it arrives."""

    def __init__(
        self, request: Request, sender: Signals | None, responses: Responses, max_size: int, warn_size: int
    ) -> None:
        self._request = request
        self._signals = sender
        self._responses = responses
        self._max_size = max_size
        self._warn_size = warn_size
        self._started = monotonic()
        self._received = 0
        self.file: IO[bytes] | None = None
        self.stop: exceptions.StopDownload | None = None
        self.refused_size = 0

    def on_head(self, capture: Capture, length: int | None) -> bool:
        self._request.meta["download_latency"] = monotonic() - self._started
        if self._signals:
            self.stop = self._signals.headers_received(self._request, *self._responses.announcement(capture, length))
        if self.stop:
            return False
        if length and 0 < self._max_size < length:
            self.refused_size = length
            return False
        self._warn_if_large("Expected to receive", length or 0)
        return True

    def on_data(self, data: bytes) -> bool:
        if self.file:
            self.file.write(data)
        self._received += len(data)
        if self._signals:
            self.stop = self._signals.bytes_received(self._request, data)
        self._warn_if_large("Received", self._received)
        return not self.stop

    def _warn_if_large(self, verb: str, size: int) -> None:
        if 0 < self._warn_size < size:
            message = "%s %d bytes which is larger than download warn size (%d) in request %s."
            logger.warning(message, verb, size, self._warn_size, self._request)
            self._warn_size = 0


class StockDownloads:
    def __init__(self, settings: BaseSettings, client: Fetcher, sender: Signals, responses: Responses) -> None:
        self._client = client
        self._signals = sender
        self._responses = responses
        self.max_size = settings.getint("DOWNLOAD_MAXSIZE")
        self.warn_size = settings.getint("DOWNLOAD_WARNSIZE")
        self.bind = _bind_address(settings["DOWNLOAD_BIND_ADDRESS"])
        self.ftp_login: tuple[str, str] = settings["FTP_USER"], settings["FTP_PASSWORD"]
        self._fail_on_data_loss = settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
        self._logs_tls = settings.getbool("DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING")
        self._has_reactor = settings.getbool("TWISTED_REACTOR_ENABLED")
        self._warned_of_data_loss = False

    async def download(self, request: Request, capture: Capture) -> Response:
        meta = request.meta
        max_size = meta.get("download_maxsize", self.max_size) or 0
        warn_size = meta.get("download_warnsize", 0 if "download_maxsize" in meta else self.warn_size) or 0
        sender = self._signals if self._signals.are_heard() else None
        watcher = _Watcher(request, sender, self._responses, max_size, warn_size)
        order = Order(
            request.url,
            bind=self.bind,
            trust=Trust.STOCK,
            max_silence=0,
            max_time=meta.get("download_timeout") or _FALLBACK_TIMEOUT,
            max_size=max_size,
            ftp_login=(meta.get("ftp_user", self.ftp_login[0]), meta.get("ftp_password", self.ftp_login[1])),
            ftp_listing="NLST",
            on_head=watcher.on_head,
            on_data=watcher.on_data,
        )
        try:
            apply_request(order, request)
        except FetchError as error:
            error.mark(capture)
            raise self._exception(error) from None
        with ExitStack() as files:
            if path := meta.get("body_file") or (capture.url.startswith("ftp:") and meta.get("ftp_local_filename")):
                watcher.file = files.enter_context(Path(os.fsdecode(path)).open("wb"))  # noqa: ASYNC230
            download = await self._client.fetch(order, capture)
        if self._logs_tls and download.peer.tls_version:
            peer = download.peer
            logger.debug("SSL connection for %s using protocol %s, cipher %s", request, peer.tls_version, peer.cipher)
        return self._outcome(request, download, watcher)

    def _outcome(self, request: Request, download: Download, watcher: _Watcher) -> Response:
        error, flag = download.error, ""
        if watcher.stop:
            flag = "download_stopped"
        elif error and (watcher.refused_size or error.fault is Fault.SIZE_LIMIT):
            size = f"Expected to receive {watcher.refused_size}" if watcher.refused_size else "Received more"
            message = f"{size} bytes which is larger than download max size ({download.order.max_size})"
            logger.warning("%s in request %s.", message, request)
            raise exceptions.DownloadCancelledError(f"{message} in request {request}.")
        elif error:
            self._raise_unless_tolerated(request, download, error)
            flag = "dataloss"
        elif download.capture.is_http and not download.capture.head:
            raise exceptions.DownloadFailedError("the response has no status line")
        response = self._responses.build(request, download, body_file=request.meta.get("body_file"))
        if flag:
            response.flags.append(flag)
        if watcher.stop and watcher.stop.fail:
            watcher.stop.response = response
            raise watcher.stop
        return response

    def _raise_unless_tolerated(self, request: Request, download: Download, error: FetchError) -> None:
        is_data_loss = download.reader is not None and error.fault in (Fault.LOST, Fault.PROTOCOL)
        is_late = error.fault is Fault.TIME_LIMIT
        must_fail = request.meta.get("download_fail_on_dataloss", self._fail_on_data_loss)
        if download.reader and (is_data_loss or is_late) and not must_fail:
            return
        if is_late:
            message = f"Getting {download.capture.url} took longer than {download.order.max_time} seconds."
            raise exceptions.DownloadTimeoutError(message)
        if not is_data_loss:
            raise self._exception(error)
        if not self._warned_of_data_loss:
            self._warned_of_data_loss = True
            logger.warning(
                "Got data loss in %s. To process broken responses, set DOWNLOAD_FAIL_ON_DATALOSS = False. "
                "This message is shown once.",
                download.capture.url,
            )
        raise exceptions.ResponseDataLossError(str(error))

    def _exception(self, error: FetchError) -> Exception:
        if error.fault is Fault.PROXY and self._has_reactor:
            from scrapy.core.downloader.handlers.http11 import TunnelError

            return TunnelError(str(error))
        if error.fault in (Fault.TLS, Fault.UNTRUSTED) and not self._has_reactor:
            return exceptions.DownloadConnectionRefusedError(str(error))
        return _EXCEPTIONS.get(error.fault, exceptions.DownloadFailedError)(str(error))
