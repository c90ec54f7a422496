"""Opening a connection: resolve, guard, connect, tunnel, handshake."""

from __future__ import annotations

import asyncio
import errno
import os

from scrapy_archival.fetch.clock import Clock
from scrapy_archival.fetch.connection import Connection, Peer
from scrapy_archival.fetch.faults import Fault, FetchError, reason
from scrapy_archival.fetch.guard import AddressGuard, kind_of
from scrapy_archival.fetch.order import Route, Trust
from scrapy_archival.fetch.proxies import open_tunnel
from scrapy_archival.fetch.resolver import Resolver
from scrapy_archival.fetch.tls import OLD_VERSIONS, WEAK_TLS, Terms, Tls

_PATIENCE_PER_ADDRESS = 5.0
_PATIENCE_FOR_PROXIED_NAMES = 10.0


class _HandshakeError(Exception):
    """TLS failed with the server, or with the proxy before it."""

    def __init__(self, server: str, cause: Exception) -> None:
        self.server = server
        self.cause = cause


class Dialer:
    def __init__(self, resolver: Resolver, tls: Tls) -> None:
        self._resolver = resolver
        self._tls = tls

    async def dial(self, route: Route, clock: Clock, guard: AddressGuard | None, address: str = "") -> Connection:
        """A connection that is ready for its first request. An *address* is used instead of looking up the host."""
        if guard and route.proxy:
            await self._check_proxied(route.host, clock, guard)
        terms: dict[str, Terms] = {}
        while True:
            connection = await self._reach(route, clock, None if route.proxy else guard, address)
            try:
                await self._prepare(connection, clock, terms)
            except BaseException as error:
                connection.close()
                if not isinstance(error, _HandshakeError):
                    raise
                terms[error.server] = self._tls.relax(terms[error.server], route.trust or Trust.ANY, error.cause)
            else:
                return connection

    async def _check_proxied(self, host: str, clock: Clock, guard: AddressGuard) -> None:
        patience = min(_PATIENCE_FOR_PROXIED_NAMES, clock.remaining() / 2)
        addresses = [host] if kind_of(host) else await self._resolver.resolve_if_known(host, patience)
        guard.check(host, addresses)  # The proxy may pick any of them.

    async def _reach(self, route: Route, clock: Clock, guard: AddressGuard | None, address: str) -> Connection:
        host, port = (route.proxy.host, route.proxy.port) if route.proxy else (route.host, route.port)
        async with clock.waiting_for(f"address for {host}", Fault.DNS):
            addresses = [address] if address else await self._resolver.resolve(host)
        if guard:
            addresses = guard.allowed(host, addresses)
        async with clock.waiting_for(f"connection to {host}", Fault.CONNECT_TIMEOUT):
            connection = await self._connect_to_any(route, host, addresses, port, clock)
        try:
            if guard:
                guard.check(host, [connection.peer.address])
        except FetchError:
            connection.close()
            raise
        return connection

    async def _connect_to_any(
        self, route: Route, host: str, addresses: list[str], port: int, clock: Clock
    ) -> Connection:
        errors: list[OSError] = []
        for tried, address in enumerate(addresses):
            left = len(addresses) - tried
            try:
                async with asyncio.timeout(min(_PATIENCE_PER_ADDRESS, clock.remaining() / left) if left > 1 else None):
                    transport, connection = await asyncio.get_running_loop().create_connection(
                        lambda: Connection(route), address, port, local_addr=route.bind
                    )
            except OSError as error:
                errors.append(error)
                continue
            if tried:
                self._resolver.prefer(host, address)
            # A socket that was reset at once no longer knows its peer.
            connection.peer = Peer((transport.get_extra_info("peername") or [address])[0])
            return connection
        refusals = [error for error in errors if error.errno == errno.ECONNREFUSED]
        telling = (refusals or errors)[-1]
        cause = os.strerror(telling.errno) if telling.errno and telling.errno > 0 else reason(telling)
        subject = f"the proxy {host}" if route.proxy else host
        raise FetchError(
            Fault.REFUSED if refusals else Fault.CONNECT, f"cannot connect to {subject}, port {port}: {cause}"
        )

    async def _prepare(self, connection: Connection, clock: Clock, terms: dict[str, Terms]) -> None:
        route, proxy = connection.route, connection.route.proxy
        if proxy and proxy.scheme == "https":
            await self._handshake(connection, proxy.host, proxy.port, Trust.STOCK, clock, terms)
            connection.peer = Peer(connection.peer.address)
        if proxy and not route.forwarded:
            async with clock.waiting_for("answer from the proxy", Fault.CONNECT_TIMEOUT):
                await open_tunnel(connection, proxy, route)
        if route.trust:
            await self._handshake(connection, route.host, route.port, route.trust, clock, terms)

    async def _handshake(
        self, connection: Connection, host: str, port: int, trust: Trust, clock: Clock, tried: dict[str, Terms]
    ) -> None:
        server = f"{host} {port}"
        terms = tried.setdefault(server, self._tls.first_terms(server, trust))
        context = self._tls.context(terms)
        async with clock.waiting_for("TLS handshake", Fault.TLS):
            try:
                if not connection.is_quiet:  # Bytes sent in the clear must never pass for the server's response.
                    raise ConnectionResetError("the server hung up or spoke first")
                transport = await asyncio.get_running_loop().start_tls(
                    connection.transport,
                    connection,
                    context,
                    server_hostname=host.rstrip("."),
                    ssl_handshake_timeout=max(clock.remaining(), 0) + 1,
                )
                session = transport and transport.get_extra_info("ssl_object")
                if not transport or not session:
                    raise ConnectionResetError("the server closed the connection")
            except (OSError, ValueError) as error:  # ValueError: a name that TLS cannot carry
                raise _HandshakeError(server, error) from None
            except TypeError as error:  # Early Python 3.11 trips while it reports a failure of TLS inside TLS.
                if not isinstance(error.__context__, OSError):
                    raise
                raise _HandshakeError(server, error.__context__) from None
        connection.transport = transport
        self._tls.remember(server, terms)
        version, notes = session.version() or "", terms.notes
        if version in OLD_VERSIONS and WEAK_TLS not in notes:
            notes = (WEAK_TLS, *notes)
        certificate = session.getpeercert(binary_form=True)
        connection.peer = Peer(connection.peer.address, version, session.cipher()[0], certificate, notes)
