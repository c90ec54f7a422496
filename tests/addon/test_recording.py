"""The add-on alone."""

import json
import re
import sys
from types import SimpleNamespace

import pytest
from scrapy import Spider
from scrapy.settings import Settings

from scrapy_archival import Addon
from tests.addon.project import ADDON, FRONTIER, shop_routes
from tests.deploy.examples import example, examples
from tests.support.crawl import read_records
from tests.support.programs import run, wait_for
from tests.support.web import links, page

_VARYING = re.compile(r"archive/|time|memusage|log_count|per_minute|seconds|event_loop")


def steady(stats):
    return {name: value for name, value in stats.items() if not _VARYING.search(name)}


def verify(folder):
    result = run("scrapy-archival", "verify", folder)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("reactor", [True, False])
def test_every_exchange_is_recorded_and_nothing_else_changes(project, serve, reactor):
    web = serve(shop_routes())
    options = {"site": web.url(""), "TWISTED_REACTOR_ENABLED": reactor, "DOWNLOAD_MAXSIZE": 10**6}
    project.run("shop", **options)
    items, stats, targets = project.items, project.stats, sorted(web.targets())
    web.hits.clear()
    project.run("shop", **options, **ADDON)

    assert (project.items, steady(project.stats), sorted(web.targets())) == (items, steady(stats), targets)
    requests = [record.block for record in project.records("request")]
    exact = [hit.request for hit in web.hits if not hit.target.startswith(("/login", "/unrecorded"))]
    assert sorted(block for block in requests if b"/login" not in block) == sorted(exact)
    responses = project.records("response")
    assert [record.block[9:12] for record in responses if record.url.endswith("/flaky")] == [b"503", b"200"]
    assert web.routes["/zipped"].parts in [record.block for record in responses]

    kept = b"".join(record.block + str(record.fields).encode() for record in project.records())
    kept += b"".join(path.read_bytes() for path in project.job.rglob("*") if path.is_file())
    assert b"q=tea&pwd=*******" in kept
    assert not re.search(b"hunter2|s3cret", kept)

    launch = (project.job / "latest").resolve()
    stored = project.heard("capture_stored")
    assert sorted(each["id"] for each in stored) == sorted(record.fields["WARC-Record-ID"] for record in responses)
    assert all(each["is_logged"] for each in stored)
    assert project.heard("file_closed") == [str(path) for path in launch.glob("warcs/*")]
    assert project.heard("launch_closed") == [str(launch)]
    assert {name: value for name, value in project.stats.items() if name.startswith("archive/")} == {
        "archive/bytes": sum(len(record.block) for record in responses),
        "archive/captures": 9,
        "archive/files_closed": 1,
        "archive/skipped/opted_out": 1,
        "archive/urls/novel": 9,
        "archive/urls/disregarded": 2,
    }


def test_an_item_cites_its_record_and_a_cached_response_has_none(project, serve):
    web = serve(shop_routes())
    options = {"site": web.url(""), "cite": 1, "HTTPCACHE_ENABLED": 1, "HTTPCACHE_IGNORE_HTTP_CODES": [503], **ADDON}
    project.run("shop", **options)
    records = {record.fields["WARC-Record-ID"]: record for record in project.records("response")}
    cited = {item["title"]: item["source"] for item in project.items if item.get("source")}
    assert cited.keys() == {"flaky", "thé", "in", "anyway"}
    for source in cited.values():
        record = records[source["id"]]
        assert (record.url, record.fields["WARC-Date"], record.block[9:12]) == (source["url"], source["date"], b"200")

    project.run("shop", **options)
    assert not any(item.get("source") for item in project.items)
    assert len(project.records("response")) == len(records)
    assert project.stats["archive/skipped/cached"] == 9


@pytest.mark.parametrize("way_in", [ADDON, FRONTIER | {"ROBOTSTXT_OBEY": 1, "ARCHIVE_DEDUP": 0}])
def test_a_projects_own_handler_stays_and_its_records_are_marked(project, way_in):
    handlers = {"http": "tests.addon.components.Browser"}
    project.run("pages", site="http://127.0.0.1:9", count=1, DOWNLOAD_HANDLERS=handlers, **way_in)
    records = project.records("response")
    assert [record.url for record in records][-2:] == ["http://127.0.0.1:9/0", "http://127.0.0.1:9/unstorable"]
    assert all("WARC-Rebuilt" in record.fields for record in records)
    assert records[-1].block == (
        b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n"
        b"Content-Length: 17\r\n\r\n<h1>rendered</h1>"
    )
    assert all(b"User-Agent: Scrapy" in record.block for record in project.records("request"))


