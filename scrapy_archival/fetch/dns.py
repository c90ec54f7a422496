"""``dns:`` URLs, recorded as Heritrix records them."""

from __future__ import annotations

import re
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from scrapy_archival import urls
from scrapy_archival.fetch.download import Download
from scrapy_archival.fetch.faults import Fault
from scrapy_archival.fetch.guard import kind_of
from scrapy_archival.fetch.resolver import Resolver, on_daemon_thread
from scrapy_archival.formats.http import BodyReader
from scrapy_archival.formats.stamps import digits14
from scrapy_archival.model import Status

_PATIENCE = 1.0
_MAX_MISSES = 5


def system_name_server() -> tuple[str, int] | None:
    with suppress(OSError):
        configuration = Path("/etc/resolv.conf").read_text(encoding="latin-1")
        if match := re.search(r"^nameserver[ \t]+([0-9a-fA-F.:]+)", configuration, re.MULTILINE):
            return match[1], 53
    return None


def ask_ttl(host: str, name_server: tuple[str, int], *, ipv6: bool) -> int | None:
    """The time to live of *host*'s address records, or ``None`` if the server does not say. Blocks."""
    from twisted.names import dns

    query = dns.Message(id=secrets.randbits(16), recDes=1)
    reply = dns.Message()
    try:
        query.addQuery(host.rstrip(".").encode(), dns.AAAA if ipv6 else dns.A)
        with socket.socket(socket.AF_INET6 if ":" in name_server[0] else socket.AF_INET, socket.SOCK_DGRAM) as udp:
            udp.settimeout(_PATIENCE)
            udp.connect(name_server)
            udp.send(query.toStr())
            reply.fromStr(udp.recv(4096))
    except Exception:  # Twisted's decoder has no error type of its own, and the record can do without a TTL.
        return None
    return min((int(record.ttl) for record in reply.answers), default=None) if reply.id == query.id else None


class DnsRecorder:
    """Records the addresses that the crawl will connect to.

    The system's resolver gives no TTL, so the name server, which has just cached the answer, is asked for it.
    """

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._name_server = system_name_server()
        self._misses = 0

    async def fetch(self, download: Download) -> None:
        capture = download.capture
        host = urls.hostname(download.order.url)
        async with download.clock.waiting_for(f"address for {host}", Fault.DNS):
            addresses = await self._resolver.resolve(host, afresh=True)
        ttl = await self._ttl(host, addresses)
        if ttl is not None and self._name_server:
            capture.address = self._name_server[0]
        lines = [digits14(capture.started)]
        for address in addresses:
            lines.append(f"{host.rstrip('.')}.\t{ttl or 0}\tIN\t{'AAAA' if ':' in address else 'A'}\t{address}")
        capture.status, capture.headers = Status.DNS_RESOLVED, {"content-type": ["text/dns"]}
        download.reader = BodyReader()
        download.accept("\n".join([*lines, ""]).encode())

    async def _ttl(self, host: str, addresses: list[str]) -> int | None:
        name_server = self._name_server
        # A name with no public address may come from the hosts file, and is no business of the name server's.
        if not name_server or self._misses >= _MAX_MISSES or all(map(kind_of, addresses)):
            return None
        ipv6 = all(":" in address for address in addresses)
        ttl = await on_daemon_thread(lambda: ask_ttl(host, name_server, ipv6=ipv6))
        self._misses = self._misses + 1 if ttl is None else 0
        return ttl
