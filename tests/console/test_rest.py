import builtins
import json

import pytest
from heritrix3 import HeritrixAPI

from scrapy_archival.console import beans
from scrapy_archival.console.folder import JobFolder
from tests.console.conftest import FAST, PASSWORD, USER
from tests.control.steer import control, wait_until
from tests.support.crawl import Job, read_records
from tests.support.programs import wait_for
from tests.support.web import Reply, links

SITE = {"/": links("/a", "/b", "/skip.zip"), "/a": "a", "/b": "b"}


def test_pyritrix3_runs_a_job_from_its_own_cxml(console, serve, tmp_path, monkeypatch):
    # It has an annotation with a name that it never imports, which only Python 3.14 lets pass.
    monkeypatch.setattr(builtins, "pyritrix", object, raising=False)
    from pyritrix3 import config, pyritrix

    web = serve(SITE)
    client = pyritrix("127.0.0.1", USER, PASSWORD, console.port, console.certificate)
    jobs = client.jobs
    assert [job["statusDescription"] for job in jobs.create("demo")["jobs"]] == ["Unbuilt"]
    overrides = {
        "metadata.operatorContactUrl": "https://example.org/crawler",
        "seeds.textSource.value": web.url(),
        "disposition.minDelayMs": 0,
        "disposition.delayFactor": 0,
        "frontier.retryDelaySeconds": 5,
    }
    uploaded = jobs.submit_config_file("demo", config.generate(overrides))
    warning = "crawler-beans.cxml: frontier.retryDelaySeconds is not understood, and has no effect."
    assert (uploaded.status_code, uploaded.text) == (200, f"{warning}\n")
    console.put("demo", "settings.json", json.dumps({"exclude": [r"(?i)\.ZIP$", "/b$|favicon"]}))
    built = jobs.build("demo")
    assert (built["crawlControllerState"], built["configWarnings"]) == ("NASCENT", [warning])

    jobs.launch("demo")
    console.wait_until("demo", "PAUSED")
    assert web.hits == []
    assert "Tear it down" in jobs.delete("demo")["refusal"]
    jobs.unpause("demo")
    console.wait_until("demo", "FINISHED")
    (warc,) = jobs.download_warcs("demo")
    (tmp_path / "got").mkdir()
    (tmp_path / "got/a.warc.gz").write_bytes(warc.data)
    assert [record.url for record in read_records(tmp_path / "got", "response")] == list(
        map(web.url, ["/robots.txt", "/", "/a"])
    )
    assert web.hits[0].header("User-Agent").endswith(" +https://example.org/crawler)")
    job = jobs.get("demo")
    assert (job["statusDescription"], job["uriTotalsReport"]["downloadedUriCount"]) == ("Finished: FINISHED", 3)
    assert web.url("/a") in job["crawlLogTail"][0]

    assert jobs.copy("demo", "model", asProfile=True)["isProfile"]
    assert "profile cannot be launched" in jobs.launch("model")["refusal"]
    jobs.create("next", profile="model")
    assert jobs.get("next")["configWarnings"] == [warning]
    assert jobs.teardown("demo")["availableActions"] == ["build", "launch"]
    assert [job["shortName"] for job in jobs.delete("demo")["jobs"]] == ["model", "next"]


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_heritrix3_watches_and_stops_a_crawl_that_outlives_its_console(console, serve):
    web = serve(SITE)
    api = HeritrixAPI(console.url, USER, PASSWORD)
    api.create("slow")
    assert "<beans" in api.get_config("slow")
    assert api.list_jobs(unbuilt=True) == ["slow"]
    assert "no URL to start from" in api.launch("slow")["job"]["refusal"]
    assert api.send_content("slow", web.url().encode(), "seeds.txt")
    assert api.send_content("slow", b'{"DOWNLOAD_DELAY": 3600}', "settings.json")
    api.launch("slow")
    api.unpause("slow")
    assert api.wait_for_jobstate("slow", "RUNNING", poll_delay=0.1)
    assert "already running" in api.launch("slow")["job"]["refusal"]

    console.stop()
    console.start()
    api = HeritrixAPI(console.url, USER, PASSWORD)
    assert api.list_jobs(status="RUNNING") == ["slow"]
    wait_for(lambda: "127.0.0.1" in api.hosts_report("slow") and web.hits)
    api.pause("slow")
    assert api.wait_for_jobstate("slow", "PAUSED", poll_delay=0.1)
    assert api.get_job_actions("slow") == ["unpause", "checkpoint", "terminate", "teardown"]
    console.act("slow", "site", site=web.url(), delay=0)
    assert api.checkpoint("slow")["job"]["checkpointFiles"]["value"].startswith("cp00001-")
    assert "runs no scripts" in api.execute_script("slow", "1")["script"]["exception"]
    api.terminate("slow")
    assert (api.get_job_state("slow"), api.get_crawl_exit_state("slow")) == ("FINISHED", "ABORTED")
    assert not list(console.jobs.glob("slow/latest/warcs/*.open"))
    assert "/robots.txt" in api.crawl_log("slow")
    assert "crawl name: slow" in api.crawl_report("slow")

    api.teardown("slow")
    console.put("slow", "settings.json", json.dumps(FAST | {"ARCHIVE_MAX_DOCUMENTS": 1, "ARCHIVE_START_PAUSED": 0}))
    api.launch("slow", checkpoint="latest")
    console.wait_until("slow", "FINISHED")
    job = api.info("slow")["job"]
    assert (job["crawlExitStatus"], job["launchCount"]) == ("FINISHED_DOCUMENT_LIMIT", "2")


