"""`scrapy-archival audit`, and its patch."""

import json
from base64 import b64decode

from tests.browser.pages import data, scripted
from tests.support.programs import run
from tests.support.web import page


def findings(job):
    lines = (job.launch / "reports/audit.jsonl").read_text().splitlines()
    return {found["url"]: found for found in map(json.loads, lines)}


def test_an_audit_finds_what_is_missing_offline_and_a_patch_fetches_only_that(job, serve):
    script = """fetch(at('api', 1), {method: 'POST', body: 'q'}).then(text).then(t => fetch(at(t, 1)));
    fetch(at('excluded', 1)); fetch(at('private', 1)); go.href = at('unfollowed', 1)"""
    site = {
        "/robots.txt": data("User-agent: *\nDisallow: /private"),
        "/": page("<a href=app>app</a><img src=logo.gif>"),
        "/app": scripted(script, "<a id=go>x</a><img src=logo.gif>"),
        "/api/1": data("deeper"),
    }
    web = serve(site)
    job.run(web.url(), exclude="/excluded/", USER_AGENT="Keeper/1")
    first, crawled = job.launch, len(web.hits)

    done = run("scrapy-archival", "audit", job.folder, "--patch")

    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    before = [json.loads(line) for line in (first / "reports/audit.jsonl").read_text().splitlines()]
    assert {found["url"]: found["completeness"] for found in before} == {web.url(): 1, web.url("/app"): 0.4}
    assert f"POST {web.url('/api/1')} (never fetched)" in done.stdout
    assert "57.1% complete: the archive answers 4 of 7 requests by 2 pages." in done.stdout
    assert b64decode(before[0]["thumbnail"]).startswith(b"\xff\xd8")
    report = (first / "reports/report.html").read_text()
    assert (report.count("data:image/jpeg;base64,"), web.url("/api/1") in report) == (2, True)

    assert job.launch != first
    assert web.targets()[crawled:] == ["/robots.txt", "/api/1", "/deeper/1"]
    assert {hit.header("User-Agent") for hit in web.hits} == {"Keeper/1"}
    reasons = {missing["url"]: missing["reason"][:10] for missing in findings(job)[web.url("/app")]["missing"]}
    assert reasons == {web.url("/excluded/1"): "operator: ", web.url("/private/1"): "robots.txt"}
    assert run("scrapy-archival", "verify", job.folder).returncode == 0


def test_what_cannot_be_audited_or_patched_is_refused_in_one_line(job, serve):
    web = serve({"/": page("<a href=next>")})
    job.run(web.url(), ARCHIVE_MAX_DOCUMENTS=1)

    for words, message in (["--patch"], "is not finished"), (["--match", "^$"], "has no HTML page"):
        done = run("scrapy-archival", "audit", job.folder, *words)
        assert (done.returncode, done.stderr.count("\n"), message in done.stderr) == (1, 1, True)
