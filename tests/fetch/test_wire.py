import asyncio
import errno
import io
import itertools
import socket
import struct
import time

import pytest

from scrapy_archival.fetch.client import Client, FetchOptions, fetch_once
from scrapy_archival.fetch.connection import Connection
from scrapy_archival.formats.http import MAX_HEAD
from scrapy_archival.model import Status
from tests.fetch.servers import refusing_port, server_tls
from tests.support.web import Reply, page

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
FIVE = OK + b"Content-Length: 5\r\n\r\n"


def whole(body):
    return b"".join(body.chunks())


def received(capture):
    return capture.interim + capture.head + whole(capture.body)


@pytest.mark.parametrize(
    ("wire", "status", "payload", "reused"),
    [
        (FIVE + b"hello", 200, b"hello", True),
        (b"HTTP/1.1 200\nx-a:1\nwords\nX-B:  \xe9 \n\tb\nContent-Length: 2\nContent-Length: 2\n\nhi", 200, b"hi", True),
        (CHUNKED + b"2;a\r\nhe\r\n3\r\nllo\r\n0\r\nSum: 1\r\n\r\n", 200, b"hello", True),
        (OK + b"Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n", 200, b"hello", False),
        (b"HTTP/1.1 103 Hints\r\nLink: <a>\r\n\r\nHTTP/1.1 100 Go\r\n\r\n" + FIVE + b"hello", 200, b"hello", True),
        (b"\r\n" + FIVE + b"hello", 200, b"hello", True),
        (b"HTTP/1.1 304 Same\r\nContent-Length: 90\r\n\r\n", 304, b"", True),
        (b"HTTP/1.1 204 None\r\n\r\n", 204, b"", True),
        (b"HTTP/1.1 101 Other\r\n\r\n", 101, b"", False),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", 200, b"", False),
        (b"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 0\r\n\r\n", 200, b"", True),
        (OK + b"Connection: TE, close\r\nContent-Length: 0\r\n\r\n", 200, b"", False),
    ],
)
def test_a_framed_response_ends_without_waiting_for_a_close(fetch, serve, wire, status, payload, reused):
    web = serve({"/": Reply([wire[:9], wire[9:-3], wire[-3:]]), "/next": "next"})

    capture = fetch(web.url())
    fetch(web.url("/next"))

    assert (received(capture), capture.status, whole(capture.payload)) == (wire, status, payload)
    assert (capture.request, capture.address) == (web.hits[0].request, "127.0.0.1")
    assert (capture.truncated, capture.annotations) == ("", [])
    assert (web.hits[0].connection == web.hits[1].connection) == reused


@pytest.mark.parametrize(
    ("wire", "status", "payload", "truncated"),
    [
        (OK + b"\r\nhello", 200, b"hello", ""),
        (b"<html>hi", 200, b"<html>hi", ""),
        (OK + b"Content-Length: 2\r\nContent-Length: 3\r\n\r\nhello", 200, b"hello", ""),
        (CHUNKED + b"<p>not chunked", 200, b"<p>not chunked", ""),
        (CHUNKED + b"2\r\nhi\r\n0\r\n", 200, b"hi", ""),
        (CHUNKED + b"2\r\nhi\r\n", 200, b"hi", "disconnect"),
        (CHUNKED + b"2\r\nhello", 200, b"hello", "unspecified"),
        (FIVE + b"he", 200, b"he", "disconnect"),
        (b"HTTP/1.1 302 Found\r\nLocation: /ha", 302, b"", "disconnect"),
        (b"HTTP/1.1 2", Status.CONNECTION_LOST, b"", ""),
        (b"HTTP/1.1 100 Go\r\n\r\n", Status.CONNECTION_LOST, b"", ""),
        (b"", Status.CONNECTION_LOST, b"", ""),
    ],
)
def test_all_that_came_before_a_close_is_kept(fetch, serve, wire, status, payload, truncated):
    web = serve({"/": Reply(wire, close=True)})

    capture = fetch(web.url())

    assert (received(capture), capture.status, whole(capture.payload)) == (wire, status, payload)
    assert (capture.truncated, capture.header("location"), len(web.hits)) == (truncated, "", 1)
    assert bool(capture.error) == bool(truncated or status < 0)


