"""A capture as the Scrapy response that Scrapy's own handler would have given."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

from scrapy import Request
from scrapy.http import BodyFileResponse, Headers, Response
from scrapy.responsetypes import responsetypes
from twisted.web import http_headers
from twisted.web.iweb import UNKNOWN_LENGTH

from scrapy_archival.fetch.download import Download
from scrapy_archival.formats.http import declared_length
from scrapy_archival.model import Capture

_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-connection", "te", "trailers", "transfer-encoding", "upgrade"}
)
_VERSION = re.compile(rb"HTTP/[0-9]\.[0-9]")
_NAME = re.compile(r"\n([^:\s]++):")
_FTP_MISSING = (550, 301)  # Scrapy does not follow a folder's URL to the one that ends in a slash.

_address = lru_cache(maxsize=1024)(ip_address)


@lru_cache(maxsize=128)
def _twisted_certificate(der: bytes) -> Any:
    from twisted.internet.ssl import Certificate

    return Certificate.load(der)


@lru_cache(maxsize=256)
def _twisted_name(name: str) -> bytes:
    try:
        return next(http_headers.Headers({name: [""]}).getAllRawHeaders())[0]
    except http_headers.InvalidHeaderName:
        return name.encode("latin-1")


class Responses:
    """Scrapy's handler is Twisted's with a reactor and aiohttp's without, and their responses differ in details."""

    def __init__(self, *, like_twisted: bool) -> None:
        self._like_twisted = like_twisted

    def announcement(self, capture: Capture, length: int | None) -> tuple[Headers, object]:
        """The ``headers`` and ``body_length`` of the ``headers_received`` signal."""
        headers = self._headers(capture, length)
        if not self._like_twisted:
            return headers, declared_length(capture.headers)
        return headers, UNKNOWN_LENGTH if length is None else length

    def build(
        self,
        request: Request,
        download: Download,
        *,
        with_body: bool = True,
        body_file: str | os.PathLike[str] | None = None,
    ) -> Response:
        capture, peer, reader = download.capture, download.peer, download.reader
        body = b"".join(capture.payload.chunks()) if with_body and not body_file else b""
        url, status = request.url, capture.status
        details: dict[str, Any] = {"ip_address": _address(peer.address) if peer.address else None}
        if capture.url.startswith("ftp:"):
            local_name = None if body_file else request.meta.get("ftp_local_filename")
            if reader:
                status, body = 200, local_name or body
                headers = Headers({"Local Filename": local_name or b"", "Size": capture.payload.size})
            else:
                status, headers = 404 if status in _FTP_MISSING else 503, Headers()
                body = capture.error.encode()
        else:
            headers = self._headers(capture, reader.length if reader else None)
            version = _VERSION.match(capture.head)
            details["protocol"] = version[0].decode() if version else None
            details["certificate"] = peer.certificate
            if self._like_twisted:
                url = url.partition("#")[0]
                details["certificate"] = peer.certificate and _twisted_certificate(peer.certificate)
                if reader and reader.length is None and not reader.chunked and not download.error:
                    details["flags"] = ["partial"]
        if body_file:
            return BodyFileResponse(url=url, status=status, headers=headers, body_file=body_file, **details)
        kind = responsetypes.from_args(headers=headers, url=url, body=body)
        return kind(url=url, status=status, headers=headers, body=body, **details)

    def _headers(self, capture: Capture, length: int | None) -> Headers:
        fields = capture.headers
        if self._like_twisted and capture.head:
            fields = {name: values for name, values in fields.items() if name not in _HOP_BY_HOP}
            if length is None:
                fields.pop("content-length", None)
            elif "content-length" not in fields or not capture.request.startswith(b"HEAD "):
                fields["content-length"] = [str(length)]
        if self._like_twisted:
            spelt = {_twisted_name(name): values for name, values in fields.items()}
        else:
            as_sent = {name.lower(): name for name in reversed(_NAME.findall(capture.head.decode("latin-1")))}
            spelt = {as_sent.get(name, name).encode("latin-1"): values for name, values in fields.items()}
        return Headers({name: [value.encode("latin-1") for value in values] for name, values in spelt.items()})
