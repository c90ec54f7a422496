"""verify, convert and links on single files. For whole jobs, see test_jobs.py."""

import base64
import gzip
import hashlib
import io
import os
import sys

import pytest
from warcio.archiveiterator import ArchiveIterator

from scrapy_archival.cli import _reading
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.reading_streams import ArchiveFile
from scrapy_archival.formats.scratch import scratch_database
from tests.support.programs import run, wait_for
from tests.support.web import redirect
from tests.tools.archives import FILEDESC, arc, exchange, filedesc, http, response, revisit, save, sha1, warc

URL = "http://a.org/"
FRAMED = b"5\r\nhello\r\n0\r\n\r\n"
CHUNKED = "Transfer-Encoding: chunked\r\n"
PAGE = b'<img src="i.png"><a href="/next">next</a>'


def read_back(folder):
    [path] = folder.iterdir()
    with path.open("rb") as file:
        return [
            (record.rec_type, record.rec_headers["WARC-Target-URI"], record.raw_stream.read())
            for record in ArchiveIterator(file, no_record_parse=True, arc2warc=True)
        ]


@pytest.mark.parametrize(
    "record",
    [
        response(URL, FRAMED, more=CHUNKED),
        response(URL, FRAMED, more=CHUNKED, Payload_Digest=sha1(b"hello")),
        response(URL, more=CHUNKED),
        response(URL, Payload_Digest=f"sha256:{hashlib.sha256(b'hello').hexdigest()}"),
        response(URL, Payload_Digest=f"SHA-1:{base64.b64encode(hashlib.sha1(b'hello').digest()).decode()}"),
        response(URL, Block_Digest=sha1(http()).lower()),
        warc("response", URL, b"no head", Payload_Digest=sha1(b"no head")),
    ],
    ids=["framing counted", "framing not counted", "stored unframed", "hex", "base 64", "lower case", "HTTP/0.9"],
)
def test_verify_takes_any_tools_digests(tool, tmp_path, record):
    save(tmp_path / "a.warc", [record])

    assert tool("verify", tmp_path / "a.warc")[:2] == (
        0,
        b"OK: 1 file, 1 record, 0 problems, embeds not checked (see --extract)\n",
    )


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        (response(URL, Payload_Digest=sha1(b"other")), "does not match WARC-Payload-Digest"),
        (warc("request", URL, b"GET /", Block_Digest=sha1(b"other")), "does not match WARC-Block-Digest"),
        (response(URL, Record_ID=""), "has no WARC-Record-ID"),
        (response(URL, date="2026-13-01T00:00:00Z"), "is no date"),
        (response(""), "has no WARC-Target-URI"),
        (revisit(URL, b"other"), "lacks its original"),
        (revisit(URL, b"hello", "http://b.org/"), "lacks its original"),
        (b"junk", "does not begin a WARC or ARC record"),
    ],
    ids=range(8),
)
def test_verify_names_the_file_and_offset_and_goes_on(tool, tmp_path, record, problem):
    path = tmp_path / "a.warc.gz"
    offsets = save(path, [response(URL), record, response(URL)])

    result = tool("verify", path)

    assert result.status == 1
    assert result.lines[0].startswith(f"{path}: offset {offsets[1]}: ")
    assert problem in result.lines[0]
    assert result.lines[1].startswith(f"FAILED: 1 file, {2 if record == b'junk' else 3} records, 1 problem")


@pytest.mark.parametrize("data", [b"", b"<html>\n", gzip.compress(response(URL))[:-1]], ids=["empty", "html", "cut"])
def test_verify_fails_a_file_with_no_whole_record(tool, tmp_path, data):
    (tmp_path / "a.warc.gz").write_bytes(data)

    assert tool("verify", tmp_path / "a.warc.gz").status == 1


def test_verify_finds_originals_elsewhere_and_embeds_by_parsing(tool, tmp_path):
    save(tmp_path / "old.warc", [response(URL)])
    save(tmp_path / "a.warc", [revisit(f"{URL}b", b"hello", URL), response(f"{URL}c", PAGE)])

    assert tool("verify", tmp_path / "a.warc", "--extract", "--originals", tmp_path / "old.warc").lines == [
        f"missing embed: {URL}i.png of {URL}c",
        "OK: 1 file, 2 records, 0 problems, 1 missing embed",
    ]


def test_convert_from_arc_keeps_the_bytes_and_the_filedesc(tool, tmp_path):
    save(tmp_path / "a.arc", [filedesc(), arc(URL, http(PAGE))])

    assert tool("convert", tmp_path / "a.arc", "-o", tmp_path).status == 0

    records = read_back(tmp_path / "warcs")
    assert [record for record in records if record[0] in ("resource", "response")] == [
        ("resource", "filedesc://old.arc", FILEDESC),
        ("response", URL, http(PAGE)),
    ]
    assert not any(b"seed:" in block for _, _, block in records)
    assert tool("verify", tmp_path / "warcs").lines == [
        "OK: 1 file, 5 records, 0 problems, embeds not checked (see --extract)"
    ]


def test_convert_copies_every_warc_record_into_its_own_member(tool, tmp_path):
    records = [*exchange(URL, b"hello"), revisit(URL, b"hello"), warc("conversion", URL, b"text")]
    save(tmp_path / "a.warc.gz", [b"".join(records)])

    assert tool("convert", tmp_path / "a.warc.gz", "-o", tmp_path).lines == [f"{tmp_path}: 4 records written"]

    assert gzip.decompress(next(tmp_path.glob("warcs/*.warc.gz")).read_bytes()) == b"".join(records)
    assert len(read_back(tmp_path / "warcs")) == 4


