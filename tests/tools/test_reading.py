import gzip
import itertools
import random
import tracemalloc
from dataclasses import fields

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.outputs import CrawlInfo
from scrapy_archival.formats.reading import read_records, skipped, whole_length
from scrapy_archival.formats.reading_captures import capture_at, read_captures
from scrapy_archival.formats.reading_heads import parse_arc
from scrapy_archival.formats.reading_streams import ArchiveFile
from scrapy_archival.formats.stamps import iso_milliseconds
from scrapy_archival.formats.warc import WarcWriter
from scrapy_archival.model import Candidate, Link, Original
from tests.formats.captures import bare_capture, http_capture, write
from tests.tools.archives import DATE, FILEDESC, arc, exchange, filedesc, http, response, save, sha1, stored, warc

SEED = "http://example.org/"
NAMES = ["a.warc", "a.warc.gz", "a.arc", "a.arc.gz"]


def record_for(name, number, body=b"hello", **options):
    url = f"http://example.org/{number}"
    return warc("response", url, http(body), **options) if ".warc" in name else arc(url, http(body), **options)


def read(path):
    """The last part of each URL with its block, and the damage."""
    damage = []
    records = read_records(path, lambda record, block: b"".join(block), damage.append)
    return {record.url.rpartition("/")[2]: block for record, block in records}, damage


@pytest.mark.parametrize("name", NAMES)
def test_records_of_any_size_come_with_their_offsets(tmp_path, name):
    chance = random.Random(1)
    sizes = [0, 1, *range(3900, 4200, 7), 70_000, 300_000, 2_500_000, 5]
    bodies = [chance.choice([chance.randbytes(size), b"a\n" * size, b"\x1f\x8b\x08" * size])[:size] for size in sizes]
    offsets = save(tmp_path / name, [record_for(name, number, body) for number, body in enumerate(bodies)])

    found = list(read_records(tmp_path / name, lambda record, block: b"".join(block)))

    assert [block for _, block in found] == list(map(http, bodies))
    assert [record.place.offset for record, _ in found] == offsets
    assert [record.place.offset for record, _ in read_records(tmp_path / name, skipped)] == offsets


@pytest.mark.parametrize("name", NAMES)
def test_whole_length_at_every_cut(tmp_path, name):
    path = tmp_path / f"{name}.open"
    pieces = stored(path, [record_for(name, number) for number in range(3)])
    ends = [0, *itertools.accumulate(map(len, pieces))]
    for cut in range(ends[-1] + 1):
        path.write_bytes(b"".join(pieces)[:cut])
        assert whole_length(path) == max(end for end in ends if end <= cut), cut


@pytest.mark.parametrize("name", NAMES)
def test_an_archived_archive_is_not_taken_for_whole_records(tmp_path, name):
    path = tmp_path / name
    inner = b"\n" + b"".join(stored(path, [record_for(name, number) for number in range(20)]))
    [first] = stored(path, [record_for(name, "first")])
    outer = record_for(name, "outer", inner)
    path.write_bytes(first + (gzip.compress(outer, 0) if ".gz" in name else outer)[:-300])

    assert whole_length(path) == len(first)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fault", ["zeros", "start", "half"])
def test_reading_goes_on_after_damage(tmp_path, name, fault):
    path = tmp_path / name
    first, second, third = stored(path, [record_for(name, number, b"line\n" * 200) for number in range(3)])
    broken = {"zeros": bytes(100) + b"\n", "start": bytes(60) + second[60:], "half": second[:50] + b"\n"}[fault]
    path.write_bytes(first + broken + third)

    blocks, damage = read(path)

    assert blocks == dict.fromkeys("02", http(b"line\n" * 200))
    assert [(found.file, found.offset) for found in damage] == [(str(path), len(first))]
    with pytest.raises(ArchiveError, match=f"offset {len(first)}"):
        list(read_records(path, skipped))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("error", [-2, 60, 10**9])
