"""Keeps a crawl of the public web out of the network that it runs in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

from scrapy_archival.fetch.faults import Fault, FetchError
from scrapy_archival.recent import Recent

_RANGES = {
    # A connection to the unspecified address reaches this machine.
    "loopback": "127.0.0.0/8 0.0.0.0/32 ::1/128 ::/128",
    "private": "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7 fec0::/10 64:ff9b:1::/48",
    "link-local": "169.254.0.0/16 fe80::/10",
    "reserved": "0.0.0.0/8 192.0.0.0/24 198.18.0.0/15 224.0.0.0/4 240.0.0.0/4 100::/64 ff00::/8",
}
_KINDS = [(ip_network(network), kind) for kind, networks in _RANGES.items() for network in networks.split()]
# Mapped, translated, NAT64 and compatible addresses end in an IPv4 address.
_CARRIERS = [IPv6Network(network) for network in ("::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96", "::/96")]
_HOSTS_REMEMBERED = 50_000


@lru_cache(maxsize=4096)
def kind_of(host: str) -> str:
    """``loopback``, ``private``, ``link-local`` or ``reserved``; empty for a public address, and for most names."""
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        return "loopback"
    try:
        address = ip_address(host)
    except ValueError:
        return ""
    for network, kind in _KINDS:
        if address in network:
            return kind
    inner = _carried_in(address) if isinstance(address, IPv6Address) else None
    return kind_of(str(inner)) if inner is not None else ""


def _carried_in(address: IPv6Address) -> IPv4Address | None:
    if any(address in network for network in _CARRIERS):
        return IPv4Address(address.packed[-4:])
    return address.teredo[1] if address.teredo else address.sixtofour


class AddressGuard:
    """Refuses addresses that are not public, but for the kinds and the hosts that the operator's seeds name."""

    def __init__(self, is_seed_host: Callable[[str], bool]) -> None:
        self._is_seed_host = is_seed_host
        self._public_hosts: Recent[str, bool] = Recent(_HOSTS_REMEMBERED)
        self.open_kinds: set[str] = set()

    def open_kind_of(self, host: str) -> str:
        """Open the kind of a seed's host, if it is written as an address or as ``localhost``. Returns that kind."""
        kind = "" if host.rstrip(".").endswith(".localhost") else kind_of(host)
        if kind:
            self.open_kinds.add(kind)
        return kind

    def allowed(self, host: str, addresses: Sequence[str]) -> list[str]:
        """Those of *host*'s addresses that may be connected to. Raises if it has some, and none may."""
        allowed = [address for address in addresses if self._allows(host, address)]
        if addresses and not allowed:
            raise self._refusal(host, addresses[0])
        if addresses and not any(map(kind_of, addresses)):
            self._public_hosts[host] = True
        return allowed

    def check(self, host: str, addresses: Sequence[str]) -> None:
        """Raise unless every one of *addresses* may be connected to."""
        for address in addresses:
            if not self._allows(host, address):
                raise self._refusal(host, address)

    def _allows(self, host: str, address: str) -> bool:
        kind = kind_of(address)
        if not kind or kind in self.open_kinds:
            return True
        # A seed that was public a moment ago is rebinding its name, not living on the operator's network.
        return not self._public_hosts.get(host) and self._is_seed_host(host)

    @staticmethod
    def _refusal(host: str, address: str) -> FetchError:
        subject = f"{host} is" if host == address else f"{host} resolves to {address},"
        return FetchError(Fault.BLOCKED, f"{subject} a {kind_of(address)} address; to crawl it, give it as a seed")
