"""A web on port 80 of every loopback address. Page /N links to four more, sets a cookie, and comes after a delay.

usage: python slow_web.py PAGES_PER_HOST SECONDS
"""

from __future__ import annotations

import asyncio
import sys
from typing import cast

import uvloop

PAGES, LATENCY = int(sys.argv[1]), float(sys.argv[2])
FILLER = " ".join(f"word{number * 7919 % 1009}" for number in range(1700))


class Site(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        name, host = data.split(b" ", 2)[1][1:], self.transport.get_extra_info("sockname")[0]
        status, body = "404 Not Found", ""
        if name.isdigit():
            targets = range(4 * int(name) + 1, min(4 * int(name) + 5, PAGES))
            links = "".join(f'<a href="/{target}">more</a>' for target in targets)
            status, body = "200 OK", f"<html><title>{host} {int(name)}</title>{links}<p>{FILLER}"
        head = f"HTTP/1.1 {status}\r\nContent-Type: text/html\r\nSet-Cookie: id={host}\r\nContent-Length: {len(body)}"
        asyncio.get_running_loop().call_later(LATENCY, self.send, f"{head}\r\n\r\n{body}".encode())

    def send(self, reply: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(reply)


async def main() -> None:
    server = await asyncio.get_running_loop().create_server(Site, "0.0.0.0", 80, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main())
