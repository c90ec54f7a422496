import random

import pytest

from scrapy_archival.model import Status


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pub").mkdir()
    (tmp_path / "pub/é b.html").write_bytes(b"<p>hi\r\n")
    return tmp_path


def test_a_file_comes_with_its_conversation_and_no_password(fetch, servers, folder):
    port = servers.ftp(folder, ("me", "s3cret"))

    capture = fetch(f"ftp://127.0.0.1:{port}/pub/%C3%A9%20b.html", ftp_login=("me", "s3cret"))

    assert (capture.status, capture.payload.data, capture.mime) == (226, b"<p>hi\r\n", "text/html")
    assert (capture.head, capture.address, capture.truncated) == (b"", "127.0.0.1", "")
    lines = capture.request.decode().splitlines()
    commands = ["USER me", "PASS ********", "TYPE I", "EPSV", "RETR /pub/é b.html", "QUIT"]
    assert [line[2:] for line in lines if line.startswith(">")] == commands
    assert lines[-2].startswith("< 226")
    assert capture.annotations == ["masked"]


@pytest.mark.parametrize(("limit", "size", "truncated"), [(0, 2_000_000, ""), (1000, 1000, "length")])
def test_a_large_file(fetch, servers, folder, limit, size, truncated):
    data = random.Random(0).randbytes(2_000_000)
    (folder / "big").write_bytes(data)

    capture = fetch(f"ftp://127.0.0.1:{servers.ftp(folder)}/big", max_size=limit)

    assert (b"".join(capture.body.chunks()), capture.truncated) == (data[:size], truncated)


def test_a_folder_redirects_to_its_listing(fetch, servers, folder):
    url = f"ftp://127.0.0.1:{servers.ftp(folder)}/pub"

    redirect, listing = fetch(url), fetch(url + "/")

    assert (redirect.status, redirect.header("location")) == (301, url + "/")
    assert (listing.status, listing.mime, listing.annotations) == (226, "text/x-ftp-listing", [])
    assert listing.payload.data.endswith(" é b.html\r\n".encode())


@pytest.mark.parametrize(
    ("path", "password", "status"),
    [("/gone", "pass", 550), ("/gone/", "pass", 550), ("/", "wrong", 530), ("/a%0D%0ADELE%20b", "pass", -7)],
)
def test_refusals(fetch, servers, folder, path, password, status):
    capture = fetch(f"ftp://127.0.0.1:{servers.ftp(folder, ('me', 'pass'))}{path}", ftp_login=("me", password))

    assert (capture.status, capture.body.size) == (status, 0)
    assert capture.error
    assert b"DELE" not in capture.request


def scripted_ftp(servers, **replies):
    """An old server, without EPSV, whose PASV names another host. Its one file is `hello`."""

    async def send_file(_, writer):
        writer.write(b"hello")

    high, low = divmod(servers.start(send_file), 256)
    replies = {
        "USER": "331 Go on",
        "PASS": "230 In",
        "TYPE": "200 Yes",
        "PASV": f"227 Passive (127,0,0,2,{high},{low})",
        "RETR": "150 Here\r\n226 Done",
    } | replies

    async def talk(reader, writer):
        writer.write(b"220-Welcome\r\n2200 files\r\n 220 of them new\r\n220 Ready\r\n")
        while line := await reader.readline():
            writer.write(replies.get(line[:4].decode(), "500 What?").encode() + b"\r\n")

    return f"ftp://127.0.0.1:{servers.start(talk)}/file"


@pytest.mark.parametrize(
    ("replies", "status", "body", "truncated"),
    [
        ({}, 226, b"hello", ""),
        ({"RETR": "150 Here\r\n426 Aborted"}, 150, b"hello", "disconnect"),
        ({"PASS": "500 'PASS s3cret' not understood"}, 500, b"", ""),
        ({"PASV": "227 Guess"}, Status.CONNECTION_LOST, b"", ""),
        ({"TYPE": "200-" + "\n" * 1_000_000}, Status.CONNECTION_LOST, b"", ""),
    ],
    ids=["the address in PASV is ignored", "aborted", "password quoted", "no port", "endless reply"],
)
def test_odd_servers(fetch, servers, replies, status, body, truncated):
    capture = fetch(scripted_ftp(servers, **replies), ftp_login=("me", "s3cret"))

    assert (capture.status, capture.body.data, capture.truncated) == (status, body, truncated)
    assert "s3cret" not in capture.request.decode() + capture.error


def whois_server(servers, reply):
    async def talk(reader, writer):
        writer.write(await reader.readline() + reply().encode())

    return f"127.0.0.1:{servers.start(talk)}"


def test_a_named_whois_server_is_asked_alone(fetch, servers):
    server = whois_server(servers, lambda: "refer: elsewhere.test\n")

    capture = fetch(f"whois://{server}/domain%20example.org")

    assert (capture.status, capture.mime, capture.truncated) == (2001, "text/plain", "")
    assert capture.payload.data == b"domain example.org\r\nrefer: elsewhere.test\n"


def test_referrals_are_followed_until_they_loop(fetch, servers, monkeypatch):
    registrar = whois_server(servers, lambda: f"   Registrar WHOIS Server: {registrar}\r\n")
    root = whois_server(servers, lambda: f"refer:  {registrar}\n")
    monkeypatch.setattr("scrapy_archival.fetch.whois.ROOT_SERVER", root)

    capture = fetch("whois:example.org")

    assert (capture.status, capture.annotations) == (2001, [f"whoisServer:{root}", f"whoisServer:{registrar}"])
    assert capture.payload.data.count(b"example.org\r\n") == 2
