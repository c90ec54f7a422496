"""`scrapy-archival audit`, and its patch."""

import json
from base64 import b64decode
from io import BytesIO

from scrapy_archival.console.folder import Jobs
from scrapy_archival.console.routes import Console
from scrapy_archival.console.web import Call
from tests.browser.pages import data, scripted
from tests.support.programs import run
from tests.support.web import page


def findings(job):
    lines = (job.launch / "reports/audit.jsonl").read_text().splitlines()
    return {found["url"]: found for found in map(json.loads, lines)}


def in_console(job, launch):
    path = ["engine", "job", job.folder.name, "launches"]
    call = Call("GET", "https://localhost", path, {"launch": [launch.name]}, "text/html", BytesIO())
    return Console(Jobs(job.folder.parent)).handle(call).body


def test_an_audit_finds_what_is_missing_offline_and_a_patch_fetches_only_that(job, serve, tmp_path):
    script = """fetch(at('api', 1), {method: 'POST', body: 'q'}).then(text).then(t => fetch(at(t, 1)));
    fetch(at('excluded', 1)); fetch(at('private', 1)); go.href = at('unfollowed', 1)"""
    site = {
        "/robots.txt": data("User-agent: *\nDisallow: /private"),
        "/": page("<a href=app>app</a><img src=logo.gif>"),
        "/app": scripted(script, "<a id=go>x</a><img src=logo.gif>"),
        "/api/1": data("deeper"),
    }
    web = serve(site)
    (tmp_path / "own.js").write_text("if (self.go) fetch(at('rejected', 1))")
    job.run(
        web.url(),
        exclude="/excluded/",
        USER_AGENT="Keeper/1",
        ARCHIVE_RULES=[{"reject": {"regex": "/rejected/"}, "name": "unwanted"}],
        ARCHIVE_SITES={web.url(): {"delay": 0.2, "headers": {"X-Key": "secret"}}},
        ARCHIVE_BROWSER_SCRIPT=tmp_path / "own.js",
    )
    first, crawled = job.launch, len(web.hits)
    assert f"scrapy-archival audit {job.folder}" in in_console(job, first)

    done = run("scrapy-archival", "audit", job.folder, "--patch")

    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    before = [json.loads(line) for line in (first / "reports/audit.jsonl").read_text().splitlines()]
    assert {found["url"]: found["completeness"] for found in before} == {web.url(): 1, web.url("/app"): 0.3333}
    assert f"POST {web.url('/api/1')} (never fetched)" in done.stdout
    assert "50% complete: the archive answers 4 of 8 requests by 2 pages." in done.stdout
    assert b64decode(before[0]["thumbnail"]).startswith(b"\xff\xd8")
    for shown in (first / "reports/report.html").read_text(), in_console(job, first):
        assert (shown.count("data:image/jpeg;base64,"), web.url("/api/1") in shown) == (2, True)
        assert ("33.3%" in shown, "<iframe" in shown, "<a id=go>" in shown) == (True, False, False)

    assert job.launch != first
    assert web.targets()[crawled:] == ["/robots.txt", "/api/1", "/deeper/1"]
    assert {hit.header("User-Agent") for hit in web.hits} == {"Keeper/1"}
    assert web.hits[-1].start - web.hits[-2].end > 0.195
    assert not web.hits[-1].header("X-Key")
    reasons = {missing["url"]: missing["reason"].split(":")[0] for missing in findings(job)[web.url("/app")]["missing"]}
    assert reasons == {
        web.url("/excluded/1"): "operator",
        web.url("/private/1"): "robots.txt",
        web.url("/rejected/1"): "unwanted",
    }
    assert web.url("/api/1") not in in_console(job, job.launch)
    assert run("scrapy-archival", "verify", job.folder).returncode == 0


def test_what_cannot_be_audited_or_patched_is_refused_in_one_line(job, serve):
    web = serve({"/": page("<a href=next>")})
    job.run(web.url(), ARCHIVE_MAX_DOCUMENTS=1)

    for words, message in (["--patch"], "is not finished"), (["--match", "^$"], "has no HTML page"):
        done = run("scrapy-archival", "audit", job.folder, *words)
        assert (done.returncode, done.stderr.count("\n"), message in done.stderr) == (1, 1, True)
