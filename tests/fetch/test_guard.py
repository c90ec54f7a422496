"""No test here can connect to an address other than its own server's: the loop's connect call is replaced."""

import asyncio

import pytest

from scrapy_archival.fetch.guard import AddressGuard, kind_of
from scrapy_archival.fetch.proxies import parse_proxy
from scrapy_archival.model import Status
from tests.fetch.servers import HttpProxy

PUBLIC = "192.0.2.1"


@pytest.fixture
def guard(fetch):
    fetch.client.options.guard = AddressGuard({"seed.test"}.__contains__)
    return fetch.client.options.guard


@pytest.fixture(autouse=True)
def dialled(monkeypatch):
    """The addresses asked for. Whichever it is, the connection goes to that port of 127.0.0.1."""
    addresses = []

    class Loop:
        def create_connection(self, factory, address, port, **_):
            addresses.append(address)
            return asyncio.get_running_loop().create_connection(factory, "127.0.0.1", port)

    class Asyncio:
        timeout, get_running_loop = staticmethod(asyncio.timeout), Loop

    monkeypatch.setattr("scrapy_archival.fetch.dialer.asyncio", Asyncio)
    return addresses


@pytest.mark.parametrize(
    ("kind", "hosts"),
    [
        ("loopback", "127.9.9.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1 ::127.0.0.1 localhost localhost. a.localhost"),
        ("private", "10.0.0.1 172.31.0.1 192.168.0.1 100.64.0.1 fd00::1 64:ff9b::a00:1 2002:c0a8:1:: ::ffff:0:a00:1"),
        ("private", "2001:0:c000:201::f5ff:fffe"),
        ("link-local", "169.254.0.1 fe80::1 fe80::1%eth0 ::ffff:a9fe:1"),
        ("reserved", "0.1.2.3 224.0.0.1 255.255.255.255 ff02::1 192.0.0.8"),
        ("", "192.0.2.1 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::c000:201 2002:c000:201:: example.org"),
    ],
)
def test_kinds(kind, hosts):
    assert {host: kind_of(host) for host in hosts.split()} == dict.fromkeys(hosts.split(), kind)


@pytest.mark.parametrize(
    ("host", "kind"), [("localhost", "loopback"), ("10.0.0.1", "private"), (PUBLIC, ""), ("a.localhost", "")]
)
def test_only_an_address_or_localhost_opens_a_kind(host, kind):
    guard = AddressGuard(lambda _: False)

    assert (guard.open_kind_of(host), guard.open_kinds) == (kind, {kind} - {""})


@pytest.mark.parametrize("scheme", ["http", "https", "ftp", "whois"])
@pytest.mark.parametrize("host", ["inner.test", "10.0.0.1", "0x7f.1", "[::ffff:10.0.0.1]"])
def test_a_refusal_comes_before_any_connection(fetch, guard, names, dialled, serve, scheme, host):
    names["inner.test"] = ["192.168.0.1", "fe80::1"]

    capture = fetch(f"{scheme}://{host}:{serve({}).port}/")

    assert (capture.status, capture.annotations, dialled) == (Status.BLOCKED, ["privateAddress"], [])


def test_the_address_connected_to_is_checked_too(fetch, guard, names, dialled, serve):
    names["site.test"] = ["10.0.0.1", PUBLIC]
    web = serve({"/": "hi"})

    capture = fetch(f"http://site.test:{web.port}/")

    assert (capture.status, dialled, web.hits) == (Status.BLOCKED, [PUBLIC], [])


def test_a_named_seed_opens_that_host_alone(fetch, guard, names, serve):
    names["seed.test"] = names["other.test"] = ["127.0.0.1"]
    port = serve({"/": "hi"}).port

    statuses = [fetch(f"http://{host}:{port}/").status for host in ("seed.test", "other.test", "127.0.0.1")]

    assert statuses == [200, Status.BLOCKED, Status.BLOCKED]


def test_a_seed_address_opens_its_kind_alone(fetch, guard, serve):
    guard.open_kind_of("127.0.0.9")
    port = serve({"/": "hi"}).port

    assert [fetch(f"http://{host}:{port}/").status for host in ("127.0.0.1", "10.0.0.1")] == [200, Status.BLOCKED]


def test_a_public_seed_cannot_rebind_its_name(fetch, guard, names, serve):
    guard.allowed("seed.test", [PUBLIC])
    names["seed.test"] = ["127.0.0.1"]

    assert fetch(f"http://seed.test:{serve({}).port}/").status == Status.BLOCKED


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("unknown.test", 200),
        ("public.test", 200),
        ("mixed.test", Status.BLOCKED),
        ("10.0.0.1", Status.BLOCKED),
        ("a.localhost", Status.BLOCKED),
    ],
)
def test_the_proxy_is_exempt_but_what_is_asked_of_it_is_not(fetch, guard, names, serve, servers, host, status):
    names.update({"public.test": [PUBLIC], "mixed.test": [PUBLIC, "10.0.0.1"]})
    proxy = parse_proxy(f"127.0.0.1:{servers.start(HttpProxy())}")

    assert fetch(f"http://{host}:{serve(lambda _: 'hi').port}/", proxy=proxy).status == status
