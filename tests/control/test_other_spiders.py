"""Steering, and asking about, a project's own spider."""

import signal
import time

import pytest

from scrapy_archival.job.explain import explain
from tests.addon.project import ADDON, FRONTIER, Project
from tests.control.steer import control, look, wait_until
from tests.job.checks import places
from tests.support.web import Reply

GALLERY = {"SPIDER_MODULES": "tests.control.spiders", "RETRY_ENABLED": 0}
ROUTES = {
    "/": '<a href="/kept"></a><a href="/unwanted"></a><a href="/broken"></a><img src=/kept.png><img src=/unwanted.png>',
    **dict.fromkeys(["/kept", "/kept.png", "/unwanted", "/unwanted.png"], "content"),
    "/broken": Reply(b"", reset=True),
}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_orders_reach_the_downloads_that_bypass_the_scheduler(project, serve):
    web, folder = serve(ROUTES), project.job
    options = GALLERY | FRONTIER | {"site": web.url(), "DOWNLOAD_DELAY": 3600}
    with project.running("gallery", **options) as process:
        wait_until(folder, archived=1, queued=4)
        assert explain(folder, web.url("/kept")).verdict == "queued"
        assert control(folder, "pause")["state"] == "PAUSED"
        control(folder, "site", web.url(), "delay=0")
        assert control(folder, "exclude", "/unwanted")["queued"] == 1
        time.sleep(0.3)
        assert web.targets() == ["/"]
        process.send_signal(signal.SIGINT)  # After which Scrapy waits for the images
        assert process.wait(30) == 0
    assert (web.targets(), look(folder)["state"]) == (["/", "/kept.png"], "STOPPED")

    with project.running("gallery", **options, ARCHIVE_START_PAUSED=1) as process:
        wait_until(folder, state="PAUSED")
        control(folder, "add-seeds", web.url("/added"))
        control(folder, "unpause")
        assert process.wait(30) == 0
    assert "Traceback" not in project.output
    assert sorted(web.targets()[2:]) == ["/added", "/broken", "/kept"]
    verdicts = {
        "/kept": "archived",
        "/kept.png": "archived",
        "/added": "archived",
        "/unwanted": "refused",
        "/unwanted.png": "refused",
        "/broken": "failed",
        "/never": "unknown",
    }
    assert {target: explain(folder, web.url(target)).verdict for target in verdicts} == verdicts


def test_a_recording_is_explained_from_its_log_and_cannot_be_steered(project, serve):
    web, folder = serve(ROUTES), project.job
    project.run("gallery", site=web.url(), **GALLERY, **ADDON, ARCHIVE_START_PAUSED=1)
    assert "ARCHIVE_START_PAUSED has no effect" in project.output
    assert "set SCHEDULER" in control(folder, "pause", status=1)

    answer = explain(folder, web.url("/kept"))
    (visit,) = answer.visits
    assert (answer.verdict, visit.moved, answer.path) == ("archived", False, (("", web.url()), ("L", visit.url)))
    assert (visit.url, (folder / visit.file).name, visit.offset) in places(folder / "latest/warcs")
    assert explain(folder, web.url("/broken")).verdict == "failed"
    missed = explain(folder, web.url("/kept/"))
    assert (missed.verdict, missed.near_misses) == ("unknown", ((web.url("/kept"), "archived"),))