def test_a_wrong_length_costs_no_other_record(tmp_path, name, error):
    wrong = record_for(name, 1, length=len(http()) + error)
    offsets = save(tmp_path / name, [record_for(name, 0), wrong, record_for(name, 2), record_for(name, 3)])

    blocks, damage = read(tmp_path / name)

    assert [blocks[number] for number in "023"] == [http()] * 3
    assert blocks["1"].startswith(http()[:-2])
    assert [found.offset for found in damage] == [offsets[1]]


@pytest.mark.parametrize("name", NAMES)
def test_no_change_of_bytes_raises_or_goes_unseen_in_gzip(tmp_path, name):
    chance = random.Random(2)
    path = tmp_path / name
    save(path, [record_for(name, number, chance.randbytes(40).hex().encode()) for number in range(6)])
    sound, (blocks, _) = path.read_bytes(), read(path)
    for _ in range(300):
        at = chance.randrange(len(sound))
        path.write_bytes(sound[:at] + chance.randbytes(chance.randrange(9)) + sound[at + chance.randrange(9) :])
        found, damage = read(path)
        assert len(found) >= len(blocks) - 2
        if ".gz" in name:
            assert found.items() <= blocks.items()
            assert damage or found == blocks


def test_a_file_that_was_gzipped_whole_is_read(tmp_path):
    path = tmp_path / "a.warc.gz"
    save(path, [b"".join(record_for(path.name, number, bytes(600_000)) for number in range(4))])

    assert read(path) == (dict.fromkeys("0123", http(bytes(600_000))), [])


@pytest.mark.parametrize(
    ("line", "url", "address", "mime", "is_flawed"),
    [
        (b"http://a/ 1.2.3.4 19961105123000 text/html 7", "http://a/", "1.2.3.4", "text/html", False),
        (b"http://a/ 1.2.3.4 19961105123000 text/html 200 ab - 0 x.arc 7", "http://a/", "1.2.3.4", "text/html", False),
        (b"http://a/b c 1.2.3.4 19961105123000 text/html 7", "http://a/b%20c", "1.2.3.4", "text/html", True),
        (b"http://a/ 20010101 x 1.2.3.4 19961105123000 a/b 7", "http://a/%2020010101%20x", "1.2.3.4", "a/b", True),
        (b"http://a/\tb 1.2.3.4 19961105123000 text/html 7", "http://a/%09b", "1.2.3.4", "text/html", True),
        (b"http://a/  1.2.3.4  19961105123000  text/html  7\r", "http://a/", "1.2.3.4", "text/html", True),
        (b"http://a/ 1.2.3.4 19961105123000 a/b; charset=x 7", "http://a/", "1.2.3.4", "a/b;charset=x", True),
        (b"http://a/ 1.2.3.4 19961105123000 7", "http://a/", "1.2.3.4", "", True),
        (b"http://a/  19961105123000 text/html 7", "http://a/", "", "text/html", True),
        (b"http://a/ 1.2.3.4 199611051230 text/html 7", "http://a/", "1.2.3.4", "text/html", True),
        (b"http://a/caf\xe9 1.2.3.4 19961105123000 a/b 7", "http://a/caf%E9", "1.2.3.4", "a/b", False),
    ],
)
def test_arc_lines_of_the_1990s(line, url, address, mime, is_flawed):
    record = parse_arc(line + b"\n")

    assert (record.url, record.fields["warc-ip-address"], record.content_type) == (url, address, mime)
    assert (record.timestamp, record.length, bool(record.flaws)) == ("19961105123000", 7, is_flawed)


@pytest.mark.parametrize("name", ["a.arc", "a.arc.gz"])
@pytest.mark.parametrize("error", [-9, -1, 0, 1, 60])
def test_any_way_of_counting_the_filedesc_is_taken(tmp_path, name, error):
    save(tmp_path / name, [filedesc(len(FILEDESC) + error), record_for(name, 0)])

    blocks, damage = read(tmp_path / name)

    assert (list(blocks), blocks["0"], damage) == (["old.arc", "0"], http(), [])


