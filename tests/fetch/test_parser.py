import http.client
import io
import random
from types import SimpleNamespace

import pytest

from scrapy_archival.formats.http import MAX_HEAD, BodyReader, HeadReader, dechunk, declared_length, parse_head

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def read(pieces, limit=0):
    """Everything that the readers make of a response which arrives in *pieces* and then ends."""
    head, body, wire, payload = HeadReader(), None, b"", b""
    for piece in pieces:
        if body is None:
            if (piece := head.feed(piece)) is None:
                continue
            body = head.body_reader(limit=limit)
        if not (body.done or body.full):
            used, content = body.feed(piece)
            wire, payload = wire + used, payload + content
    if body is None:
        head.cut()
    state = body and (body.done, body.broken, body.full, body.may_end)
    return SimpleNamespace(
        interim=head.interim, head=head.head, status=head.status, wire=wire, payload=payload, state=state
    )


def split(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


@pytest.mark.parametrize(
    ("head", "status", "headers"),
    [
        (b"HTTP/1.1 404\r\n\r\n", 404, {}),
        (b"http/1.0  301 Moved\nLocation:/a\n\n", 301, {"location": ["/a"]}),
        (b"HTTP/1.1 OK\r\n\r\n", 200, {}),
        (b"HTTP/1.1 001 Not ours\r\n\r\n", 200, {}),
        (b"HTTP/1.1 2001\r\n\r\n", 200, {}),
        (b"HTTP/1.1 200 OK\r\nx-a:1\r\nwords\r\nX-A :  2 \r\n\r\n", 200, {"x-a": ["1", "2"]}),
        (b"HTTP/1.1 200 OK\r\n A: a\r\n\tb\r\n\r\n", 200, {"a": ["a b"]}),
        (b"HTTP/1.1 200 OK\r\nA: \xa0\x85\xff\x85\r\n\r\n", 200, {"a": ["\xa0\x85\xff\x85"]}),
    ],
)
def test_heads(head, status, headers):
    assert parse_head(head) == (status, headers)


@pytest.mark.parametrize(
    ("values", "length"),
    [(["5"], 5), (["5", "5"], 5), (["5, 5"], 5), (["5", "6"], None), (["-1"], None), (["\xb2"], None), ([""], None)],
)
def test_declared_lengths(values, length):
    assert declared_length({"content-length": values}) == length


@pytest.mark.parametrize("size", [1, 2, 3, 100])
@pytest.mark.parametrize(
    ("body", "payload"),
    [
        (b"2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n", b"hello"),
        (b"5 ;a=b\r\nhello\r\n00\r\nSum: 1\r\n\r\n", b"hello"),
        (b"5\nhello\n0\n\n", b"hello"),
        (b"5\r\nhel", b"hel"),
        (b"<p>stored without its framing\n", b"<p>stored without its framing\n"),
        (b"face it\n", b"face it\n"),
        (b"2\r\nhello\r\n", b"hello\r\n"),
    ],
)
def test_dechunking(body, payload, size):
    assert b"".join(dechunk(split(body, size))) == payload


@pytest.mark.parametrize(("limit", "payload", "full"), [(4, b"hell", True), (2, b"he", True), (5, b"hello", False)])
def test_a_limit_cuts_wire_and_payload_at_the_same_place(limit, payload, full):
    result = read([CHUNKED + b"2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"], limit)

    assert (result.payload, result.state[2]) == (payload, full)
    assert b"".join(dechunk([result.wire])) == payload


@pytest.mark.parametrize(
    ("opening", "filler"),
    [(b"HTTP/1.1 200 OK\r\n", b"A: b\r\n"), (b"HTTP/1.1 200 ", b"x"), (b"", b"HTTP/1.1 100 Continue\r\n\r\n")],
)
def test_heads_are_bounded(opening, filler):
    reader = HeadReader()
    reader.feed(opening + filler * (MAX_HEAD // len(filler) + 9))
    reader.cut()

    assert reader.overflowed
    assert len(reader.interim + reader.head) == MAX_HEAD


def test_trailers_are_bounded():
    reader = BodyReader(chunked=True)
    reader.feed(b"0\r\n" + b"A: b\r\n" * (MAX_HEAD // 5))

    assert reader.full


def test_chunked_bodies_agree_with_the_standard_library():
    rng = random.Random(1)
    for _ in range(200):
        chunks = [rng.randbytes(rng.randint(1, 40)) for _ in range(rng.randint(0, 5))]
        wire = CHUNKED + b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks) + b"0\r\n\r\n"
        theirs = http.client.HTTPResponse(SimpleNamespace(makefile=lambda _, wire=wire: io.BytesIO(wire)))
        theirs.begin()

        ours = read(split(wire + b"next", rng.randint(1, 60)))

        assert (ours.head + ours.wire, ours.payload) == (wire, theirs.read())


def test_any_bytes_are_kept_and_read_alike_however_they_arrive():
    rng = random.Random(2)
    words = [CHUNKED, b"HTTP/1.1 100 Go\r\n\r\n", b"HTTP/1.0 200\n", b"Content-Length: 3\r\n", b"http/", b"\r\n"]
    words += [b"\r\n", b"\r", b"\n", b" ", b"0", b"2", b"a", b";", b"x", b"\xff", b"1\r\nz\r\n", b"0\r\n"]
    for _ in range(5000):
        data = b"".join([rng.choice(words[:4]), *rng.choices(words, k=rng.randint(0, 12))][rng.randint(0, 4) // 4 :])

        whole = read([data])

        assert read(split(data, rng.randint(1, 5))) == whole, data
        kept = whole.interim + whole.head + whole.wire
        assert kept == (data[: len(kept)] if whole.state and whole.state[0] else data), data
