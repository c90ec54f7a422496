import asyncio
import socket
from contextlib import closing

import pytest
import uvloop

from scrapy_archival.fetch.client import Client
from scrapy_archival.fetch.order import Order
from scrapy_archival.model import Candidate, Capture
from tests.fetch.servers import Servers, write_certificate


class Fetcher:
    """A client on a loop of its own. Call it with a URL and the fields of an Order."""

    def __init__(self, runner):
        self.run = runner.run
        self.loop = runner.get_loop()
        self.client = Client()
        self.captures = []

    def __call__(self, url, **fields):
        return self.run(self.start(url, **fields))

    async def start(self, url, **fields):
        capture = Capture(Candidate(url))
        self.captures.append(capture)
        await self.client.fetch(Order(url, **fields), capture)
        return capture


@pytest.fixture(params=[uvloop.new_event_loop, asyncio.SelectorEventLoop], ids=["uvloop", "stock"])
def fetch(request):
    with asyncio.Runner(loop_factory=request.param) as runner:
        fetcher, errors = Fetcher(runner), []
        fetcher.loop.set_exception_handler(lambda _, context: errors.append(context))
        yield fetcher
        runner.run(fetcher.client.close())
        for capture in fetcher.captures:
            capture.close()
    assert errors == []


@pytest.fixture
def servers():
    with closing(Servers()) as started:
        yield started


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return write_certificate(tmp_path_factory.mktemp("tls") / "site.pem")


@pytest.fixture
def trusted(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))


class Names(dict):
    """Stands in for the system's resolver. A value is a list of addresses, or a function that gives one."""

    def __init__(self):
        self.asked = []

    def getaddrinfo(self, host, port, *_, **__):
        self.asked.append(host)
        if host not in self:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        addresses = self[host]() if callable(self[host]) else self[host]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port or 0)) for address in addresses]


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """No test here reaches a real name server."""
    stub = Names()
    monkeypatch.setattr(socket, "getaddrinfo", stub.getaddrinfo)
    monkeypatch.setattr("scrapy_archival.fetch.dns.system_name_server", lambda: None)
    return stub
