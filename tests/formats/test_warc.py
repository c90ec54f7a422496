import base64
import gzip
import hashlib
import os
import random
import tracemalloc
import uuid
import zlib
from collections import namedtuple
from urllib.parse import unquote_to_bytes

import pytest
from warcio import ArchiveIterator

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.outputs import CrawlInfo
from scrapy_archival.formats.warc import WarcWriter, new_record_id, payload_digest
from scrapy_archival.model import Body, Candidate, Link, Original
from tests.formats.captures import bare_capture, http_capture, spooled, write
from tests.support.programs import run

Record = namedtuple("Record", "kind fields block")
CHUNKED = {"Transfer-Encoding": "chunked"}


def label(data):
    return "sha1:" + base64.b32encode(hashlib.sha1(data).digest()).decode()


def read(path):
    with path.open("rb") as file:
        return [
            Record(record.rec_type, dict(record.rec_headers.headers), record.raw_stream.read())
            for record in ArchiveIterator(file, no_record_parse=True)
        ]


@pytest.fixture
def records(tmp_path):
    """Write captures, have FastWARC check every digest, and give the records after warcinfo as warcio reads them."""

    def write_and_read(*captures, version="1.1"):
        path = write(WarcWriter(CrawlInfo(), version=version), tmp_path, *captures).last.path
        check = run("fastwarc", "check", "-p", path)
        assert check.returncode == 0, check.stdout
        return read(path)[1:]

    return write_and_read


def test_an_exchange_is_a_response_a_request_and_metadata(records):
    capture = http_capture(
        candidate=Candidate("http://example.org/a", "LE", "http://example.org/via", "http://example.org/"),
        headers={"X-Name": "\xe9\xff"},
        links=[Link("http://example.org/a.png", "E", "img/@src")],
        bad_links=["http://[your site]/"],
        charset="utf-8",
        annotations=["2t", "isSitemap"],
    )

    response, request, metadata = records(capture)

    assert response.block == capture.head + b"hello"
    assert response.fields.pop("WARC-Warcinfo-ID")
    assert response.fields == {
        "WARC-Type": "response",
        "WARC-Record-ID": capture.record_id,
        "WARC-Target-URI": "http://example.org/a",
        "WARC-Date": "2026-03-01T09:30:04.950Z",
        "WARC-IP-Address": "192.0.2.1",
        "WARC-Payload-Digest": label(b"hello"),
        "WARC-Block-Digest": label(response.block),
        "Content-Type": "application/http; msgtype=response",
        "Content-Length": str(len(response.block)),
    }
    assert (request.kind, request.block) == ("request", capture.request)
    assert request.fields["WARC-Concurrent-To"] == metadata.fields["WARC-Concurrent-To"] == capture.record_id
    assert metadata.block.decode().split("\r\n") == [
        "via: http://example.org/via",
        "hopsFromSeed: LE",
        "sourceTag: http://example.org/",
        "fetchTimeMs: 162",
        "charsetForLinkExtraction: utf-8",
        "annotations: 2t,isSitemap",
        "outlink: http://example.org/a.png E img/@src",
        "badLink: http://[your site]/",
        "",
    ]


def test_warcinfo_describes_the_crawl_and_is_named_by_the_response(tmp_path):
    info = CrawlInfo(collection="news", operator="Bibliothèque", description="two\r\nlines")
    file = write(WarcWriter(info), tmp_path, http_capture()).last

    warcinfo, response, *_ = read(file.path)

    fields = dict(line.split(": ", 1) for line in warcinfo.block.decode().splitlines())
    assert (fields["isPartOf"], fields["operator"], fields["description"]) == ("news", "Bibliothèque", "two%0D%0Alines")
    assert "robots" not in fields
    assert warcinfo.fields["WARC-Filename"] == file.name
    assert response.fields["WARC-Warcinfo-ID"] == warcinfo.fields["WARC-Record-ID"]


