"""Ordinary requests get from our handler what they get from Scrapy's."""

import json
import sys
from pathlib import Path

import pytest

from tests.fetch.servers import HttpProxy, refusing_port, server_tls
from tests.support.programs import run
from tests.support.web import Reply, page, redirect

OK = b"HTTP/1.1 200 OK\r\n"
HALF = OK + b"Content-Length: 9\r\n\r\nhalf"
SEEN = ("Host", "X-Mine", "X-Route", "Proxy-Authorization")


def echo(hit):
    line, body = hit.request.partition(b"\r\n")[0], hit.request.partition(b"\r\n\r\n")[2]
    length = hit.header("Content-Length") if line.startswith(b"POST") else None  # aiohttp gives even a GET one.
    return page(
        repr([line, body, length, *(hit.header(name) for name in SEEN)]), "text/plain", headers={"Connection": "close"}
    )


ROUTES = {
    "/html": page(
        "<p>hi", headers={"Set-Cookie": "a=1", "set-cookie": "b=\xe9", "etag": "1", "Connection": "keep-alive"}
    ),
    "/json": page("{}", "application/json"),
    "/binary": page(b"\0\1\xff", "image/png"),
    "/gzip": page(b"\x1f\x8b", headers={"Content-Encoding": "gzip"}),
    "/moved": redirect("/html"),
    "/empty": Reply(b"HTTP/1.1 204 None\r\n\r\n"),
    "/same": Reply(b"HTTP/1.1 304 Same\r\nContent-Length: 90\r\n\r\n"),
    "/chunked": Reply(OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"),
    "/unframed": Reply(b"HTTP/1.0 200 OK\r\n\r\n<html>", close=True),
    "/hints": Reply(b"HTTP/1.1 103 Hints\r\n\r\n" + page("hi").parts),
    "/head": Reply(OK + b"Content-Length: 90\r\n\r\n"),
    "/half": Reply([HALF, 0.2], close=True),
    "/stall": Reply(HALF),
    "/mute": Reply(b""),
    "/hang-up": Reply(b"", close=True),
    "/not-http": Reply(b"<html>hi\r\n\r\n", close=True),
}
TOLERANT = {"download_fail_on_dataloss": False}


def compare(cases, **settings):
    """For each case, Scrapy's outcome, ours, and our capture's status and truncation."""
    job = json.dumps({"cases": cases, "settings": settings})
    result = run(sys.executable, Path(__file__).with_name("both_handlers.py"), input=job)
    assert result.stdout, result.stderr
    pairs = json.loads(result.stdout)
    captures = {name: tuple(ours.pop("capture")) for name, (_, ours) in pairs.items()}
    return {name: pair[0] for name, pair in pairs.items()}, {name: pair[1] for name, pair in pairs.items()}, captures


@pytest.fixture(params=[True, False], ids=["reactor", "no reactor"])
def reactor(request):
    return request.param


def test_responses_exceptions_and_signals(serve, servers, certificate, tmp_path, reactor):
    def route(hit):
        return ROUTES.get(hit.target) or echo(hit)

    def case(target, site=None, **meta):
        return {"url": (site or web).url(target), "meta": meta}

    web, secure = serve(route), serve(route, tls=server_tls(certificate))
    proxy = f"127.0.0.1:{servers.start(HttpProxy('me:pass'))}"
    cases = {target: case(target) for target in ROUTES.keys() - {"/head", "/stall", "/mute"}} | {
        "head": case("/head") | {"method": "HEAD"},
        "post": case("/echo") | {"method": "POST", "body": "a=1", "headers": {"X-Mine": "1", "Host": "other.test"}},
        "empty post": case("/echo") | {"method": "POST"},
        "fragment": case("/echo?a=b#top"),
        "verbatim": case("/a|b", verbatim_url=True),
        "tls": case("/html", secure),
        "data loss allowed": case("/half", **TOLERANT),
        "timeout": case("/mute", download_timeout=0.2),
        "timeout in the body": case("/stall", download_timeout=1),
        "timeout allowed": case("/stall", download_timeout=1, **TOLERANT),
        "declared too large": case("/html", download_maxsize=4),
        "found too large": case("/chunked", download_maxsize=4),
        "just small enough": case("/chunked", download_maxsize=5),
        "body file": case("/chunked", body_file=str(tmp_path / "body")),
        "stop at headers": case("/stall", stop_at_headers=False),
        "fail at headers": case("/stall", stop_at_headers=True),
        "stop at bytes": case("/stall", stop_at_bytes=False),
        "fail at bytes": case("/stall", stop_at_bytes=True),
        "proxy": case("/echo", proxy=f"http://me:pass@{proxy}", proxy_headers={"X-Route": "a"}),
        "tunnel": case("/echo", secure, proxy=f"http://me:pass@{proxy}", proxy_headers={"X-Route": "a"}),
        "tunnel refused": case("/echo", secure, proxy=f"http://{proxy}"),
        "no tls there": {"url": f"https://127.0.0.1:{servers.start(lambda reader, _: reader.read(1))}/"},
    }
    with refusing_port() as port:
        cases["refused"] = {"url": f"http://127.0.0.1:{port}/"}
        theirs, ours, captures = compare(cases, TWISTED_REACTOR_ENABLED=reactor, CONCURRENT_REQUESTS_PER_DOMAIN=64)

    for name in ("stop at headers", "fail at headers"):  # Twisted's handler does not learn the address by then.
        theirs[name]["address"] = "127.0.0.1"
    assert {name: (theirs[name], ours[name]) for name in cases if ours[name] != theirs[name]} == {}
    assert captures["/html"] == captures["/not-http"] == (200, "")
    assert captures["/half"] == (200, "disconnect")
    assert captures["timeout in the body"] == (200, "time")
    assert captures["declared too large"] == captures["fail at bytes"] == (200, "length")
    assert captures["refused"] == (-2, "")


def test_settings_and_ftp(serve, servers, certificate, tmp_path, reactor):
    async def tell_source(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(page(writer.get_extra_info("peername")[0], headers={"Connection": "close"}).parts)

    (tmp_path / "pub").mkdir()
    (tmp_path / "pub/a.html").write_text("<p>hi")
    ftp = f"ftp://127.0.0.1:{servers.ftp(tmp_path, ('me', 'pass'))}"
    cases = {
        "bound": {"url": f"http://127.0.0.1:{servers.start(tell_source)}/"},
        "untrusted": {"url": serve(ROUTES, tls=server_tls(certificate)).url("/html")},
        "too large": {"url": serve({"/": "a" * 101}).url()},
        "ftp file": {"url": f"{ftp}/pub/a.html"},
        "ftp missing": {"url": f"{ftp}/gone"},
    }

    theirs, ours, _ = compare(
        cases,
        TWISTED_REACTOR_ENABLED=reactor,
        DOWNLOAD_BIND_ADDRESS="127.0.0.7",
        DOWNLOAD_VERIFY_CERTIFICATES=True,
        DOWNLOAD_MAXSIZE=100,
        FTP_USER="me",
        FTP_PASSWORD="pass",
    )

    assert ours["bound"]["body"] == "127.0.0.7"
    assert ours.pop("ftp missing")["status"] == theirs.pop("ftp missing")["status"] == 404
    file, their_file = ours.pop("ftp file"), theirs.pop("ftp file")
    assert all(file[key] == their_file[key] for key in ("class", "status", "headers", "body"))
    assert ours == theirs