def test_the_page_that_a_browser_was_redirected_to_is_recorded_under_its_own_url(project, serve):
    web, handlers = serve({}), {"http": "tests.addon.components.Browser"}
    seeds = f"{web.url('/moved')},{web.url('/a|b')}"
    project.run("archive", seeds=seeds, DOWNLOAD_HANDLERS=handlers, DOWNLOAD_DELAY=0, ARCHIVE_DELAY_FACTOR=0)
    log = [line.split() for line in (project.job / "latest/logs/crawl.log").read_text().splitlines()]
    assert [line[3:6] for line in log if line[4] == "R"] == [[web.url("/here"), "R", web.url("/moved")]]
    assert web.url("/moved") not in [record.url for record in project.records()]
    verify(project.job)


def test_a_response_that_the_cache_revalidates_is_not_cited_as_the_304(project, serve):
    fields = {"ETag": '"a"', "Cache-Control": "max-age=0"}
    web = serve(lambda hit: page(status=304) if hit.header("If-None-Match") else page("<h1>a</h1>", headers=fields))
    cache = {"HTTPCACHE_ENABLED": 1, "HTTPCACHE_POLICY": "scrapy.extensions.httpcache.RFC2616Policy"}
    project.run("twice", site=web.url(""), cite=1, **cache, **ADDON)
    first, second = project.records("response")
    assert (first.block[9:12], second.block[9:12]) == (b"200", b"304")
    heard = [(item["title"], item["source"] and item["source"]["id"]) for item in project.heard("item")]
    assert heard == [("a", first.fields["WARC-Record-ID"]), ("a", None)]


@pytest.mark.parametrize(
    ("spider", "settings"),
    [("pages", ADDON), ("pages", FRONTIER), ("archive", {"DOWNLOAD_DELAY": 0, "ARCHIVE_DELAY_FACTOR": 0})],
)
def test_what_a_middleware_makes_up_is_never_recorded(project, serve, spider, settings):
    web = serve({"/0": links("/1", "/2", "/3"), "/3": "three"})
    start = {"seeds": web.url("/0")} if spider == "archive" else {"site": web.url("")}
    project.run(spider, DOWNLOADER_MIDDLEWARES={"tests.addon.components.Forger": 10**9}, **start, **settings)
    assert sorted(record.url for record in project.records("response", "revisit")) == sorted(
        map(web.url, web.targets())
    )
    assert {"/1", "/2", "/3"}.intersection(web.targets()) == {"/3"}
    assert not any(b"made up" in record.block for record in project.records())
    [line] = (project.job / "latest/logs/runtime-errors.log").read_text().splitlines()
    assert line.endswith(f"{web.url('/2')} -5 KeyError: 'two'")
    if spider == "pages":
        assert project.stats["archive/skipped/answered_by_middleware"] == 2
        assert [item["name"] for item in project.items] == ["n1", "n2", "n3"]


@pytest.mark.parametrize("way_in", [ADDON, FRONTIER])
def test_a_download_from_before_the_spider_opens_is_recorded_and_replayed(project, serve, way_in):
    web = serve(lambda hit: hit.target)
    options = {"site": web.url(""), "count": 1, "ITEM_PIPELINES": {"tests.addon.components.Login": 1}, **way_in}
    [live] = project.run("pages", **options).heard("login")
    record = project.records("response")[0]
    assert live == [
        "/login",
        {"id": record.fields["WARC-Record-ID"], "url": record.url, "date": record.fields["WARC-Date"]},
    ]
    assert project.run("pages", ARCHIVE_REPLAY=project.job, **options).heard("login") == [live]
    assert web.targets().count("/login") == 1


def test_a_setting_that_only_twisted_knows_keeps_scrapys_handler(project, serve):
    resolver = "scrapy.resolver.CachingHostnameResolver"
    project.run("pages", site=serve(lambda hit: "hi").url(""), TWISTED_DNS_RESOLVER=resolver, **ADDON)
    assert [(record.body, "WARC-Rebuilt" in record.fields) for record in project.records("response")] == [
        (b"hi", True)
    ] * 5


def test_active_ftp_is_left_to_scrapys_handler():
    settings = Settings({"FTP_PASSIVE_MODE": False})
    Addon(SimpleNamespace(spidercls=Spider)).update_settings(settings)
    assert set(settings["DOWNLOAD_HANDLERS"]) == {"http", "https"}