def test_the_payload_digest_leaves_out_chunk_framing_but_not_content_encoding(records):
    packed = gzip.compress(b"hello")
    captures = [
        http_capture(data=b"2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n", payload=b"hello", headers=CHUNKED),
        http_capture(data=b"5\r\nhello\r\n0\r\n\r\n", payload=b"hello", headers=CHUNKED),
        http_capture(data=packed, headers={"Content-Encoding": "gzip"}),
    ]

    responses = records(*captures)[::3]

    assert [record.block for record in responses] == [capture.head + capture.body.data for capture in captures]
    assert [record.fields["WARC-Payload-Digest"] for record in responses] == [*map(label, (b"hello", b"hello", packed))]


def test_broken_responses_are_stored_as_they_came(records):
    captures = [
        http_capture(data=b"<html>hi\n\nthere", head=b""),
        http_capture(data=b"HTTP/1.1 200 OK\r\nContent-Le", head=b"", truncated="disconnect"),
        http_capture(data=b"x" * 40, headers={"Content-Length": "100"}, truncated="disconnect"),
        http_capture(data=b"2\r\nhe\r\n", payload=b"he", headers=CHUNKED, truncated="time"),
        http_capture(data=b"2\r\nhe\r\n9\r\nll", payload=b"hell", headers=CHUNKED, truncated="length"),
        http_capture(data=b"", status=204),
        http_capture(data=gzip.compress(b"hello"), headers={"Transfer-Encoding": "gzip"}),
    ]

    responses = records(*captures)[::3]

    assert [(r.kind, r.block, r.fields.get("WARC-Truncated", "")) for r in responses] == [
        ("response", capture.head + capture.body.data, capture.truncated) for capture in captures
    ]
    assert ["WARC-Payload-Digest" in r.fields for r in responses] == [False, False, True, False, False, True, False]


@pytest.mark.parametrize(("version", "date"), [("1.0", "2026-01-01T00:00:00Z"), ("1.1", "2026-01-01T00:00:00.250Z")])
def test_a_repeated_payload_is_a_revisit_with_its_own_head(records, version, date):
    original = Original("http://example.org/a", "2026-01-01T00:00:00.250Z", label(b"hello"), new_record_id())
    capture = http_capture("http://example.org/b", original=original)

    revisit, *_ = records(capture, version=version)

    assert (revisit.kind, revisit.block) == ("revisit", capture.head)
    assert revisit.fields["WARC-Profile"] == f"http://netpreserve.org/warc/{version}/revisit/identical-payload-digest"
    assert revisit.fields["WARC-Payload-Digest"] == capture.digest == original.digest
    assert revisit.fields["WARC-Refers-To"] == original.record_id
    assert revisit.fields["WARC-Refers-To-Target-URI"] == original.url
    assert revisit.fields["WARC-Refers-To-Date"] == date
    assert revisit.fields["WARC-Date"] == WarcWriter(CrawlInfo(), version=version).date(capture)
    assert len(revisit.fields["WARC-Date"]) == len(date)


def test_not_modified_is_an_empty_revisit_with_the_originals_digest(records):
    original = Original("http://example.org/", "2026-01-01T00:00:00Z", label(b"hello"))
    capture = http_capture(data=b"", status=304, headers={"ETag": '"1"'}, original=original)

    revisit, _, head, _ = records(capture)

    assert (revisit.kind, revisit.block) == ("revisit", b"")
    assert revisit.fields["WARC-Profile"].endswith("/1.1/revisit/server-not-modified")
    assert (revisit.fields["WARC-Payload-Digest"], revisit.fields["WARC-Etag"]) == (original.digest, '"1"')
    assert (head.kind, unquote_to_bytes(head.block)) == ("metadata", b"notModified: %s\r\n" % capture.head)