def test_convert_mends_a_wrong_length_and_says_so(tool, tmp_path):
    save(tmp_path / "a.warc.gz", [warc("resource", URL, b"text", length=99), response(URL)])

    assert "declares 99 bytes" in tool("convert", tmp_path / "a.warc.gz", "-o", tmp_path).err
    assert tool("verify", tmp_path / "warcs").status == 0


def test_convert_resolves_revisits_and_says_what_it_left_out(tool, tmp_path):
    source, out = tmp_path / "a.warc", tmp_path / "out"
    save(source, [*exchange(URL, b"hello"), revisit(f"{URL}b.txt", b"hello", URL), revisit(f"{URL}c", b"lost")])

    result = tool("convert", source, "-t", "arc", "-o", out)
    tool("convert", source, "-t", "mirror", "-o", out)
    tool("convert", source, "-t", "kw3", "-o", out)

    assert (result.status, *result.lines) == (
        1,
        f"{out}: 2 records written",
        "left out: 1 request record (no place in arc)",
        "left out: 1 revisit (no original; name its archive with --originals)",
    )
    assert read_back(out / "arcs")[1:] == [("response", URL, http()), ("response", f"{URL}b.txt", http())]
    mirrored = {path.name: path.read_bytes() for path in out.glob("mirror/*/*")}
    assert mirrored == {"index.html": b"hello", "b.txt": b"hello"}
    assert [b"\nhello\n" in path.read_bytes() for path in out.glob("kw3/*/*/current/*")] == [True, True]
    assert sorted(path.name for path in out.iterdir()) == ["arcs", "kw3", "mirror"]


def test_links_of_a_file_an_archive_and_a_url(tool, tmp_path, serve):
    (tmp_path / "page.html").write_bytes(PAGE)
    save(tmp_path / "a.warc", [response(URL, PAGE)])
    web = serve({"/": redirect("/next")})
    links = [f"{URL}i.png E img/@src", f"{URL}next L a/@href"]

    assert tool("links", "-e", "html", tmp_path / "page.html", "--base", URL).lines == links
    assert tool("links", "-e", "html", tmp_path / "a.warc").lines == [URL, *(f" {link}" for link in links)]
    assert run("scrapy-archival", "links", web.url()).stdout == f"{web.url('/next')} R Location:\n"
    assert "no extractor 'htm'" in tool("links", "-e", "htm", tmp_path / "page.html").err
    assert "does not exist" in tool("links", "example.org").err


def test_long_work_shows_its_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(_reading, "_LOG_SECONDS", 0.01)
    monkeypatch.setattr(sys, "stderr", io.StringIO())

    with _reading.Monitor() as monitor:
        monitor.watch([ArchiveFile(tmp_path, "a", "a", 8 * 10**6, progress=2 * 10**6)])
        assert wait_for(sys.stderr.getvalue).startswith("25% of 8 MB read")


def test_another_crawlers_collection_and_a_folder_of_packages_are_read(tool, tmp_path):
    collection, packages = tmp_path / "collection", tmp_path / "packages"
    save(collection / "archive/a.warc.gz", [response(URL)])
    for name in "logs/crawl-2026.log", "indexes/index.cdxj":
        save(collection / name, [])
    packages.mkdir()
    for folder in collection, packages:
        assert tool("wacz", collection, "-o", folder / "a.wacz").status == 0

        assert [line.split()[0] for line in tool("index", folder).lines] == ["org,a)/"]


def test_names_that_are_not_utf_8(tool, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    save(folder / f"{folder.name}.warc", [response(URL), revisit(URL, b"hello", URL)])

    assert tool("verify", folder).status == 0
    assert "Rename it" in tool("wacz", folder, "-o", tmp_path / "a.wacz").err


def test_a_full_temporary_folder_is_named():
    with pytest.raises(ArchiveError, match="TMPDIR"), scratch_database() as database:
        database.executescript("PRAGMA max_page_count = 1; CREATE TABLE a (b)")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["http://127.0.0.1:1/a/", "seeds.txt"], "must stand alone"),
        (["http://127.0.0.1:1/a/", "seds.txt"], "no seeds file 'seds.txt'"),
        (["seeds.txt", "-a", "exclude=a", "-a", "exclude=b"], "exclude is given 2 times"),
    ],
)
def test_crawl_refuses_arguments_of_which_one_would_be_lost(tmp_path, words, message):
    (tmp_path / "seeds.txt").write_text("http://127.0.0.1:1/")

    assert message in run("scrapy-archival", "crawl", *words, cwd=tmp_path).stderr


def test_text_outside_the_locale_and_a_missing_file_get_no_traceback(tmp_path):
    save(tmp_path / "a.warc", [response(f"{URL}é")])
    narrow = {"env": os.environ | {"PYTHONIOENCODING": "ascii"}, "cwd": tmp_path}

    assert run("scrapy-archival", "links", "-e", "html", "a.warc", **narrow).stdout == f"{URL}\\xe9\n"
    assert run("arcreader", "b.warc", **narrow).stderr == "arcreader: b.warc: No such file or directory.\n"


def test_a_mirror_keeps_the_latest_capture_whatever_the_order_of_the_files(tool, tmp_path):
    save(tmp_path / "in/1.warc", [response(URL, b"at last", "2026-03-01T09:31:00Z")])
    save(tmp_path / "in/2.warc", [response(URL, b"wait", status=503)])

    assert "a later one" in tool("convert", tmp_path / "in", "-t", "mirror", "-o", tmp_path).lines[1]
    assert [path.read_bytes() for path in tmp_path.glob("mirror/*/*")] == [b"at last"]