def test_warc_headers_with_bare_line_feeds_folds_and_brackets(tmp_path):
    head = b"WARC/0.17\nwarc-type:resource\nWARC-Target-URI: <http://a/b c>\nX: 1\r\n\t2\nContent-Length:  2 \n\n"
    save(tmp_path / "a.warc", [head + b"hi\n\n"])

    [(record, _)] = read_records(tmp_path / "a.warc", skipped)

    assert (record.type, record.url, record.fields["x"], record.length) == ("resource", "http://a/b%20c", "1 2", 2)


def test_a_capture_is_joined_with_its_request_and_metadata(tmp_path):
    url, chunked = "http://example.org/a", b"2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"
    notes = b"via: http://example.org/\r\nhopsFromSeed: L\r\nfetchTimeMs: 30\r\noutlink: http://b/ E img/@src\r\n"
    records = [
        warc("request", url, b"GET /a HTTP/1.1\r\n\r\n", Record_ID="<urn:q>"),
        response(url, chunked, more="Transfer-Encoding: chunked\r\n", Concurrent_To="<urn:q>", IP_Address="192.0.2.1"),
        warc("metadata", url, notes, mime="application/warc-fields", Concurrent_To="<urn:q>"),
        *exchange(url, b"posted", "POST", b"a=1"),
        warc("response", "dns:example.org", b"20260301093004\n", mime="text/dns"),
    ]
    save(tmp_path / "a.warc.gz", records)

    page, post, dns = read_captures(tmp_path / "a.warc.gz")

    assert (page.request, page.body.data, page.payload.data) == (b"GET /a HTTP/1.1\r\n\r\n", chunked, b"hello")
    assert (page.candidate.via, page.candidate.hops, page.duration) == ("http://example.org/", "L", 0.03)
    assert (page.links, page.address, page.started) == ([Link("http://b/", "E", "img/@src")], "192.0.2.1", 1772357404)
    assert (post.request[-3:], post.payload.data) == (b"a=1", b"posted")
    assert (dns.status, dns.mime, dns.head) == (1, "text/dns", b"")


@pytest.mark.parametrize(
    "capture",
    [
        http_capture(interim=b"HTTP/1.1 103 Early Hints\r\nLink: <%41>\r\n\r\n", annotations=["2t", "a,b"]),
        http_capture(candidate=Candidate(SEED + "a", "LE", SEED, SEED), links=[Link(SEED, "L", "a/@href")]),
        http_capture(data=b"2\r\na", headers={"Transfer-Encoding": "chunked"}, payload=b"a", truncated="time"),
        http_capture(data=b"", status=304, original=Original(SEED, DATE, sha1(b"hello"), "<urn:a>")),
        bare_capture("ftp://example.org/a", b"file", "text/plain", 226, request=b"> RETR a\r\n", bad_links=["http:"]),
    ],
)
def test_what_the_writer_wrote_is_read_back(tmp_path, capture):
    capture.candidate.seed = capture.candidate.seed or capture.url

    path = write(WarcWriter(CrawlInfo()), tmp_path, capture).last.path
    [found], looked_up = read_captures(path), capture_at(ArchiveFile.at(path), capture.place.offset)

    for name in {field.name for field in fields(capture)} - {"started", "body", "payload", "digest"}:
        assert getattr(found, name) == getattr(capture, name), name
        assert getattr(looked_up, name) == getattr(capture, name) or not capture.is_http, name
    assert (found.body.data, found.payload.data) == (capture.body.data, capture.payload.data)
    assert iso_milliseconds(found.started) == iso_milliseconds(capture.started)


@pytest.mark.parametrize("command", [["verify"], ["index"], ["convert", "-o", "out"], ["wacz"]])
def test_memory_does_not_grow_with_a_record(tmp_path, tool, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a.warc.gz", [response("http://example.org/", bytes(40 << 20), mime="video/mp4")])
    tracemalloc.start()
    status = tool(*command, "a.warc.gz").status
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (status, peak < 15 << 20) == (0, True)