def test_runs_go_at_once_and_a_killed_one_is_closed_at_its_last_whole_record(project, serve):
    site = serve(lambda hit: page(hit.target)).url("")
    (project.folder / "hang").touch()
    with project.running("pages", site=site, **ADDON) as process:
        (file,) = wait_for(lambda: list(project.job.glob("2*/warcs/*.open")))
        wait_for(lambda: len(project.heard("capture_stored")) == 5)
        project.run("pages", site=site, count=1, **ADDON)
        assert process.poll() is None
        assert file.exists()
    (other,) = project.job.glob("2*/warcs/*.gz")
    with file.open("ab") as killed:  # As if it had written on after its last commit
        killed.write(other.read_bytes() + other.read_bytes()[:100])

    project.run("pages", site=site, count=1, **ADDON)
    assert str(file.with_suffix("")) in project.heard("file_closed")
    assert len(read_records(file.parent, "response")) == 5 + 2
    assert len((file.parents[1] / "indexes/index.cdxj").read_text().splitlines()) == 5 + 2
    assert [path.name for path in (project.job / "state/recordings").iterdir()] == ["lock"]
    verify(project.job / "latest")


def test_crawlers_in_one_process_keep_a_launch_each(project, serve):
    web = serve(lambda hit: page(hit.host), hosts=2)
    script = f"""
from scrapy.crawler import AsyncCrawlerProcess
from tests.addon.spiders import Pages
process = AsyncCrawlerProcess({ADDON | {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}})
for site in {[web.url("", 1), web.url("", 2)]}:
    process.crawl(Pages, site=site)
process.start()
"""
    result = run(sys.executable, "-c", script, cwd=project.folder, env=project.environment)
    launches = sorted(project.folder.glob("archives/pages/2*"))
    bodies = sorted([record.body for record in read_records(launch, "response")] for launch in launches)
    assert bodies == [[b"127.0.0.1"] * 5, [b"127.0.0.2"] * 5], result.stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (ADDON | {"TWISTED_REACTOR": "twisted.internet.selectreactor.SelectReactor"}, "needs the asyncio reactor"),
        (ADDON | {"DOWNLOAD_TLS_MIN_VERSION": "1.2"}, "set it to one of TLSv1.0"),
        (ADDON | {"DOWNLOADER_CLIENT_TLS_CIPHERS": "nonsense"}, "name ciphers that"),
        (ADDON | {"ARCHIVE_DIR": "settings.py/job"}, "Name another with ARCHIVE_DIR"),
        (ADDON | {"S3DIR": "bucket"}, "s3://bucket/folder/"),
        ({"SCHEDULER": "scrapy_archival.Scheduler"}, "needs the add-on"),
    ],
)
def test_what_cannot_work_is_refused_before_the_first_request(project, serve, settings, message):
    web = serve({})
    project.run("pages", status=1, site=web.url(""), **settings)
    assert message in project.output
    assert not web.hits


def test_a_scrapy_warc_project_moves_over_as_the_docs_say(project, serve):
    left_in = {"# DOWNLOADER_MIDDLEWARES": "DOWNLOADER_MIDDLEWARES"}
    project.add_settings(example("addon.rst", "scrapy_warc", left_in))
    project.run("pages", site=serve(lambda hit: "hi").url(""))
    (file,) = project.job.glob("2*/warcs/*")
    assert file.name.startswith("SHOP-")
    assert b"operator: Example Library\r\nisPartOf: shops" in project.records("warcinfo")[0].block


def test_the_docs_spiders_run(project, serve):
    web = serve(
        {"/": '<title>Home</title><a href="/tea">tea</a>', "/tea": "<title>Tea</title>", "/stock?page=/tea": "7"}
    )
    code = examples("addon.rst")
    source = "\n".join(block for block in code if "class " in block).replace("https://example.org", web.url(""))
    (project.folder / "examples.py").write_text(source)
    project.add_settings(f"SPIDER_MODULES = ['examples']\n{code[0]}\nEXTENSIONS['examples.Announce'] = 0")

    project.run("titles")
    assert [(item["title"], item["source"]["url"]) for item in project.items] == [("Home", web.url())]
    assert "Ready: " in project.output
    project.run("catalogue", DOWNLOAD_DELAY=0, ARCHIVE_DIR=project.folder / "other")
    assert {"page": "/tea", "stock": "7"} in project.items, json.dumps(project.items)
