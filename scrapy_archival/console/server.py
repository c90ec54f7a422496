"""The HTTPS server, and the checks that every request passes before a handler sees it."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any
from urllib.parse import parse_qs, unquote

from twisted.internet.defer import Deferred
from twisted.internet.error import CannotListenError
from twisted.internet.threads import deferToThread
from twisted.web import server, static
from twisted.web.resource import Resource

from scrapy_archival.console.certificate import tls_options
from scrapy_archival.console.login import Login
from scrapy_archival.console.web import SANDBOX, Call, Reply
from scrapy_archival.errors import ArchiveError

logger = logging.getLogger(__name__)

MAX_UPLOAD = 64 << 20
_MOST_FIELDS = 200
_THREADS = 32  # Some wait for a crawl to start or stop.
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d+)?", re.ASCII)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": SANDBOX,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "scrapy-archival",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
_TOO_LARGE = f"An upload may be {MAX_UPLOAD >> 20} MiB at most. Put a larger file into the job's folder directly.\n"


class _LimitedRequest(server.Request):
    """Is refused as soon as its body is known to be too large."""

    _room = MAX_UPLOAD

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)  # type: ignore[no-untyped-call]
        if length and length > MAX_UPLOAD:
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        if len(data) <= self._room:
            self._room -= len(data)
            super().handleContentChunk(data)  # type: ignore[no-untyped-call]
        elif self._room >= 0:
            self._refuse()

    def process(self) -> None:
        if self._room >= 0:
            super().process()  # type: ignore[no-untyped-call]

    def _refuse(self) -> None:
        self._room = -1
        head = f"HTTP/1.1 413 Content Too Large\r\nConnection: close\r\nContent-Length: {len(_TOO_LARGE)}\r\n\r\n"
        self.channel.write(f"{head}{_TOO_LARGE}".encode())
        self.channel.loseConnection()


class _File(static.File):
    """Ends at the length that was announced, though a log of a running crawl grows while it is sent."""

    def makeProducer(self, request: server.Request, fileForReading: IO[bytes]) -> Any:
        producer = super().makeProducer(request, fileForReading)  # type: ignore[no-untyped-call]
        if isinstance(producer, static.NoRangeStaticProducer):
            return static.SingleRangeStaticProducer(request, fileForReading, 0, self.getsize())
        return producer


class _Gate(Resource):
    isLeaf = True

    def __init__(self, login: Login, handle: Callable[[Call], Reply]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._login = login
        self._handle = handle

    def render(self, request: server.Request) -> int:
        Deferred.fromCoroutine(self._serve(request))
        return server.NOT_DONE_YET

    async def _serve(self, request: server.Request) -> None:
        ended = request.notifyFinish().addErrback(lambda _: None)
        try:
            reply = await self._reply(request, ended)
        except Exception:
            logger.exception("Could not answer %r %r", request.method, request.path)
            reply = Reply("The console failed. Its output says why.\n", 500)
        if not ended.called:
            _send(request, reply)

    async def _reply(self, request: server.Request, ended: Deferred[None]) -> Reply:
        host, method = _header(request, "host"), request.method.decode("latin-1")
        if not _HOST.fullmatch(host):
            return Reply("The request names no host.\n", 400)
        origin = f"https://{host}"
        is_foreign = _header(request, "origin") not in ("", origin)
        if method not in ("GET", "HEAD") and (is_foreign or _header(request, "sec-fetch-site").endswith("-site")):
            return Reply("A page of another origin cannot change anything here.\n", 403)
        challenge = await self._login.challenge(request)
        if challenge or ended.called:
            headers = {"WWW-Authenticate": challenge or ""}
            return Reply("Log in with the console's user name and password.\n", 401, headers=headers)
        return await deferToThread(self._call, request, method, origin)

    def _call(self, request: server.Request, method: str, origin: str) -> Reply:
        path, _, query = request.uri.decode(errors="replace").partition("?")
        body = request.content
        assert body
        try:
            form = body.read().decode(errors="replace") if method == "POST" else query
            fields = parse_qs(form, keep_blank_values=True, max_num_fields=_MOST_FIELDS)
        except ValueError:
            return Reply(f"The request has over {_MOST_FIELDS} fields.\n", 400)
        parts = [unquote(part, errors="surrogateescape") for part in path.split("/") if part]
        return self._handle(Call(method, origin, parts, fields, _header(request, "accept"), body))


def _header(request: server.Request, name: str) -> str:
    value: bytes = request.getHeader(name.encode()) or b""
    return value.decode("latin-1")


def _send(request: server.Request, reply: Reply) -> None:
    request.setResponseCode(reply.status)
    for name, value in {**_HEADERS, "Content-Type": reply.content_type, **reply.headers}.items():
        request.setHeader(name, value)
    if isinstance(reply.body, Path):
        file = _File(str(reply.body))
        file.type, file.encoding = reply.content_type, None
        body = file.render_GET(request)  # type: ignore[no-untyped-call]
        if body is server.NOT_DONE_YET:
            return
    else:
        body = reply.body.encode(errors="replace")
        request.setHeader("Content-Length", str(len(body)))
    request.write(body)
    request.finish()


def listen(
    reactor: Any, address: tuple[str, int], certificate: Path, login: Login, handle: Callable[[Call], Reply]
) -> int:
    """Returns the port."""
    site = server.Site(_Gate(login, handle), _LimitedRequest, timeout=120, parsePOSTFormSubmission=False)
    reactor.suggestThreadPoolSize(_THREADS)
    host, port = address
    try:
        return int(reactor.listenSSL(port, site, tls_options(certificate), interface=host).getHost().port)
    except CannotListenError as error:
        reason = error.socketError.strerror
        raise ArchiveError(f"Cannot listen on {host}, port {port}: {reason}. Choose another with -b or -p.") from None
