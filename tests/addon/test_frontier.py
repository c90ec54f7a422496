"""Our Scheduler under other spiders, and scraping with the archive spider."""

import csv
import gzip
import itertools
import json
import signal

from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.job.directory import Job
from tests.addon.project import FRONTIER, shop_routes
from tests.support.programs import wait_for
from tests.support.web import Reply, links, page


def test_a_spider_yields_what_it_does_under_scrapys_scheduler_but_politely(project, serve):
    web = serve(shop_routes())
    project.run("shop", site=web.url(""))
    items, targets = project.items, sorted(web.targets())
    web.hits.clear()
    project.run("shop", site=web.url(""), DOWNLOAD_DELAY=0.05, CONCURRENT_REQUESTS_PER_DOMAIN=1, **FRONTIER)

    assert (project.items, sorted(web.targets())) == (items, targets)
    assert min(after.start - before.end for before, after in itertools.pairwise(web.hits)) >= 0.05
    assert next(hit for hit in web.hits if hit.target == "/flaky").header("Cookie") == "basket=1"
    assert len(project.records("response", "revisit")) == len(web.hits) - 1
    assert (project.stats["dupefilter/filtered"], project.stats["retry/count"]) == (1, 1)
    assert not any(b"hunter2" in path.read_bytes() for path in project.job.glob("2*/**/*.*"))


def test_a_request_is_done_only_once_its_callback_is(project, serve):
    web = serve(lambda hit: page(hit.target))
    options = {"site": web.url(""), "CONCURRENT_REQUESTS_PER_DOMAIN": 1, "DOWNLOAD_DELAY": 0.1, **FRONTIER}
    options["DOWNLOADER_MIDDLEWARES"] = {"tests.addon.components.Token": 1}
    (project.folder / "hang").touch()
    with project.running("pages", **options):
        wait_for(lambda: len(project.heard("capture_stored")) == 6)
        with Job.existing(project.job) as job:
            wait_for(lambda: SqliteStore(job.db, owner=0).queued() == 1)
    assert web.targets() == ["/0", "/3", "/2", "/1/token", "/1", "/unstorable"]
    assert [item["name"] for item in project.items] == ["n1", "n3", "unstorable"]

    web.hits.clear()
    (project.folder / "hang").unlink()
    project.run("pages", **options)
    assert web.targets() == ["/2"]
    assert project.items == [{"name": "n2", "day": 2, "pair": "(2, b'x')"}]
    assert sorted(project.heard("file_closed")) == sorted(map(str, project.job.glob("2*/warcs/*")))
    assert len(project.heard("file_closed")) == 2


def test_a_download_that_is_broken_off_is_made_again_and_a_lost_request_is_named(project, serve):
    routes = {"/0": "", "/1": Reply([b"HTTP/1.1 200 OK\r\n\r\n", 60])}
    web = serve(routes)
    options = {"site": web.url(""), "count": 2, "CONCURRENT_REQUESTS_PER_DOMAIN": 1, "DOWNLOAD_DELAY": 0.1, **FRONTIER}
    with project.running("pages", **options) as process:
        wait_for(lambda: "/1" in web.targets())
        process.send_signal(signal.SIGINT)
        wait_for(lambda: "Closing spider" in (project.folder / "output").read_text())
        process.send_signal(signal.SIGINT)
        process.wait(30)
    assert "Traceback" not in project.output

    routes["/1"] = ""
    project.run("pages", **options)
    assert [item["name"] for item in project.items] == ["n1"]
    assert f"The request for {web.url('/unstorable')} is lost" in project.output


def test_a_subclass_scrapes_while_it_archives(project, serve):
    routes = shop_routes()
    web = serve(routes, hosts=2)
    project.run("shop", site=web.url(""), ITEM_PIPELINES={})
    as_in_scrapy = project.items
    web.hits.clear()
    filtered_by_scrapy = [web.url("/404"), web.url("/long?" + "x" * 3000), web.url("/offsite.png", host=2)]
    home = '<h1>home</h1><a href="/a">a</a>' + "".join(f'<img src="{url}">' for url in filtered_by_scrapy)
    routes["/home"] = page(home, headers={"Set-Cookie": "visit=1"})
    routes["/a"] = page(gzip.compress("<h1>é</h1>".encode()), headers={"Content-Encoding": "gzip"})
    suffixes = project.folder / "suffixes"
    project.environment["TLDEXTRACT_CACHE"] = str(suffixes)
    project.run("archiving_shop", site=web.url(""), seeds=web.url("/home"), DOWNLOAD_DELAY=0, ARCHIVE_DELAY_FACTOR=0)

    assert [item for item in project.items if "parsed" not in item] == as_in_scrapy
    urls = {record.fields["WARC-Record-ID"]: record.url for record in project.records("response", "revisit")}
    parsed = [(urls[item["id"]], item["title"]) for item in project.items if "parsed" in item]
    assert parsed == [(web.url("/a"), "é"), (web.url("/home"), "home")]
    assert set(filtered_by_scrapy) <= set(urls.values())
    assert len(urls) == len(web.hits) - 1
    assert web.targets(host=1).count("/robots.txt") == 1
    assert [hit.header("Cookie") for hit in web.hits if hit.target == "/flaky"] == ["basket=1; visit=1; given=yes"] * 2
    assert not suffixes.exists()


def test_the_archive_spider_lists_its_captures_for_feeds_and_pipelines(project, serve):
    formula = page("a", mime='=HYPERLINK("x/y")')
    web = serve({"/": links("/a", "/private", "/gone"), "/a": formula, "/robots.txt": shop_routes()["/robots.txt"]})
    project.run(
        "archive",
        seeds=web.url(),
        DOWNLOAD_DELAY=0,
        FEEDS={"captures.jsonl": {"format": "jsonl"}, "captures.csv": {"format": "csv"}},
        ITEM_PIPELINES={"tests.addon.components.Slow": 1},
        TWISTED_REACTOR_ENABLED=0,
        ARCHIVE_DEDUP=0,
    )
    items = [json.loads(line) for line in (project.folder / "captures.jsonl").read_text().splitlines()]
    statuses = {"/robots.txt": 200, "/": 200, "/a": 200, "/private": -9998, "/gone": 404, "/favicon.ico": 404}
    assert {item["url"]: item["status"] for item in items} == {web.url(path): code for path, code in statuses.items()}
    records = {record.fields["WARC-Record-ID"]: record for record in project.records("response")}
    for item in (item for item in items if item["status"] > 0):
        assert (records[item["record_id"]].url, len(records[item["record_id"]].body)) == (item["url"], item["size"])
    assert not any("WARC-Rebuilt" in record.fields for record in records.values())
    assert all(item["checked"] for item in items)
    rows = list(csv.DictReader((project.folder / "captures.csv").read_text().splitlines()))
    assert len(rows) == len(items)
    assert {row["mime"] for row in rows} == {"text/html", "text/plain", ""}


def test_a_fetch_rule_that_fails_loses_no_body(project, serve):
    web = serve({"/": Reply([b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n", 0.1, b"late"])})
    rule = ["tests.addon.components.broken_rule"]
    with project.running("archive", seeds=web.url(), DOWNLOAD_DELAY=0, ARCHIVE_FETCH_RULE=rule) as process:
        assert process.wait(120) == 0
    assert [record.body for record in project.records("response") if record.url == web.url()] == [b"late"]
    assert project.output.count("broken_rule failed") == 1
