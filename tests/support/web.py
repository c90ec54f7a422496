"""A scriptable web on loopback. Every 127.x.y.z address is a host of its own."""

import asyncio
import contextlib
import inspect
import threading
import time
from dataclasses import dataclass


@dataclass
class Reply:
    """Bytes to send. *parts* is bytes, or an iterable of bytes and of numbers, which are pauses in seconds."""

    parts: object
    close: bool = False
    reset: bool = False


def page(body="", mime="text/html", status=200, headers=None, delay=0.0):
    data = body.encode() if isinstance(body, str) else body
    fields = {"Content-Type": mime, "Content-Length": len(data), **(headers or {})}
    head = f"HTTP/1.1 {status} Test\r\n" + "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    wire = head.encode("latin-1") + b"\r\n" + data
    return Reply([delay, wire] if delay else wire)


def redirect(location, status=302, headers=None):
    return page(status=status, headers={"Location": location, **(headers or {})})


def links(*targets):
    return page("".join(f'<a href="{target}">link</a>' for target in targets))


@dataclass
class Hit:
    host: str
    target: str
    request: bytes
    connection: int
    start: float
    end: float = 0.0

    def header(self, name):
        for line in self.request.partition(b"\r\n\r\n")[0].decode("latin-1").split("\r\n")[1:]:
            key, _, value = line.partition(":")
            if key.lower() == name.lower():
                return value.strip()
        return None


class Web:
    """Serves *routes* on 127.0.0.1 to 127.0.0.<hosts>, all on one port, and keeps each request in `hits`.

    *routes* is a function of a Hit, or a dict by target. A value is a Reply, text for an HTML page, None for a 404,
    or a function of the Hit that gives one of those.
    """

    def __init__(self, routes, hosts=1, tls=None):
        self.routes = routes
        self.hits = []
        self.scheme = "https" if tls else "http"
        self._connections = 0
        self._loop = asyncio.new_event_loop()
        self._servers = self._loop.run_until_complete(self._listen(hosts, tls))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def url(self, target="/", host=1):
        return f"{self.scheme}://127.0.0.{host}:{self.port}{target}"

    def targets(self, host=None):
        return [hit.target for hit in self.hits if host is None or hit.host == f"127.0.0.{host}"]

    def close(self):
        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _listen(self, hosts, tls):
        # A port of 127.0.0.1 stands for that port on the other hosts too, so parallel tests never clash.
        servers = [await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls)]
        self.port = servers[0].sockets[0].getsockname()[1]
        for number in range(2, hosts + 1):
            servers.append(await asyncio.start_server(self._serve, f"127.0.0.{number}", self.port, ssl=tls))
        return servers

    async def _shut_down(self):
        for server in self._servers:
            server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.sleep(0)

    def _reply(self, hit):
        reply = self.routes.get(hit.target) if isinstance(self.routes, dict) else self.routes
        if inspect.isroutine(reply):
            reply = reply(hit)
        if reply is None:
            return page("not here", "text/plain", 404)
        return reply if isinstance(reply, Reply) else page(reply)

    async def _serve(self, reader, writer):
        self._connections += 1
        connection = self._connections
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError), contextlib.closing(writer):
            while True:
                request = await reader.readuntil(b"\r\n\r\n")
                target = request.split(b" ")[1].decode("latin-1")
                hit = Hit(writer.get_extra_info("sockname")[0], target, request, connection, time.monotonic())
                hit.request += await reader.readexactly(int(hit.header("Content-Length") or 0))
                reply = self._reply(hit)
                self.hits.append(hit)
                for part in [reply.parts] if isinstance(reply.parts, bytes) else reply.parts:
                    if isinstance(part, bytes):
                        hit.end = time.monotonic()
                        writer.write(part)
                        await writer.drain()
                    await asyncio.sleep(0 if isinstance(part, bytes) else part)
                if reply.reset:
                    writer.transport.abort()
                if reply.close or reply.reset:
                    return
