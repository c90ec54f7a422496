import json
import shutil

import pytest

from scrapy_archival.job.explain import explain
from tests.job.checks import places, tool
from tests.job.offline import SITE, crawl
from tests.support.programs import run
from tests.support.web import links, page, redirect

SESSION = "?PHPSESSID=0123456789abcdef"
ROUTES = {
    "/robots.txt": page("User-agent: *\nDisallow: /private", "text/plain"),
    "/": links("old", "private/x", "broken", "http://other.test/", f"shop{SESSION}", "caf\u00e9 au lait", "skip.zip"),
    "/old": redirect("/dir/"),
    "/dir/": '<img src="dot.png">',
    "/dir/dot.png": page("png", "image/png"),
    "/broken": OSError("connection reset"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explained")
    home = page(ROUTES["/"].parts.partition(b"\r\n\r\n")[2], "text/html; charset=utf-8")
    crawl(folder, ROUTES | {"/": home}, wish={"exclude": r"\.zip$"})
    return folder


@pytest.mark.parametrize(
    ("text", "verdict", "reason"),
    [
        (f"{SITE}/dir/dot.png", "archived", ""),
        ("example.test", "archived", ""),
        (" <HTTP://me:secret@Example.TEST:80/a/../dir/#top>\n", "archived", ""),
        ("example.test/caf\u00e9 au lait", "archived", ""),
        ("example.test/private/x", "refused", "robots.txt: Disallow: /private"),
        ("example.test/broken", "failed", "connection reset"),
        ("example.test/skip.zip", "out of scope", "exclude"),
        ("other.test", "out of scope", "scope"),
        ("example.test/never", "unknown", "nothing fetched links to it"),
        ("example.test/' OR 1=1 --%", "unknown", "nothing fetched links to it"),
    ],
)
def test_verdicts(folder, text, verdict, reason):
    answer = explain(folder, text)
    assert answer.verdict == verdict
    assert reason in answer.reason


def test_the_place_and_the_path(folder, capsys):
    url = f"{SITE}/dir/dot.png"
    answer = json.loads(tool(capsys, "explain", folder, url, "--json"))
    (visit,) = answer["visits"]
    assert (url, (folder / visit["file"]).name, visit["offset"]) in places((folder / visit["file"]).parent)
    path = [("", f"{SITE}/"), ("L", f"{SITE}/old"), ("R", f"{SITE}/dir/"), ("E", url)]
    assert [(hop["letter"], hop["url"]) for hop in answer["path"]] == path
    text = tool(capsys, "explain", folder, url)
    assert f"{visit['file']} offset {visit['offset']}\n" in text
    assert f"  redirect     {SITE}/dir/\n" in text


def test_another_url_with_the_same_key(folder):
    assert explain(folder, f"{SITE}/shop").same_as == f"{SITE}/shop{SESSION}"


@pytest.mark.parametrize(
    "text",
    ["https://example.test/dir/", "www.example.test/dir/", "example.test/dir", "example.test/dir/index.html?a=1"],
)
def test_near_misses(folder, text):
    answer = explain(folder, text)
    assert (answer.verdict, answer.near_misses) == ("unknown", ((f"{SITE}/dir/", "archived"),))


def test_a_running_job_and_a_retired_queue(tmp_path):
    answers = []

    async def look(running, asked):
        answers.append(explain(tmp_path, f"{SITE}/old"))

    crawl(tmp_path, ROUTES, each_round=look, ARCHIVE_QUOTAS={"host_urls": 1})
    assert answers[0].reason == "it is not a seed, and nothing fetched so far links to it"
    queued = next(answer for answer in answers if answer.verdict == "queued")
    assert queued.path == (("", f"{SITE}/"), ("L", f"{SITE}/old"))
    held = explain(tmp_path, f"{SITE}/old")
    assert held.verdict == "held"
    assert "host_urls" in held.reason


def test_every_launch_is_named(tmp_path):
    crawl(tmp_path, ROUTES)
    first = (tmp_path / "latest").resolve()
    crawl(tmp_path, ROUTES | {"/dir/": OSError("gone")})
    shutil.rmtree(first / "warcs")
    answer = explain(tmp_path, f"{SITE}/dir/")
    assert (answer.verdict, answer.reason) == ("archived", "gone")
    assert [(visit.status, visit.moved) for visit in answer.visits] == [(200, True), (-3, False)]


def test_bad_input(folder, tmp_path, capsys):
    assert "is not a URL" in tool(capsys, "explain", folder, "not a url", status=1)
    assert "holds no job" in tool(capsys, "explain", tmp_path, SITE, status=1)


def test_it_starts_without_the_crawler(folder):
    output = run("python", "-X", "importtime", "-c", "import scrapy_archival.cli.explain").stderr
    assert not {"scrapy", "twisted", "asyncio", "tldextract"} & {line.split()[-1] for line in output.splitlines()}