def test_the_settings_form_keeps_what_it_does_not_show_and_a_damaged_job_hides_no_other(console):
    for name in ("sound", "damaged"):
        console.post(action="create", createpath=name)
    console.put("sound", "settings.json", '{"RETRY_TIMES": 7, "DEPTH_LIMIT": 3}')
    form = {"scope": "host", "seeds": "example.org\r\nexample.net", "ARCHIVE_WRITERS": ["warc", "arc"]}
    assert "Most data cannot be" in console.post("/job/sound/settings", **form, ARCHIVE_MAX_BYTES="lots").text
    console.post("/job/sound/settings", **form)
    assert console.get("/job/sound/jobdir/settings.json").json() == {
        "RETRY_TIMES": 7,
        "scope": "host",
        "ROBOTSTXT_OBEY": False,
        "ARCHIVE_WRITERS": "warc,arc",
    }
    assert console.get("/job/sound/jobdir/seeds.txt").text == "example.org\nexample.net\n"

    state = console.jobs / "damaged/state"
    state.mkdir()
    (state / "job.sqlite").write_text("not a database" * 100)
    (console.jobs / "damaged/20260101000000/logs").mkdir(parents=True)
    assert [job["shortName"] for job in console.get().json()["jobs"]] == ["damaged", "sound"]
    assert "scrapy-archival recover" in console.page("/job/damaged").text
    assert console.page("/job/sound/settings").status_code == console.page().status_code == 200


