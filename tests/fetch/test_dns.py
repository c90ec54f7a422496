import asyncio
import socket
import threading

from twisted.names import dns

from scrapy_archival.fetch.client import Client
from scrapy_archival.fetch.resolver import Resolver
from scrapy_archival.formats.stamps import digits14
from scrapy_archival.model import Status
from tests.support.web import page


def test_a_lookup_is_recorded_with_the_name_servers_ttl(fetch, names, monkeypatch):
    names["site.test"] = ["192.0.2.1", "2001:db8::1"]
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(30)
        monkeypatch.setattr("scrapy_archival.fetch.dns.system_name_server", server.getsockname)
        fetch.client = Client()

        def answer():
            message, (query, sender) = dns.Message(), server.recvfrom(512)
            message.fromStr(query)
            message.answer = 1
            message.answers = [dns.RRHeader(message.queries[0].name.name, ttl=321, payload=dns.Record_A("192.0.2.1"))]
            server.sendto(message.toStr(), sender)

        threading.Thread(target=answer).start()
        capture = fetch("dns:site.test")

    assert (capture.status, capture.mime, capture.address) == (1, "text/dns", "127.0.0.1")
    assert capture.payload.data.decode().split("\n") == [
        digits14(capture.started),
        "site.test.\t321\tIN\tA\t192.0.2.1",
        "site.test.\t321\tIN\tAAAA\t2001:db8::1",
        "",
    ]


def test_a_lookup_warms_the_cache(fetch, names, serve):
    names["site.test"] = ["127.0.0.1"]

    record = fetch("dns:site.test")
    capture = fetch(f"http://site.test:{serve({'/': 'hi'}).port}/")

    assert record.payload.data.endswith(b"\nsite.test.\t0\tIN\tA\t127.0.0.1\n")
    assert (capture.status, names.asked) == (200, ["site.test"])


def test_a_failure_is_not_cached(fetch, names):
    failed = [fetch("dns:site.test"), fetch("http://site.test/")]
    names["site.test"] = ["127.0.0.1"]

    assert [(capture.status, capture.annotations) for capture in failed] == [(-1, ["err=DnsFailure"])] * 2
    assert failed[0].error == "cannot resolve site.test: Name or service not known"
    assert fetch("dns:site.test").status == Status.DNS_RESOLVED


def test_a_lapse_in_dns_falls_back_on_the_last_answer(fetch, names, monkeypatch):
    monkeypatch.setattr("scrapy_archival.fetch.resolver._LIFETIME", 0)
    names["site.test"] = ["127.0.0.1"]
    resolver = Resolver()
    fetch.run(resolver.resolve("site.test"))
    names.clear()

    assert [fetch.run(resolver.resolve("site.test")) for _ in range(2)] == [["127.0.0.1"]] * 2


def test_each_address_is_tried_and_the_one_that_works_goes_first(fetch, names, serve):
    web = serve({"/": page("hi")})
    names["site.test"] = ["127.0.0.2", "127.0.0.1"]
    resolver = Resolver()
    fetch.client = Client(resolver=resolver)

    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.2", web.port))
        assert fetch(f"http://site.test:{web.port}/").address == "127.0.0.1"

    assert fetch.run(resolver.resolve("site.test")) == ["127.0.0.1", "127.0.0.2"]


def test_dead_names_hold_up_neither_other_hosts_nor_the_end(fetch, names):
    release = threading.Event()
    names.update({f"dead{number}.test": lambda: release.wait(60) and [] for number in range(100)})
    names["live.test"] = ["127.0.0.1"]

    async def crawl():
        dead = [asyncio.create_task(fetch.start(f"dns:dead{number}.test")) for number in range(100)]
        await asyncio.sleep(0)
        live = await fetch.start("dns:live.test")
        assert not any(task.done() for task in dead)
        for task in dead:
            task.cancel()
        await fetch.client.close()
        return live

    assert fetch.run(crawl()).status == Status.DNS_RESOLVED
    assert all(thread.daemon for thread in threading.enumerate() if thread.name == "dns")
    release.set()
