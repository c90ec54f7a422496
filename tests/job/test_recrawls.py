import gzip
import shutil
import sqlite3
from contextlib import closing

import pytest

from scrapy_archival.job import steps
from tests.formats.test_replay import replay
from tests.job.checks import assert_exact, tool
from tests.job.offline import SITE, crawl
from tests.support.crawl import read_records
from tests.support.programs import run
from tests.support.web import Reply, links, page

ROUTES = {"/": links("a", "twin", "empty", "void"), "/a": "same", "/twin": "same", "/empty": page(), "/void": page()}
URLS = [SITE + path for path in ("/robots.txt", "/favicon.ico", *ROUTES)]


def revisits(launch):
    return {
        record.url.removeprefix(SITE): record.fields["WARC-Refers-To-Target-URI"].removeprefix(SITE)
        for record in read_records(launch, "revisit")
    }


def conditional(body, etag='"1"', **options):
    return lambda headers: (
        Reply(b"HTTP/1.1 304 Not Modified\r\n\r\n")
        if headers.get("If-None-Match") == etag
        else page(body, headers={"ETag": etag}, **options)
    )


def test_only_what_changed_is_stored_and_links_are_still_followed(tmp_path):
    crawl(tmp_path, ROUTES)
    assert revisits(tmp_path / "latest") == {"/twin": "/a"}
    before = {path: path.read_bytes() for path in tmp_path.glob("2*/*/*")}
    crawl(tmp_path, ROUTES | {"/a": "changed"})
    assert revisits(tmp_path / "latest") == {"/": "/", "/twin": "/a"}
    assert_exact((tmp_path / "latest").resolve(), URLS)
    assert {path: path.read_bytes() for path in before} == before
    crawl(tmp_path, ROUTES, ARCHIVE_DEDUP=0)
    assert not revisits(tmp_path / "latest")


@pytest.mark.parametrize("index", [None, "index.cdxj", "index.cdx", "cdxj-indexer"])
def test_moved_archives_count_only_with_their_index(tmp_path, capsys, index):
    folder = tmp_path / "job"
    crawl(folder, ROUTES)
    moved = (folder / "latest/warcs").rename(tmp_path / "storage")
    if index == "cdxj-indexer":
        (tmp_path / index).write_text(run(index, *moved.iterdir()).stdout)
    elif index:
        tool(capsys, "index", moved, "-o", tmp_path / index)
    crawl(folder, ROUTES, ARCHIVE_DEDUP_INDEXES=str(tmp_path / index) if index else "")
    assert revisits(folder / "latest") == {"/twin": "/a"} | ({"/": "/", "/a": "/a"} if index else {})


def test_payloads_that_share_a_digest_are_both_kept(tmp_path, monkeypatch):
    digest = steps.payload_digest
    monkeypatch.setattr(steps, "payload_digest", lambda body: "sha1:" + "A" * 32 if body.size == 3 else digest(body))
    routes = {"/": links("a", "b"), "/a": conditional("one"), "/b": conditional("two")}
    for _ in range(2):
        crawl(tmp_path, routes, ARCHIVE_CONDITIONAL=1)
        assert b"two" in [record.body for record in read_records(tmp_path / "latest", "response")]


def test_a_payload_under_another_transfer_coding_is_never_an_original(tmp_path):
    body = gzip.compress(b"same")
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n"
    coded = Reply(head + b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))
    crawl(tmp_path, {"/": links("a", "b"), "/a": coded, "/b": coded})
    assert {SITE + "/a", SITE + "/b"} <= {record.url for record in read_records(tmp_path / "latest", "response")}


def test_conditional_requests_lose_no_links(tmp_path):
    routes = {
        "/": conditional('<a href="a">a</a><a href="b">b</a>'),
        "/a": conditional("@import 'c';", mime="text/plain"),
        "/b": conditional("@import 'c';", mime="text/css"),
        "/c": conditional("end"),
    }
    for launch in range(3):
        assert "/c" in crawl(tmp_path, routes, ARCHIVE_CONDITIONAL=1)
        kinds = {
            record.url.removeprefix(SITE): record.fields["WARC-Profile"].rpartition("/")[2]
            for record in read_records(tmp_path / "latest", "revisit")
        }
        unmodified = dict.fromkeys(("/", "/a", "/c") if launch else (), "server-not-modified")
        assert kinds == unmodified | {"/b": "identical-payload-digest"}


@pytest.mark.parametrize("lose", [shutil.rmtree, lambda warcs: next(warcs.iterdir()).write_bytes(b"rotten")])
def test_without_its_original_a_page_is_fetched_whole(tmp_path, lose):
    routes = {"/": conditional('<a href="a">a</a>'), "/a": "found"}
    crawl(tmp_path, routes, ARCHIVE_CONDITIONAL=1)
    lose(tmp_path / "latest/warcs")
    assert "/a" in crawl(tmp_path, routes, ARCHIVE_CONDITIONAL=1)
    assert not revisits(tmp_path / "latest")


def test_the_interval_adapts_to_change(tmp_path):
    visits = []

    def news(headers):
        visits.append(1)
        return OSError("down") if len(visits) > 8 else f"edition {len(visits)}"

    routes = {"/": links("news", "still"), "/news": news, "/still": "never changes"}
    asked = crawl(tmp_path, routes, stop_after=24, ARCHIVE_REVISIT_INTERVAL=0.05, ARCHIVE_REVISIT_INTERVAL_MAX=0.2)
    with closing(sqlite3.connect(tmp_path / "state/job.sqlite")) as database:
        rows = {url: rest for url, *rest in database.execute("SELECT url, status, interval FROM results")}
    assert (rows[f"{SITE}/news"], rows[f"{SITE}/still"]) == ([200, 0.05], [200, 0.2])
    assert asked.count("/news") > asked.count("/still")
    assert "/still" in crawl(tmp_path, routes, stop_after=12, ARCHIVE_REVISIT_INTERVAL=0.05)
    assert len(list(tmp_path.glob("2*"))) == 1


def test_pywb_replays_every_kind_of_revisit(job, serve, tmp_path):
    def tagged(hit):
        return conditional("tagged")({"If-None-Match": hit.header("If-None-Match")})

    cut = Reply(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nwhole", close=True)
    routes = {"/": links("cut", "whole", "a", "twin", "tagged"), "/a": "same", "/twin": "same", "/tagged": tagged}
    web = serve(routes | {"/cut": cut, "/whole": "whole"})
    job.run(web.url(), ARCHIVE_CONDITIONAL=1)
    assert web.url("/whole") in [record.url for record in job.records("response")]
    first = job.launch
    job.run(web.url(), ARCHIVE_CONDITIONAL=1)
    expected = {"/a": "same", "/twin": "same", "/tagged": "tagged", "/whole": "whole"}
    assert {record.url for record in job.records("revisit")} >= set(map(web.url, expected))

    both = tmp_path / "both.warc.gz"
    both.write_bytes(b"".join(path.read_bytes() for launch in (first, job.launch) for path in launch.glob("warcs/*")))
    replies = replay(tmp_path, both, *(f"2999id_/{web.url(path)}" for path in expected))
    assert replies == [[200, text] for text in expected.values()]