def test_a_crawl_from_a_terminal_is_steered_too_and_its_text_stays_text(console, serve):
    markup = "<b/id=injected>"
    web = serve({"/": links("/a", "/b", f"/{markup}"), "/a": "<script>document.title = 'ran'</script>"}, hosts=2)
    job = Job(console.jobs / "by hand")
    with job.running(web.url(), ARCHIVE_START_PAUSED=1, ARCHIVE_WRITERS="warc,mirror", exclude="favicon") as process:
        wait_until(job.folder, state="PAUSED")
        assert "refusal" not in console.act("by hand", "exclude", pattern=f"/b$|{markup}x")
        assert "not a regular expression" in console.act("by hand", "exclude", pattern="(")["refusal"]
        assert "no action" in console.act("by hand", markup)["refusal"]
        console.act("by hand", "add-seeds", seeds=web.url("/'\"", host=2))
        console.act("by hand", "site", site="example.org", delay="2.5")
        assert console.put("by hand", "action/more.schedule", web.url("/more")).status_code == 201
        wait_until(job.folder, queued=3)
        assert control(job.folder, "status")["sites"] == {"example.org": {"delay": 2.5}}
        pages = [console.page(f"/job/by hand/{tab}") for tab in ("report/report.html", f"queue?name={web.url()}")]
        console.act("by hand", "unpause")
        assert process.wait(30) == 0
    assert sorted(web.targets(1)) == ["/", "/%3Cb/id=injected%3E", "/a", "/more", "/robots.txt"]

    queries = f"?q={markup}&url={web.url()}{markup}&pattern={markup}"
    for tab in ("", "hosts", "seeds", "log", "steer", "why", "launches", "settings", "jobdir/latest/"):
        pages += [console.page(f"/job/by hand/{tab}"), console.page(f"/job/by hand/{tab}{queries}")]
    for page in pages:
        assert (page.status_code, markup in page.text) == (200, False), page.url
    assert "operator" in console.page(f"/job/by hand/why?url={web.url('/b')}").text

    stored = next(path for path in job.launch.glob("mirror/**/*") if path.is_file() and b"script" in path.read_bytes())
    download = console.page(f"/job/by hand/jobdir/latest/{stored.relative_to(job.launch)}")
    assert download.content == stored.read_bytes()
    assert download.headers["Content-Type"] == "application/octet-stream"
    assert download.headers["Content-Disposition"].startswith("attachment")
    assert console.page("/job/by hand/report/report.html").headers["Content-Security-Policy"].startswith("sandbox;")
    last = console.get("/job/by hand/jobdir/latest/logs/crawl.log?format=paged&pos=-1&lines=-1&reverse=y")
    assert last.text.split() == job.log()[-1]
    assert console.get("/job/by hand/jobdir/latest/logs/crawl.log", headers={"Range": "bytes=0-1"}).text == "20"


def test_the_form_can_undo_a_cxmls_limit_and_an_overridden_value_is_named(console):
    console.post(action="create", createpath="a")
    cxml = beans.EMPTY.replace("# crawlLimiter.maxDocumentsDownload=0", "crawlLimiter.maxDocumentsDownload=5")
    console.put("a", "crawler-beans.cxml", cxml)

    console.post("/job/a/settings", ARCHIVE_WRITERS="warc", ARCHIVE_MAX_DOCUMENTS="5")
    assert console.get("/job/a").json()["configWarnings"] == []
    assert (
        "ARCHIVE_MAX_DOCUMENTS has no effect" in console.put("a", "crawler-beans.cxml", cxml.replace("=5", "=9")).text
    )

    console.post("/job/a/settings", ARCHIVE_WRITERS="warc", ARCHIVE_MAX_DOCUMENTS="")
    assert "ARCHIVE_MAX_DOCUMENTS" not in JobFolder(console.jobs / "a").plan().settings


def test_a_file_that_grows_while_it_is_sent_ends_at_its_announced_length(console):
    console.post(action="create", createpath="a")
    log = console.jobs / "a/long.log"
    log.write_bytes(bytes(30 << 20))

    with console.get("/job/a/jobdir/long.log", stream=True, headers={"Connection": "close"}) as answer:
        with log.open("ab") as file:
            file.write(b"more")
        assert len(answer.raw._fp.fp.read()) == 30 << 20


def test_the_log_is_searched_as_urls_are_typed_and_shows_what_is_cut_short(console, serve):
    web = serve({"/caf%C3%A9": Reply(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nonly this", close=True)})
    Job(console.jobs / "a").run(web.url("/café"))

    assert "Cut short" in console.page("/job/a/log?q=café").text
    assert "Cut short" not in console.page("/job/a/log?q=robots.txt").text
