import gzip
import subprocess
import sys

import pytest

from tests.support.programs import need, run
from tests.support.web import Reply, page
from tests.tools.archives import FILEDESC, arc, exchange, filedesc, http, response, revisit, save, sha1, warc

RECORDS = [filedesc(), arc("http://a.org/", http())]


@pytest.fixture
def old(tmp_path):
    """An ARC file, and the offset of its page."""
    return tmp_path / "old.arc.gz", save(tmp_path / "old.arc.gz", RECORDS)[1]


def test_an_arc_is_listed_as_heritrix_lists_it(tool, old):
    path, offset = old

    assert tool("arcreader", path).lines == [
        "CDX b e a m s c V n g",
        f"19961105120000 0.0.0.0 filedesc://old.arc text/plain - - 0 {len(FILEDESC)} old",
        f"19961105123000 192.0.2.1 http://a.org/ text/html - - {offset} {len(http())} old",
    ]
    assert tool("arcreader", "-f", "cdxfile", path).data == b""
    assert path.with_name("old.cdx").read_bytes() == tool("arcreader", path).data


def test_a_warc_has_a_line_for_each_response_revisit_and_resource(tool, tmp_path):
    records = [*exchange("http://a.org/", b"hello"), revisit("http://a.org/b", b"hello")]
    offsets = save(tmp_path / "my file.warc", [*records, warc("resource", "urn:x", b"png", mime="image/png")])

    assert tool("arcreader", "-p", tmp_path / "my file.warc").lines == [
        "CDX b e a m s c v n g",
        f"20260301093004 - http://a.org/ text/html 200 - 0 {len(http())} my%20file",
        f"20260401000000 - http://a.org/b text/html 200 - {offsets[2]} {len(http(b''))} my%20file",
        f"20260301093004 - urn:x image/png - - {offsets[3]} 3 my%20file",
    ]


@pytest.mark.parametrize(("flags", "status", "hashed"), [([], "-", http()), (["-p"], "200", b"hello")])
def test_parsing_gives_the_status_and_a_digest_of_the_body(tool, old, flags, status, hashed):
    [line] = tool("arcreader", "-d", "true", *flags, "-o", old[1], old[0]).lines

    assert line.split()[4:6] == [status, sha1(hashed)[5:]]


@pytest.mark.parametrize(("style", "output"), [("dump", http()), ("header", http(b"")), ("nohead", b"hello")])
def test_one_record(tool, old, style, output):
    assert tool("arcreader", "-o", old[1], "-f", style, old[0]).data == output


def test_a_whole_file_is_dumped(tool, old):
    assert tool("arcreader", "-f", "dump", old[0]).data == b"".join(RECORDS)
    assert gzip.decompress(tool("arcreader", "-f", "gzipdump", old[0]).data) == b"".join(RECORDS)


def test_a_url_is_read(tool, old, serve):
    cut = Reply(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n" + old[0].read_bytes(), close=True)
    web = serve({"/old.arc.gz": page(old[0].read_bytes()), "/cut.arc.gz": cut})

    assert run("arcreader", web.url("/old.arc.gz")).stdout.splitlines() == tool("arcreader", old[0]).lines
    assert "cannot be fetched (HTTP Error 404" in run("arcreader", web.url("/other.arc")).stderr
    assert "cannot be fetched" in run("arcreader", web.url("/cut.arc.gz")).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-f", "header"], "Name it with --offset"),
        (["-f", "gzipdump", "-o", 0], "--offset takes one file"),
        (["-o", 7], "seventh column"),
        (["-o", 10**6], "seventh column"),
    ],
)
def test_misuse_gets_one_line(tool, old, flags, message):
    result = tool("arcreader", *flags, old[0])

    assert (result.status, result.data, result.err.count("\n")) == (1, b"", 1)
    assert message in result.err


def test_strict_refuses_what_is_otherwise_repaired(tool, tmp_path):
    save(tmp_path / "a.arc", [filedesc(), arc("http://a.org/a b", http())])

    assert tool("arcreader", tmp_path / "a.arc").lines[2].split()[2] == "http://a.org/a%20b"
    assert "stray white space" in tool("arcreader", "-s", tmp_path / "a.arc").err


@pytest.mark.parametrize("command", [["arcreader"], ["scrapy-archival", "index"]])
def test_a_closed_pipe_is_a_quiet_end(tmp_path, command):
    save(tmp_path / "a.warc", [response(f"http://a.org/{number}") for number in range(3000)])
    arguments = [need(command[0]), *command[1:], tmp_path / "a.warc"]

    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_tools_have_examples_and_do_without_scrapy():
    script = """if True:
        import importlib, sys
        for name in "arcreader", "index", "verify", "wacz", "convert", "links":
            assert "example" in importlib.import_module(f"scrapy_archival.cli.{name}").__doc__
        assert not {"scrapy", "twisted"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