def test_other_schemes(records):
    found = records(
        bare_capture("dns:example.org", b"20260301093004\nexample.org.\t60\tIN\tA\t192.0.2.1\n", "text/dns", 1),
        bare_capture("ftp://example.org/a", b"file", "application/octet-stream", 226, request=b"> RETR a\r\n"),
        bare_capture("whois:example.org", b"Domain", "text/plain", 2001),
        bare_capture("urn:screenshot:http://example.org/", b"PNG", "image/png"),
    )

    assert [(r.kind, r.fields["Content-Type"]) for r in found if "warc-fields" not in r.fields["Content-Type"]] == [
        ("response", "text/dns"),
        ("metadata", "text/x-ftp-control-conversation"),
        ("response", "application/octet-stream"),
        ("response", "text/plain"),
        ("resource", "image/png"),
    ]
    assert found[4].block == b"seed:\r\nfetchTimeMs: 162\r\nftpFetchStatus: 226\r\n"


def test_interim_responses_masking_and_further_fields(records):
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </%41\xe9>\r\n\r\n"
    capture = http_capture(interim=hints, annotations=["masked"], warc_fields={"WARC-Protocol": "h2"})

    response, request, interim, _ = found = records(capture)

    assert response.fields["WARC-Protocol"] == "h2"
    assert request.fields["WARC-Masked"] == "credentials"
    assert interim.block == b"interim: HTTP/1.1 103 Early Hints%0D%0ALink: </%2541%E9>%0D%0A%0D%0A\r\n"
    assert len({record.fields["WARC-Record-ID"] for record in found}) == 4


def test_no_text_adds_a_field(records):
    text = "a\r\nForged: 1\ud800"
    capture = bare_capture(f"urn:{text}", b"x", text, warc_fields={text: text}, bad_links=[text], charset=text)

    for record in records(capture):
        assert "Forged" not in record.fields
        assert b"\nForged" not in record.block


@pytest.mark.parametrize("size", [0, 2047, 2048, 40_000, 5 << 20])
@pytest.mark.parametrize("url", ["http://example.org/", "ftp://example.org/"])
def test_the_place_is_the_one_gzip_member_of_the_response(tmp_path, url, size):
    data = random.Random(size).randbytes(size)
    with spooled([data]) as body:
        capture = http_capture(url, body)
        path = write(WarcWriter(CrawlInfo()), tmp_path, http_capture(), capture).last.path
        assert payload_digest(body) == payload_digest(Body(data)) == capture.digest == label(data)

    name, offset, length = capture.place
    stream = zlib.decompressobj(31)
    record = stream.decompress(path.read_bytes()[offset : offset + length])
    assert (name, stream.eof, stream.unused_data) == (path.name, True, b"")
    assert record.startswith(b"WARC/1.1\r\nWARC-Type: response\r\n")
    assert record.endswith(capture.head + data + b"\r\n\r\n")
    assert label(capture.head + data).encode() in record[:1000]


def test_a_capture_is_one_write(tmp_path):
    assert write(WarcWriter(CrawlInfo()), tmp_path, http_capture(), http_capture()).last.writes == 1 + 2


def test_memory_is_flat(tmp_path):
    with spooled([b"text " * 200_000, os.urandom(1 << 20)] * 16) as body:
        tracemalloc.start()
        write(WarcWriter(CrawlInfo()), tmp_path, http_capture(data=body))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()

    assert peak < 8 << 20


def test_record_ids_are_random_uuids_even_if_the_user_seeds():
    ids = set()
    for _ in range(100):
        random.seed(1)
        ids.add(new_record_id())

    assert len(ids) == 100
    assert all(uuid.UUID(text[1:-1]).version == 4 and f"<{uuid.UUID(text[1:-1]).urn}>" == text for text in ids)


def test_an_unknown_version_is_refused():
    with pytest.raises(ArchiveError, match=r"Choose 1\.0 or 1\.1"):
        WarcWriter(CrawlInfo(), version="2")
