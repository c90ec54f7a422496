import gzip
import os
import random
from functools import partial

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.arc import ArcWriter
from scrapy_archival.formats.cdx import cdxj_line, read_index
from scrapy_archival.formats.cdx_key import index_key
from scrapy_archival.formats.outputs import CrawlInfo
from scrapy_archival.formats.sorting import Sorter, sort_lines
from scrapy_archival.formats.warc import WarcWriter, payload_digest
from scrapy_archival.model import Original, Place
from tests.formats.captures import bare_capture, http_capture, write
from tests.support.programs import run
from tests.tools.archives import DATE, arc, exchange, filedesc, http, response, revisit, save, sha1, warc

FORM = b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\nx y\r\n--b--\r\n'
BODIES = [
    ("application/x-www-form-urlencoded", b"b=x+y&a=%C3%A9"),
    ("application/x-www-form-urlencoded", b"a=\xff"),
    ("application/x-www-form-urlencoded", b""),
    ("application/json", b'{"a": [1, true, null], "b": {"a": "x y"}}'),
    ("application/json", b'{"a": 1}\n{"a": 2}'),
    ("application/json", b"{"),
    ("text/plain", b"words"),
    ("multipart/form-data; boundary=b", FORM),
    ("image/png", bytes(range(256)) * 30),
]


def cdxj_indexer(*arguments):
    return run("cdxj-indexer", "--sort", *arguments).stdout.splitlines()


def reference_index(*paths):
    """With --post-append, cdxj-indexer gives a record that has no digest that of nothing, so only POSTs are from it."""
    posts = [line for line in cdxj_indexer("--post-append", *paths) if '"method"' in line]
    places = tuple(line[line.index('"offset"') : line.index(', "requestBody"')] + "}" for line in posts)
    return sorted(posts + [line for line in cdxj_indexer(*paths) if not line.endswith(places)])


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www.Example.org/P/?b=2&a=1", "org,example)/p?a=1&b=2"),
        ("http://www2.example.org:80", "org,example)/"),
        ("http://user@example.org:8080/a/../b//c%2541#x", "org,example:8080)/b/ca"),
        (f"http://example.org/?PHPSESSID={'a' * 32}&x=1", "org,example)/?x=1"),
        ("http://bücher.example/é", "example,xn--bcher-kva)/%c3%a9"),
        ("http://127.0.0.2/", "2,0,0,127)/"),
        ("dns:example.org", "dns:example.org"),
    ],
)
def test_keys(url, key):
    assert index_key(url) == key


def test_keys_of_random_urls_are_those_of_cdxj_indexer(tmp_path, tool):
    chance = random.Random(1)
    starts = ["http://", "http://", "https://", "ftp://", "dns:", "http:/", "http://https://", "urn:x:"]
    hosts = ["example.org", "www.Ex.org", "www2.a.b", "127.0.0.1", "1234567", "[::1]", "a..b.", "u:p@h.org", "bü.de"]
    ports = ["", "", "", ":80", ":443", ":8080", ":", ":99999"]
    parts = [*"////??&&==#..aAZ%+é;,(){}|", "../", "%2F", "%25", "%2e", "%41", "%23", "%3f", "%26", "x.aspx"]
    parts += [f"sid={'a' * 32}", f"JSESSIONID={'B' * 32}", "cfid=1&cftoken=2", f"(S({'a' * 24}))/", f"({'b' * 24})/"]
    sites = ["".join(map(chance.choice, (starts, hosts, ports))) for _ in range(3000)]
    urls = [f"{site}/{''.join(chance.choices(parts, k=chance.randrange(9)))}" for site in sites]
    save(tmp_path / "a.warc", map(response, urls))

    assert tool("index", tmp_path / "a.warc").lines == cdxj_indexer(tmp_path / "a.warc")


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_index_of_a_warc_is_that_of_cdxj_indexer(tmp_path, tool, name):
    posts = [exchange("http://a.org/?q", b"ok", "POST", body, mime) for mime, body in BODIES]
    records = [
        warc("warcinfo", "", b"software: x\r\n", mime="application/warc-fields"),
        *exchange("http://a.org/", b"hello"),
        warc("metadata", "http://a.org/", b"via: x\r\n", mime="application/warc-fields"),
        revisit("http://a.org/b", b"hello", "http://a.org/"),
        warc("resource", "<urn:shot>", b"png", mime="image/png; x", Payload_Digest=sha1(b"png")),
        warc("response", "http://a.org/untyped", b"HTTP/1.0 404 No\r\n\r\n", Payload_Digest=sha1(b"")),
        *[record for post in posts for record in post],
    ]
    save(tmp_path / name, records)

    assert tool("index", tmp_path / name).lines == cdxj_indexer("--post-append", tmp_path / name)
    assert tool("index", tmp_path / name, "-o", tmp_path / "a.cdx").status == 0
    assert (tmp_path / "a.cdx").read_text().splitlines() == cdxj_indexer("-p", "-11", tmp_path / name)


