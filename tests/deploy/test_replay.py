import gzip
import io
import json
import shutil
from pathlib import Path

import pytest
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from tests.deploy.examples import run_example
from tests.support.programs import ENVIRONMENT, run
from tests.support.web import Reply, Web, links, page, redirect

SETTINGS = """
ADDONS = {"scrapy_archival.Addon": 100}
SPIDER_MODULES = ["shop", "scrapy_archival.spiders"]
ITEM_PIPELINES = {"scrapy.pipelines.files.FilesPipeline": 1}
FILES_STORE = "files"
ROBOTSTXT_OBEY = True
LOG_LEVEL = "INFO"
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
"""


def shop_site():
    def route(hit):
        path, earlier = hit.target.partition("?")[0], web.targets().count(hit.target)
        if hit.request.startswith(b"HEAD"):
            return Reply(b"HTTP/1.1 200 OK\r\nContent-Length: 70\r\n\r\n")
        return {
            "/robots.txt": page("User-agent: *\nDisallow: /private", "text/plain"),
            "/moved": redirect("/here", 301),
            "/flaky": "at last" if earlier else page("later", status=503),
            "/zipped": page(gzip.compress("thé".encode()), headers={"Content-Encoding": "gzip"}),
            "/chunked": Reply(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"),
            "/cut": Reply(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf", close=True),
            "/gone": None,
            "/big": "x" * 100,
            "/count": str(earlier),
            "/language": hit.header("Accept-Language"),
            "/echo": page(hit.request[:6] + hit.request.partition(b"\r\n\r\n")[2], "text/plain"),
            "/login": hit.header("Content-Type"),
        }.get(path, path)

    web = Web(route)
    return web


class Project:
    def __init__(self, folder, site=""):
        self.folder = folder
        (folder / "settings.py").write_text(SETTINGS)
        (folder / "scrapy.cfg").write_text("[settings]\ndefault = settings\n")
        shutil.copy(Path(__file__).with_name("shop.py"), folder)
        self.online = ENVIRONMENT | {"SHOP": site, "TLDEXTRACT_CACHE": str(folder / "cache")}
        self.offline = self.online | {"OFFLINE": "1"}

    def items(self, name):
        return sorted(map(json.loads, (self.folder / name).read_text().splitlines()), key=json.dumps)

    def replay(self, spider, archive, *words, status=0):
        shutil.rmtree(self.folder / "files", ignore_errors=True)
        words = (spider, "-s", f"ARCHIVE_REPLAY={archive}", "-O", "out.jsonl", *words)
        result = run("scrapy", "crawl", *words, cwd=self.folder, env=self.offline)
        assert result.returncode == status, result.stderr
        assert "NETWORK" not in result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        self.log = result.stderr
        return None if status else self.items("out.jsonl")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A project that has crawled the shop, which has since closed."""
    web = shop_site()
    project = Project(tmp_path_factory.mktemp("shop"), web.url(""))
    try:
        run_example("replay.rst", "live.jsonl", cwd=project.folder, env=project.online)
    finally:
        web.close()
    return project


def test_a_job_gives_the_items_of_the_live_crawl(shop):
    before = sorted((shop.folder / "archives").rglob("*"))
    shutil.rmtree(shop.folder / "files", ignore_errors=True)
    log = run_example("replay.rst", "ARCHIVE_REPLAY", cwd=shop.folder, env=shop.offline).stderr
    live = shop.items("live.jsonl")
    assert shop.items("replayed.jsonl") == live
    assert len(live) == 31
    assert len({item["source"]["id"] for item in live if item.get("source")}) == 25
    errors = {item["url"].rpartition("/")[2]: item["error"] for item in live if "error" in item}
    assert errors == {
        "gone": "HttpError",
        "private": "IgnoreRequest",
        "cut": "ResponseDataLossError",
        "big": "DownloadCancelledError",
    }
    assert [path.read_text() for path in shop.folder.glob("files/full/*")] == ["/file.bin"]
    assert "miss" not in log
    assert "NETWORK" not in log
    assert sorted((shop.folder / "archives").rglob("*")) == before


def test_a_lone_warc_ignores_delays_and_the_live_state(shop, tmp_path):
    [warc] = shop.folder.glob("archives/shop/2*/warcs/*")
    settings = (
        "DOWNLOAD_DELAY=600",
        "AUTOTHROTTLE_ENABLED=1",
        "HTTPCACHE_ENABLED=1",
        "SCHEDULER=scrapy_archival.Scheduler",
        f"JOBDIR={tmp_path / 'jobdir'}",
        f"ARCHIVE_UPLOAD_URI={tmp_path / 'uploads'}",
    )
    items = shop.replay("shop", shutil.copy(warc, tmp_path), *(f"--set={setting}" for setting in settings))
    assert items == shop.items("live.jsonl")
    assert [path.name for path in tmp_path.iterdir()] == [warc.name]


def test_a_wacz(shop, tmp_path):
    result = run("scrapy-archival", "wacz", shop.folder / "archives/shop", "-o", tmp_path / "shop.wacz")
    assert result.returncode == 0, result.stderr
    assert shop.replay("shop", tmp_path / "shop.wacz") == shop.items("live.jsonl")


@pytest.mark.parametrize("reactor", [1, 0])
def test_another_crawlers_warc_and_misses(tmp_path, reactor):
    site = "http://shop.localhost"
    with (tmp_path / "other.warc").open("wb") as file:
        writer = WARCWriter(file, gzip=False)
        headers = [("Content-Length", "2"), ("Content-Type", "text/html"), ("Set-Cookie", "a=1")]
        for path in "/page", "/a|b?password=open":
            head, body = StatusAndHeaders("200 OK", headers, "HTTP/1.1"), io.BytesIO(b"longer than stated")
            writer.write_record(writer.create_warc_record(site + path, "response", body, 18, http_headers=head))
    hits = [{"url": f"{site}/page", "meta": {"download_handler": "own", "delay": 600}}]
    hits += [{"url": f"{site}/a%7Cb?password=open"}]
    urls = f"{site}/Page", f"{site}/page/", "http://www.shop.localhost/page", "https://shop.localhost/page"
    misses = [{"url": url} for url in (*urls, f"{site}/?secret=hush", "ftp://localhost/a", "s3://bucket/a", "own://a/")]
    misses += [{"url": f"{site}/page", "method": method} for method in ("POST", "HEAD")]
    project = Project(tmp_path)
    words = "-a", f"requests={json.dumps(hits + misses)}", "-s", f"TWISTED_REACTOR_ENABLED={reactor}"
    items = project.replay("asker", "other.warc", *words, "-s", "ROBOTSTXT_OBEY=0")
    wanted = [{"url": hit["url"], "body": "longer than stated"} for hit in hits]
    wanted += [{"url": miss["url"], "error": "ReplayMissError"} for miss in misses]
    assert items == sorted(wanted, key=json.dumps)
    assert f"Replay miss: POST {site}/page is not in the archive" in project.log
    assert "'archive/replay/misses': 10" in project.log
    assert "'archive/replay/hits': 2" in project.log
    assert "hush" not in project.log


def test_the_latest_launch_answers_and_revisits_have_their_payload(job, serve, tmp_path):
    web = serve({"/": links("/same", "/new", "/dropped"), "/same": "same", "/new": "old", "/dropped": "dropped"})
    job.run(web.url())
    web.routes |= {"/": links("/same", "/new"), "/new": "new"}
    job.run(web.url())
    assert web.url("/same") in [record.url for record in job.records("revisit")]
    names = "dropped", "new", "same"
    requests = json.dumps([{"url": web.url(f"/{name}")} for name in names])
    items = Project(tmp_path).replay("asker", job.folder, "-a", f"requests={requests}")
    assert items == [{"url": web.url(f"/{name}"), "body": name} for name in names]


def test_a_missing_archive_is_one_line(tmp_path):
    project = Project(tmp_path)
    project.replay("shop", "absent", status=1)
    assert f"Cannot replay: {tmp_path / 'absent'} does not exist. Name a job" in project.log
    project.replay("archive", "absent", status=1)
    assert "Replay a subclass that defines parse." in project.log


def test_a_subclass_of_the_archive_spider(serve, tmp_path):
    web = serve({"/": links("/a|b", "/moved", "/gone"), "/a|b": "a", "/moved": redirect("/c"), "/c": "c"})
    web.routes["/robots.txt"] = ""
    project = Project(tmp_path)
    words = "-a", f"seeds={web.url()}", "--set=DOWNLOAD_DELAY=0", "--set=ARCHIVE_DIR=job", "-O", "live.jsonl"
    result = run("scrapy", "crawl", "scraper", *words, cwd=tmp_path, env=project.online)
    assert result.returncode == 0, result.stderr
    items = project.replay("scraper", "job")
    assert items == project.items("live.jsonl")
    assert {item["url"] for item in items} == {web.url(), web.url("/a|b"), web.url("/c")}
