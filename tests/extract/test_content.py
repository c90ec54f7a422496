import gzip
import random
import tracemalloc
import zlib

import brotli
import pytest

from scrapy_archival.content import decoded, decoded_chunks, zstd
from scrapy_archival.model import Body
from tests.extract.captures import capture

TEXT = b"".join(b"<a href=/%d>link</a>\n" % n for n in random.Random(1).sample(range(10**9), 60_000))
ENCODERS = [
    ("gzip", lambda data: gzip.compress(data, 1)),
    ("X-Gzip", lambda data: gzip.compress(data[:99], 1) + gzip.compress(data[99:], 1)),
    ("deflate", lambda data: zlib.compress(data, 1)),
    ("deflate", lambda data: zlib.compress(data, 1, -15)),
    ("br", lambda data: brotli.compress(data, quality=2)),
    ("zstd", lambda data: zstd.compress(data[:99]) + zstd.compress(data[99:])),
    ("br, identity,gzip", lambda data: gzip.compress(brotli.compress(data, quality=2), 1)),
]
every_encoding = pytest.mark.parametrize(("label", "encode"), ENCODERS)


def encoded(label, data):
    return capture(data, headers={"content-encoding": label})


@every_encoding
@pytest.mark.parametrize("text", [b"", b"hi", TEXT, bytes(3 << 20)], ids=len)
def test_content_is_decoded(label, encode, text):
    page = encoded(label, encode(text))
    assert b"".join(decoded_chunks(page)) == text
    assert decoded(page, 1000) == text[:1000]


def test_a_spooled_payload_is_decoded(tmp_path):
    path = tmp_path / "spool"
    path.write_bytes(gzip.compress(TEXT, 0))
    page = encoded("gzip", b"")
    with path.open("rb") as file:
        page.payload = Body(file=file)
        assert b"".join(decoded_chunks(page)) == TEXT


@pytest.mark.parametrize("label", ["gzip", "deflate", "br", "zstd", "utf-8", "gzip, br"])
@pytest.mark.parametrize(
    "text", [b"", b"ok", b"\n<html><p>hi", b'{"a": "caf\xc3\xa9"}', b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"]
)
def test_a_false_label_gives_the_plain_bytes(label, text):
    assert decoded(encoded(label, text), 1000) == text


@every_encoding
def test_a_cut_stream_gives_its_start(label, encode):
    data = encode(TEXT)
    content = b"".join(decoded_chunks(encoded(label, data[: len(data) // 2])))
    assert TEXT.startswith(content)
    assert len(content) > len(TEXT) // 3


@every_encoding
def test_rubbish_after_the_stream_loses_nothing(label, encode):
    assert b"".join(decoded_chunks(encoded(label, encode(TEXT[:5000]) + b"<!-- cached -->"))) == TEXT[:5000]


def test_a_wrong_checksum_loses_nothing():
    assert b"".join(decoded_chunks(encoded("gzip", gzip.compress(TEXT, 1)[:-8] + bytes(8)))) == TEXT


@every_encoding
def test_a_bomb_takes_little_memory(label, encode):
    page = encoded(label, encode(bytes(40 << 20)))
    tracemalloc.start()
    size = sum(map(len, decoded_chunks(page)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size == 40 << 20
    assert peak < 10 << 20


def test_an_outer_layer_is_capped_when_the_inner_one_gives_nothing():
    endless_name = b"\x1f\x8b\x08\x08" + b"a" * (8 << 20) + b"\0" + zlib.compress(b"late", wbits=-15)
    page = encoded("gzip, gzip", gzip.compress(endless_name, 1))
    assert decoded(page, 1000) == b""
    assert b"".join(decoded_chunks(page)) == b"late"


@every_encoding
def test_damage_never_raises(label, encode):
    rng = random.Random(label)
    for _ in range(30):
        data = bytearray(encode(TEXT[:3000]))
        data[rng.randrange(len(data))] = rng.randrange(256)
        assert len(decoded(encoded(label, bytes(data)), 4000)) <= 4000