@pytest.mark.parametrize("name", ["a.arc", "a.arc.gz"])
def test_index_of_an_arc_is_that_of_cdxj_indexer(tmp_path, tool, name):
    save(tmp_path / name, [filedesc(), arc("dns:a.org", b"1\n2"), arc("http://a.org/", http())])

    assert tool("index", tmp_path / name).lines == cdxj_indexer(tmp_path / name)


@pytest.mark.parametrize("writer", [WarcWriter, ArcWriter, partial(ArcWriter, compress=False)])
def test_a_line_made_while_writing_is_that_of_cdxj_indexer(tmp_path, writer):
    original = Original("http://example.org/", DATE, sha1(b"hello"))
    post = b"POST / HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 3\r\n\r\na=1"
    captures = [
        http_capture(),
        http_capture("http://example.org/same", original=original),
        http_capture("http://example.org/unchanged", b"", 304, original=original),
        http_capture("http://example.org/post", request=post),
        http_capture("http://example.org/empty", headers={"Content-Type": ""}),
        http_capture("http://example.org/c", b"1\r\na\r\n0\r\n\r\n", 200, {"Transfer-Encoding": "chunked"}, b"a"),
        http_capture("http://example.org/d", b"2\r\na", 200, {"Transfer-Encoding": "chunked"}, b"a", truncated="time"),
        http_capture("http://example.org/z", b"1\r\na\r\n0\r\n\r\n", 200, {"Transfer-Encoding": "gzip, chunked"}, b"a"),
        http_capture("http://example.org/hinted", interim=b"HTTP/1.1 103 Early Hints\r\n\r\n"),
        bare_capture("dns:example.org", b"20260301093004\n", "text/dns", 1),
        bare_capture("urn:view:http://example.org/", b"png", "image/png"),
    ]
    for capture in captures:
        capture.digest = payload_digest(capture.payload)
    path = write(writer(CrawlInfo()), tmp_path, *captures).last.path

    assert sorted(cdxj_line(capture).decode().rstrip() for capture in captures) == reference_index(path)
    assert cdxj_line(http_capture()) == b""


def test_a_damaged_file_is_indexed_around_the_damage(tmp_path, tool):
    offsets = save(tmp_path / "a.warc", [response("http://a.org/1"), b"junk\r\n", response("http://a.org/2")])

    result = tool("index", tmp_path / "a.warc")

    assert (result.status, [line.split()[0] for line in result.lines]) == (1, ["org,a)/1", "org,a)/2"])
    assert f"offset {offsets[1]}" in result.err


def test_index_refuses_what_would_be_useless_or_destructive(tmp_path, tool):
    path = tmp_path / "a.warc.gz"
    save(path, [response("http://a.org/1") + response("http://a.org/2")])

    assert "Rewrite it with scrapy-archival convert" in tool("index", path).err
    assert "is one of the archives" in tool("index", path, "-o", path).err


def test_an_index_is_written_into_a_pipe_and_not_over_it(tmp_path, tool):
    save(tmp_path / "a.warc", [response("http://a.org/")])
    os.mkfifo(tmp_path / "pipe")

    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        tool("index", tmp_path / "a.warc", "-o", tmp_path / "pipe")
        assert pipe.read().startswith(b"org,a)/ ")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("text", "length"),
    [
        (" CDX N b a m s k r M S V g\norg,a)/ 20260301093004 http://a.org/ text/html 200 ABC - - 8 3 a b.warc\n", 8),
        (
            "\ufeffCDX b e a m s c V n g\r\n\r\n20260301093004 ::1 http://a.org/ text/html 200 ABC 3 9 a b.warc\r\n",
            0,
        ),
        (
            '!meta 0 {}\norg,a)/ 20260301093004123 {"url": "http://a.org/", "mime": "text/html", "status": 200, '
            '"digest": "sha1:ABC", "length": "8", "offset": 3, "filename": "a b.warc"}',
            8,
        ),
    ],
)
def test_other_tools_indexes_are_read(tmp_path, text, length, pack):
    (tmp_path / "index").write_bytes(pack(text.encode()))

    assert [entry[:7] for entry in read_index(tmp_path / "index")] == [
        ("org,a)/", "20260301093004", "http://a.org/", "text/html", 200, "sha1:ABC", Place("a b.warc", 3, length))
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"\nno index\n", "line 2"), (b"a 1 [{}", "line 1"), (gzip.compress(b"#", mtime=0)[:-4], "damaged")],
)
def test_what_is_no_index_is_refused(tmp_path, data, message):
    (tmp_path / "index").write_bytes(data)

    with pytest.raises(ArchiveError, match=message):
        list(read_index(tmp_path / "index"))


def test_sorting_spills_and_merges_in_tiers(tmp_path):
    chance = random.Random(1)
    lines = [chance.randbytes(chance.randrange(4)).replace(b"\n", b"") + b"\n" for _ in range(5000)]

    with Sorter(tmp_path, run_size=150) as sorter:
        sorter.extend(lines)
        assert list(sorter) == sorted(lines)


def test_sort_lines_keeps_repeats_and_ends_the_last_line(tmp_path):
    (tmp_path / "in").write_bytes(b"b\n\xff\nb\nB\na")

    sort_lines(tmp_path / "in", tmp_path / "out")

    assert (tmp_path / "out").read_bytes() == b"B\na\nb\nb\n\xff\n"