def test_a_reset_does_not_pass_for_the_end_of_a_body(fetch, servers):
    async def reset(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(OK + b"\r\nhel")
        await reader.read(1)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    capture = fetch(f"http://127.0.0.1:{servers.start(reset)}/", method="POST", body=b"x")

    assert (whole(capture.body), capture.truncated) == (b"hel", "disconnect")


def test_bytes_past_the_declared_length_are_noted_and_never_taken_for_the_next_response(fetch, serve):
    web = serve({"/": Reply(FIVE + b"hello" + FIVE + b"forge"), "/next": "next"})

    first, second = fetch(web.url()), fetch(web.url("/next"))

    assert (whole(first.body), first.annotations, whole(second.body)) == (b"hello", ["excessBytes"], b"next")


def test_a_reply_to_head_has_no_body(fetch, serve):
    capture = fetch(serve({"/": Reply(FIVE)}).url(), method="HEAD")

    assert (received(capture), capture.truncated) == (FIVE, "")


@pytest.mark.parametrize(
    "farewell",
    [Reply(b"", close=True), Reply(b"", reset=True), page(status=408), Reply(b"tail of the last body")],
    ids=["close", "reset", "408", "stray"],
)
def test_a_stale_connection_is_replaced_silently(fetch, serve, farewell):
    web = serve({"/": "first", "/next": lambda hit: farewell if hit.connection == 1 else "next"})
    fetch(web.url())

    capture = fetch(web.url("/next"))

    assert (capture.status, whole(capture.body), capture.annotations) == (200, b"next", [])


def test_a_stale_connection_is_replaced_only_once(fetch, serve):
    web = serve({"/": "first", "/next": Reply(b"", close=True)})
    fetch(web.url())

    assert fetch(web.url("/next")).status == Status.CONNECTION_LOST
    assert web.targets() == ["/", "/next", "/next"]


def test_no_text_can_split_a_request(fetch, serve):
    web = serve(lambda _: "hi")
    headers = [("A", "1\r\n\r\nGET /evil HTTP/1.1"), ("B\n", "\xe9"), ("C", "€"), ("content-length", "0")]

    capture = fetch(f"http://me:secret@127.0.0.1:{web.port}/a b\r\nX: é?|#top", headers=headers, body=b"xy")

    assert capture.request == web.hits[0].request
    assert capture.request.split(b"\r\n") == [
        b"GET /a%20b%0D%0AX:%20%C3%A9?| HTTP/1.1",
        b"Host: 127.0.0.1:%d" % web.port,
        b"A: 1    GET /evil HTTP/1.1",
        b"B : \xe9",
        b"C: \xe2\x82\xac",
        b"Content-Length: 2",
        b"",
        b"xy",
    ]


@pytest.mark.parametrize("url", ["file:///etc/hosts", "http://[a b]/", "http:///", "socks5://127.0.0.1/", "words"])
def test_unfetchable_urls(fetch, url):
    capture = fetch(url)

    assert (capture.status, capture.annotations) == (Status.UNFETCHABLE, ["err=BadRequest"])


def test_a_refused_connection(fetch):
    with refusing_port() as port:
        capture = fetch(f"http://127.0.0.1:{port}/")

    assert (capture.status, capture.annotations) == (Status.CONNECT_FAILED, ["err=ConnectionRefused"])
    assert capture.error == f"cannot connect to 127.0.0.1, port {port}: Connection refused"


def test_ipv6(fetch, servers):
    async def answer(reader, writer):
        writer.write(OK + b"\r\n" + await reader.readuntil(b"\r\n\r\n"))

    try:
        port = servers.start(answer, host="::1")
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")

    capture = fetch(f"http://[::1]:{port}")

    assert (capture.address, whole(capture.body)) == ("::1", b"GET / HTTP/1.1\r\nHost: [::1]:%d\r\n\r\n" % port)


def endless(opening, *parts):
    return lambda _: Reply(itertools.chain([opening], itertools.cycle(parts)))


@pytest.mark.parametrize(
    ("reply", "limits", "outcome"),
    [
        (Reply([60]), {"max_silence": 0.1}, (Status.CONNECTION_LOST, "", "err=Timeout")),
        (Reply([FIVE + b"he", 60]), {"max_silence": 0.4}, (200, "time", "err=Timeout")),
        (endless(OK, b"a", 0.01), {"max_silence": 0.3}, (200, "time", "err=Timeout")),
        (endless(OK + b"\r\n", b"a", 0.01), {"max_time": 0.4}, (200, "time", "err=TimeLimit")),
        (endless(OK, b"A: b\r\n" * 9000), {}, (200, "length", "err=HeadTooLong")),
        (endless(b"", b"HTTP/1.1 100 Go\r\n\r\n" * 9000), {}, (Status.CONNECTION_LOST, "", "err=HeadTooLong")),
        (endless(CHUNKED, b"3\r\nabc\r\n" * 100), {"max_size": 1000}, (200, "length", "err=SizeLimit")),
    ],
    ids=["mute", "stall", "dripping head", "endless body", "endless headers", "endless interims", "size limit"],
)
def test_hostile_servers_cost_bounded_time_and_memory(fetch, serve, reply, limits, outcome):
    capture = fetch(serve({"/": reply}).url(), **limits)

    assert (capture.status, capture.truncated, *capture.annotations) == outcome
    assert len(received(capture)) <= MAX_HEAD
    assert capture.payload.size == limits.get("max_size", capture.payload.size)


def test_a_slow_body_that_keeps_coming_is_not_cut(fetch, serve):
    web = serve({"/": Reply([OK + b"\r\n", *[b"a", 0.03] * 40], close=True)})

    capture = fetch(web.url(), max_silence=0.5)

    assert (whole(capture.body), capture.truncated) == (b"a" * 40, "")


def test_a_pause_of_this_process_is_not_blamed_on_the_server(fetch, serve):
    web = serve({"/": Reply([FIVE + b"he", 0.1, b"llo"])})

    def pause_soon(*_):
        fetch.loop.call_soon(time.sleep, 1.6)
        return True

    assert whole(fetch(web.url(), max_silence=0.5, on_head=pause_soon).body) == b"hello"


def test_cancelling_keeps_what_has_come(fetch, serve):
    web = serve({"/": Reply([FIVE + b"he", 60])})

    async def cancel_midway():
        task = asyncio.create_task(fetch.start(web.url(), on_data=lambda _: task.cancel()))
        with pytest.raises(asyncio.CancelledError):
            await task

    fetch.run(cancel_midway())

    [capture] = fetch.captures
    assert (received(capture), capture.truncated) == (FIVE + b"he", "unspecified")


def test_a_large_chunked_body_is_spooled_with_and_without_its_framing(fetch, serve):
    piece = bytes(range(256)) * 256
    body = b"10000\r\n%s\r\n" % piece * 20 + b"0\r\n\r\n"

    capture = fetch(serve({"/": Reply(CHUNKED + body)}).url())

    assert (whole(capture.body), whole(capture.payload)) == (body, piece * 20)
    assert capture.body.data == capture.payload.data == b""


@pytest.mark.parametrize("secure", [False, True])
def test_a_flood_of_tiny_chunks_is_read_with_rests_and_loses_nothing(fetch, serve, certificate, monkeypatch, secure):
    rests, rest = [], Connection.rest
    monkeypatch.setattr(Connection, "rest", lambda *arguments: rests.append(rest(*arguments)))
    reply = Reply([CHUNKED + b"1\r\na\r\n" * 20_000, 0.05, b"0\r\n\r\n"])
    web = serve({"/": reply, "/next": "next"}, tls=server_tls(certificate) if secure else None)

    assert (whole(fetch(web.url()).payload), whole(fetch(web.url("/next")).payload)) == (b"a" * 20_000, b"next")
    assert rests


def test_a_full_disk_is_our_failure_and_not_a_short_response(fetch, serve, monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: Full())

    capture = fetch(serve({"/": page(bytes(600_000))}).url())

    assert (capture.status, capture.annotations, capture.body.size) == (Status.RUNTIME_ERROR, ["err=DiskFull"], 0)


def test_a_missing_spool_directory(fetch, serve, tmp_path):
    fetch.client = Client(FetchOptions(spool_dir=tmp_path / "gone"))

    capture = fetch(serve({"/": page(bytes(600_000))}).url())

    assert (capture.status, capture.annotations) == (Status.RUNTIME_ERROR, ["err=SpoolError"])


def test_the_longest_idle_connection_makes_room(fetch, serve):
    web = serve({"/": "hi"}, hosts=3)
    fetch.client = Client(max_connections=2)

    for host in (1, 2, 1, 3, 1, 2):
        fetch(web.url(host=host))

    assert [hit.connection for hit in web.hits] == [1, 2, 1, 3, 1, 4]


def test_fetch_once(serve, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    web = serve({"/": "hi"})

    capture = fetch_once(web.url("/#top"))

    assert (capture.url, capture.status, whole(capture.payload)) == (web.url(), 200, b"hi")
    assert web.hits[0].header("User-Agent").startswith("scrapy-archival/")
