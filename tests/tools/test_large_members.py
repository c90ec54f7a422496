"""The quick ways of inflating, against zlib on seeded members that are flushed, stored and damaged in every way."""

import gzip
import itertools
import random
import struct
import threading
import zlib

import pytest

from scrapy_archival.formats import gzip_member, reading_streams, verifying
from scrapy_archival.formats.reading import read_records
from scrapy_archival.formats.reading_streams import ArchiveFile, BrokenMemberError, Member, Stream
from scrapy_archival.model import CHUNK_SIZE, Body
from tests.tools.archives import http, response, save, sha1

FLUSH = b"\0\0\xff\xff"
URL = "http://example.org/"


def content(chance, size):
    """Random bytes, text, or what looks like the marks that the reader searches for."""
    marks = [FLUSH, b"\x1f\x8b\x08\0", b"text ", chance.randbytes(9)]
    unit = chance.choice([chance.randbytes(size), b"line of text\n", b"".join(chance.choices(marks, k=50))])
    return (unit * (size // (len(unit) or 1) + 1))[:size]


def flushed_member(chance):
    """Sections that stand alone, as ours do, among others that refer back or are too large for one step."""
    packer = zlib.compressobj(chance.choice([0, 1, 6]), wbits=31)
    sizes = [0, 1, 300, 300, 5000, 5000, 70_000] * 8 + [CHUNK_SIZE, CHUNK_SIZE + 1]
    pieces = []
    for size in chance.choices(sizes, k=chance.randint(1, 6)):
        flush = chance.choice([zlib.Z_FULL_FLUSH] * 4 + [zlib.Z_SYNC_FLUSH, zlib.Z_NO_FLUSH])
        pieces += packer.compress(content(chance, size)), packer.flush(flush)
    return b"".join(pieces) + packer.flush()


def damaged(chance, data):
    at = chance.choice([chance.randrange(len(data)), len(data) - chance.randint(1, 16)])
    flipped = bytes([data[at] ^ 1 << chance.randrange(8)])
    return data[:at] + chance.choice([b"", flipped + data[at + 1 :], FLUSH + data[at:], data[at + 3 :]])


def by_zlib(data):
    """The first member's content and end; None if it is not sound."""
    inflater = zlib.decompressobj(31)
    try:
        inflated = inflater.decompress(data)
    except zlib.error:
        return None
    return (inflated, len(data) - len(inflater.unused_data)) if inflater.eof else None


def by_us(path, data):
    path.write_bytes(data)
    file = ArchiveFile.at(path)
    with file.open() as opened:
        whole = Stream(file, opened.fileno(), 0)
        if at_once := whole.take_member():
            assert (at_once, whole.offset) == by_zlib(data)
        member = Member(file, opened.fileno(), 0)
        try:
            return b"".join(iter(lambda: member.take(CHUNK_SIZE), b"")), member.position
        except BrokenMemberError:
            return None


@pytest.mark.parametrize("seed", range(2))
def test_a_member_is_inflated_or_refused_as_by_zlib(tmp_path, seed):
    chance = random.Random(seed)
    for number in range(150):
        sound, following = flushed_member(chance), chance.choice([b"", flushed_member(chance)])
        for data in sound + following, damaged(chance, sound) + following:
            is_same = by_us(tmp_path / "a.gz", data) == by_zlib(data)
            assert is_same, number


def test_a_false_flush_at_any_distance_from_the_end_of_a_last_stored_block(tmp_path):
    for distance in range(40):
        data = b"before" + FLUSH + b"x" * distance
        block = struct.pack("<BHH", 1, len(data), len(data) ^ 0xFFFF) + data
        member = gzip.compress(b"")[:10] + block + struct.pack("<II", zlib.crc32(data), len(data))
        assert by_us(tmp_path / "a.gz", member) == (data, len(member))


@pytest.mark.parametrize("kinds", ["tttt", "ttrtt", "rtttt"])
def test_our_large_records_are_read_by_sections_up_to_what_is_stored(tmp_path, monkeypatch, kinds):
    noise = random.Random(1).randbytes(CHUNK_SIZE)
    data = b"".join(noise if kind == "r" else b"%016d" % ord(kind) * (CHUNK_SIZE // 16) for kind in kinds) + b"end"
    with (tmp_path / "body").open("w+b", buffering=0) as file:
        file.write(data)
        member = b"".join(gzip_member.member_pieces(b"head", Body(file=file), b"\r\n\r\n"))
    streamed, stream = [], reading_streams._streamed
    monkeypatch.setattr(reading_streams, "_streamed", lambda *given: (streamed.append(x) or x for x in stream(*given)))

    is_same = by_us(tmp_path / "a.gz", member) == (b"head" + data + b"\r\n\r\n", len(member))

    assert is_same
    assert sum(map(len, streamed)) <= len(kinds.lstrip("t")) * CHUNK_SIZE + len(b"end\r\n\r\n")


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_reading_ahead_changes_no_finding(tmp_path, monkeypatch, name):
    def findings(threaded_size):
        monkeypatch.setattr(verifying, "_THREADED_SIZE", threaded_size)
        damage = []
        records = read_records(tmp_path / name, verifying.examine, damage.append)
        return [(record.url, record.place, found.problems) for record, found in records], damage

    chance = random.Random(3)
    bodies = [content(chance, size) for size in (10, CHUNK_SIZE + 50_000, 40_000)]
    records = [response(f"{URL}{len(body)}", body, Block_Digest=sha1(http(body))) for body in bodies]
    offsets = save(tmp_path / name, [*records, response(URL, Payload_Digest=sha1(b"other"))])
    sound, threads = (tmp_path / name).read_bytes(), threading.active_count()
    assert [problems for *_, problems in findings(0)[0]] == [
        [],
        [],
        [],
        ["its payload does not match WARC-Payload-Digest"],
    ]

    for start, end in list(itertools.pairwise(offsets)) * 8:
        (tmp_path / name).write_bytes(sound[:start] + damaged(chance, sound[start:end]) + sound[end:])
        assert findings(0) == findings(2**40)
    assert threading.active_count() == threads
