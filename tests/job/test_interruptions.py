"""Kills, signals, full disks and failing writers."""

import asyncio
import errno
import os
import random
import shlex
import signal
import time
from pathlib import Path

import pytest

from scrapy_archival.job import disk
from scrapy_archival.pipelines import Writer
from tests.job.checks import assert_exact, report
from tests.job.offline import SITE, crawl
from tests.support.crawl import read_records
from tests.support.programs import ROOT, need, run, wait_for
from tests.support.web import links, page

ROUTES = {"/": links("1"), "/1": links("2"), "/2": "the end"}
PATHS = ("/robots.txt", "/favicon.ico", *ROUTES)


class Faulty(Writer):
    def process_capture(self, capture):
        if capture.url.endswith("/1"):
            raise RuntimeError("my writer is broken")


class Slow(Writer):
    def process_capture(self, capture):
        while capture.url.endswith("/large"):
            Path(os.environ["WRITING"]).touch()
            for _ in capture.body.chunks():
                time.sleep(0.1)


def with_writer(job, name):
    job.environment["PYTHONPATH"] = str(ROOT)
    return {"ITEM_PIPELINES": {f"{__name__}.{name}": 999}}


def test_kill_9_forgets_nothing_and_asks_no_host_early(job, serve):
    def answer(hit):
        if hit.target == "/":
            return page("".join(f'<a href="{n}">x</a>' for n in range(9)), headers={"Set-Cookie": "visitor=1"})
        if hit.target == "/1" and "/1" not in web.targets():
            return page("busy", status=503, headers={"Retry-After": "4"})
        return page(hit.target, "text/plain") if hit.target[1:].isdecimal() else None

    web = serve(answer)
    settings = {"RETRY_TIMES": 1, "DOWNLOAD_DELAY": 0.1, "ARCHIVE_QUEUE_BUDGET": 6}
    with job.running(web.url(), **settings):
        wait_for(lambda: "attempts so far: 1" in run("scrapy-archival", "explain", job.folder, web.url("/1")).stdout)
    job.run(web.url(), **settings)

    refusal, again = (hit for hit in web.hits if hit.target == "/1")
    assert min(hit.start for hit in web.hits if hit.start > refusal.start) >= refusal.end + 4
    assert again.header("Cookie") == "visitor=1"
    assert sorted(line[3] for line in job.log()) == sorted(set(job.stored()))
    assert len(job.log()) == len(job.stored()) - 1 == 1 + 6
    assert report(job.launch)["URI successes"] == "7"


def test_a_request_that_was_never_committed_is_still_waited_out(job, serve):
    web = serve({"/": page("text", "text/plain")})
    with job.running(web.url(), DOWNLOAD_DELAY=3):
        wait_for(lambda: web.hits)
    with job.running(web.url(), DOWNLOAD_DELAY=3):
        wait_for(lambda: len(web.hits) > 1)
    assert web.hits[1].start - web.hits[0].end >= 3


def test_a_failing_writer_stops_the_crawl_loudly(job, serve):
    web = serve(ROUTES)
    job.run(web.url(), status=1, **with_writer(job, "Faulty"))
    assert "my writer is broken" in job.output
    assert web.url("/1") not in job.stored()
    job.run(web.url())
    assert_exact(job.launch, list(map(web.url, PATHS)))


def test_ctrl_c_breaks_off_a_large_write(job, serve, tmp_path):
    web = serve({"/": links("large"), "/large": page(bytes(6 << 20), "video/mp4")})
    job.environment["WRITING"] = str(tmp_path / "writing")
    with job.running(web.url(), **with_writer(job, "Slow")) as process:
        wait_for((tmp_path / "writing").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert web.url("/large") not in job.stored()
    job.run(web.url())
    assert_exact(job.launch, list(map(web.url, ("/robots.txt", "/favicon.ico", "/", "/large"))))


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EIO])
@pytest.mark.parametrize("failing", range(1, 10))
def test_a_write_that_fails_halfway_leaves_no_part_behind(tmp_path, monkeypatch, code, failing):
    write_at, writes = disk.write_at, iter(range(1, 999))

    def fail_once(descriptor, data, offset):
        if next(writes) == failing:
            write_at(descriptor, data[: len(data) // 2], offset)
            raise OSError(code, os.strerror(code))
        write_at(descriptor, data, offset)

    monkeypatch.setattr(disk, "write_at", fail_once)
    monkeypatch.setattr("scrapy_archival.job.lanes._RETRY_SECONDS", 0)
    monkeypatch.setattr("scrapy_archival.job.recorder._RETRY_SECONDS", 0)
    if code == errno.EIO:
        with pytest.raises(OSError, match="Input/output"):
            crawl(tmp_path, ROUTES, WARC_MAX_SIZE=2000)
    crawl(tmp_path, ROUTES, WARC_MAX_SIZE=2000)
    assert_exact((tmp_path / "latest").resolve(), [SITE + path for path in PATHS])


def test_a_commit_outlives_the_task_that_asked_for_it(tmp_path):
    async def cancel_a_commit(running, asked):
        task = asyncio.create_task(running.checkpoint())
        await asyncio.sleep(0.001)
        task.cancel()

    crawl(tmp_path, ROUTES, each_round=cancel_a_commit)
    assert_exact((tmp_path / "latest").resolve(), [SITE + path for path in PATHS])


@pytest.mark.parametrize("reserve", [0, "3MB"])
def test_a_full_disk_pauses_the_crawl_until_there_is_room(job, serve, tmp_path, reserve):
    if run("unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path).returncode:
        pytest.skip("this user cannot mount a small file system")
    sizes = {f"/{number}": 300_000 if number % 4 else 900_000 for number in range(20)}
    files = {path: page(random.Random(path).randbytes(size), "image/png") for path, size in sizes.items()}
    web = serve({"/": links(*files), **files})
    job.folder.mkdir()
    folder, copy = shlex.quote(str(job.folder)), shlex.quote(str(tmp_path / "copy"))
    script = (
        f"mount -t tmpfs -o size=30m none {folder} && head -c 25m /dev/zero > {folder}/ballast"
        f' && "$@" && cp -a {folder} {copy}'
    )
    job.program = [need("unshare"), "-rm", "sh", "-c", script, "sh", *job.program]
    with job.running(web.url(), ARCHIVE_MIN_FREE=reserve, DOWNLOAD_DELAY=0.05) as process:
        wait_for(lambda: "Paused: the disk is too full" in job.output_so_far() or process.poll() is not None)
        assert process.poll() is None, job.output_so_far()
        Path(f"/proc/{process.pid}/root{job.folder}/ballast").unlink()
        assert process.wait(60) == 0, job.output_so_far()
    assert "there is room" in job.output
    launch = (tmp_path / "copy/latest").resolve()
    assert_exact(launch, list(map(web.url, ("/robots.txt", "/favicon.ico", "/", *files))))
    stored = {record.url: len(record.body) for record in read_records(launch, "response")}
    assert {path: stored[web.url(path)] for path in sizes} == sizes
