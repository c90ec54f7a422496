import gzip
from xml.etree import ElementTree

import pytest
from warcio import ArchiveIterator

from scrapy_archival.formats.arc import ArcWriter
from scrapy_archival.formats.outputs import CrawlInfo
from scrapy_archival.model import Original, Place
from tests.formats.captures import bare_capture, http_capture, spooled, write


@pytest.mark.parametrize("compress", [True, False])
def test_warcio_reads_every_capture_at_its_place(tmp_path, compress):
    with spooled([b"large " * 1_000_000]) as body:
        captures = [
            http_capture(original=Original("http://example.org/a", "2026-01-01T00:00:00Z", "sha1:X")),
            http_capture("http://example.org/" + "long" * 5000, b"ends in a line feed\n"),
            http_capture("http://example.org/large", body),
            http_capture("http://example.org/empty", b"", 204),
            bare_capture("dns:example.org", b"20260301093004\n", "text/dns", 1),
        ]
        path = write(ArcWriter(CrawlInfo(), compress=compress), tmp_path, *captures).last.path
        wanted = [(c.url, c.head + c.body.read(c.body.size), c.place.offset) for c in captures]

    with path.open("rb") as file:
        records = ArchiveIterator(file, no_record_parse=True)
        found = [(r.rec_headers["uri"], r.raw_stream.read(), records.get_record_offset()) for r in records]
    assert found[0][0] == "filedesc://WEB-0.arc"
    assert found[1:] == wanted
    assert sum(captures[-1].place[1:]) == path.stat().st_size - (not compress)


@pytest.mark.parametrize(
    ("capture", "line"),
    [
        (http_capture("http://example.org/a b"), b"http://example.org/a%20b 192.0.2.1 20260301093004 text/html 66"),
        (bare_capture("ftp://x/\n", b"hi", "", address=""), b"ftp://x/%0A 0.0.0.0 20260301093004 no-type 2"),
    ],
)
def test_a_record_line_has_five_fields(tmp_path, capture, line):
    data = write(ArcWriter(CrawlInfo(), compress=False), tmp_path, capture).last.path.read_bytes()

    assert data[capture.place.offset :] == line + b"\n" + capture.head + capture.body.data + b"\n"


def test_the_first_record_is_as_heritrix_writes_it(tmp_path):
    capture = http_capture()
    data = write(ArcWriter(CrawlInfo(operator="R&D <x>\0")), tmp_path, capture).last.path.read_bytes()

    line, version, columns, xml = gzip.decompress(data[: capture.place.offset]).split(b"\n", 3)
    assert (data[3], data[10:20]) == (4, bytes.fromhex("08004C58040000000000"))
    assert (version, columns) == (b"1 1 InternetArchive", b"URL IP-address Archive-date Content-type Archive-length")
    assert int(line.split()[-1]) == 76 + len(xml) - 1
    assert ElementTree.fromstring(xml).findtext("{http://archive.org/arc/1.0/}operator") == "R&D <x>%00"


def test_a_place_in_a_warc_is_kept(tmp_path):
    capture = http_capture(place=Place("a.warc.gz", 1, 2))
    write(ArcWriter(CrawlInfo()), tmp_path, capture)

    assert capture.place == ("a.warc.gz", 1, 2)
