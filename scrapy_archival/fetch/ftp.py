"""FTP files and listings, in passive mode, with the control conversation kept."""

from __future__ import annotations

import mimetypes
import re
from contextlib import closing
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from scrapy_archival.fetch.connection import Connection
from scrapy_archival.fetch.download import Dial, Download
from scrapy_archival.fetch.faults import Fault, FetchError
from scrapy_archival.fetch.order import ANONYMOUS, Route, split_url
from scrapy_archival.fetch.request_head import command_line
from scrapy_archival.formats.http import MAX_HEAD, BodyReader

LISTING = "text/x-ftp-listing"
_REPLY = re.compile(rb"([1-5][0-9][0-9])(-?)")
_EXTENDED_PORT = re.compile(rb"\((.)\1\1([0-9]{1,5})\1\)")
_PASSIVE_PORT = re.compile(rb"(?:[0-9]{1,3}, ?){4}([0-9]{1,3}), ?([0-9]{1,3})")
_DIRECTORY = 301
_MASK = b"********"


class _Reply(NamedTuple):
    code: int
    line: bytes

    def __str__(self) -> str:
        return ascii(self.line[:200].decode("latin-1"))[1:-1]


class _RefusedError(Exception):
    def __init__(self, reply: _Reply) -> None:
        self.reply = reply


class _Control:
    """The control connection, and its transcript in Heritrix's form."""

    def __init__(self, download: Download, connection: Connection) -> None:
        self._download = download
        self.connection = connection
        self.transcript = bytearray()

    def note(self, text: str) -> None:
        self.transcript += f"* {text}\r\n".encode()

    async def command(self, verb: str, argument: bytes = b"", shown: bytes | None = None) -> _Reply:
        line = command_line(verb.encode() + b" " + argument if argument else verb.encode())
        self.connection.write(line)
        self.transcript += b"> " + (shown or line)
        return await self.reply()

    async def send_password(self, password: bytes) -> _Reply:
        self._download.capture.annotations.append("masked")
        start = len(self.transcript)
        reply = await self.command("PASS", password, shown=b"PASS " + _MASK + b"\r\n")
        if reply.code < 400 or not password:
            return reply
        # Some servers quote a command that they reject.
        self.transcript[start:] = self.transcript[start:].replace(password, _MASK)
        return _Reply(reply.code, reply.line.replace(password, _MASK))

    async def require(self, verb: str, argument: bytes = b"") -> _Reply:
        reply = await self.command(verb, argument)
        if reply.code >= 300:
            raise _RefusedError(reply)
        return reply

    async def reply(self) -> _Reply:
        async with self._download.clock.waiting_for("whole reply"):
            line = await self._line()
            opening = _REPLY.match(line)
            if not opening:
                raise FetchError(Fault.PROTOCOL, "the server does not speak FTP")
            while opening[2] and not (line.startswith(opening[1]) and line[3:4] in (b" ", b"")):
                line = await self._line()
        return _Reply(int(opening[1]), line)

    async def _line(self) -> bytes:
        line = await self.connection.read_line()
        self.transcript += b"< " + line
        if len(self.transcript) > MAX_HEAD:
            raise FetchError(Fault.LONG_HEAD, f"the server's replies run past {MAX_HEAD} bytes")
        return line.rstrip(b"\r\n")


async def fetch_ftp(download: Download, dial: Dial) -> None:
    order, capture = download.order, download.capture
    site, target = split_url(order.url)
    path = unquote_to_bytes(re.sub(r";type=[aid]$", "", target))
    command_line(path)  # A path that cannot be sent is refused before anyone is contacted.
    with closing(await dial(download, Route(site.host, site.port, None, order.proxy, order.bind))) as connection:
        download.connected(connection)
        control = _Control(download, connection)
        control.note(f"Opening control connection to {connection.route.authority}")
        try:
            await _log_in(control, *order.ftp_login)
            await _transfer(download, dial, control, path)
        except _RefusedError as refusal:
            capture.status, capture.error = refusal.reply.code, str(refusal.reply)
        finally:
            capture.request = bytes(control.transcript)
        connection.write(b"QUIT\r\n")
        capture.request += b"> QUIT\r\n"
        if capture.status == _DIRECTORY:
            capture.headers = {"location": [f"ftp://{site.authority}{target}/"]}


async def _log_in(control: _Control, user: str, password: str) -> None:
    reply = await control.reply()
    while reply.code < 200:
        reply = await control.reply()
    if reply.code < 300:
        reply = await control.command("USER", user.encode(errors="replace"))
    if reply.code == 331 and (user, password) == ANONYMOUS:
        reply = await control.command("PASS", password.encode())
    elif reply.code == 331:
        reply = await control.send_password(password.encode(errors="replace"))
    if reply.code >= 300:
        raise _RefusedError(reply)
    await control.require("TYPE", b"I")


async def _transfer(download: Download, dial: Dial, control: _Control, path: bytes) -> None:
    order, capture = download.order, download.capture
    is_listing = path.endswith(b"/")
    if is_listing:  # Given as an argument, the path would be read as options and wildcards.
        await control.require("CWD", path)
    # Only the port is taken from the server: an address could point anywhere, and behind NAT it is often wrong.
    route = control.connection.route._replace(port=await _passive_port(control))
    control.note(f"Opening data connection to {route.authority}")
    with closing(await dial(download, route, "" if route.proxy else capture.address)) as connection:
        reply = await (control.command(order.ftp_listing) if is_listing else control.command("RETR", path))
        if reply.code >= 500 and not is_listing and (await control.command("CWD", path)).code < 300:
            capture.status = _DIRECTORY
            return
        if reply.code >= 300:
            raise _RefusedError(reply)
        capture.status, capture.headers = reply.code, {"content-type": [LISTING if is_listing else _mime(path)]}
        download.begin_body(BodyReader(limit=order.max_size))
        while data := await download.read(connection):
            download.accept(data)
    while reply.code < 200:
        reply = await control.reply()
    if reply.code >= 300:
        raise FetchError(Fault.LOST, f"the transfer failed: {reply}")
    capture.status = reply.code


async def _passive_port(control: _Control) -> int:
    reply = await control.command("EPSV")
    if reply.code == 229 and (match := _EXTENDED_PORT.search(reply.line)):
        port = int(match[2])
    else:
        match = _PASSIVE_PORT.search((await control.require("PASV")).line)
        port = int(match[1]) * 256 + int(match[2]) if match else 0
    if not 0 < port < 65536:
        raise FetchError(Fault.PROTOCOL, "the server named no port for the data")
    return port


def _mime(path: bytes) -> str:
    mime, encoding = mimetypes.guess_type(path.decode("latin-1"))
    return mime if mime and not encoding else "application/octet-stream"
