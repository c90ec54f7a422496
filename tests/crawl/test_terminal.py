"""What the person who runs the command sees."""

import os
import pty
import re
import signal
import subprocess

import pytest

from tests.support.programs import ENVIRONMENT, need, run, wait_for
from tests.support.web import Reply, links, page

SEED = "http://127.0.0.1:9/"  # Never asked: each of these crawls stops before its first request.


@pytest.mark.parametrize(
    ("seeds", "options", "message"),
    [
        (None, {}, "No seeds were given"),
        ("missing.txt", {}, "There is no seeds file 'missing.txt'"),
        ("http://[", {}, "The seeds hold no URL"),
        (SEED, {"ARCHIVE_DIR": "/dev/null/job"}, "Cannot write to the job directory /dev/null/job"),
        (SEED, {"ARCHIVE_WRITER": "warc"}, "There is no setting ARCHIVE_WRITER. Did you mean ARCHIVE_WRITERS?"),
        (SEED, {"ARCHIVE_WRITERS": "warc,zip"}, "'zip' is not one of warc, arc, kw3, mirror"),
        (SEED, {"DOWNLOAD_DELAY": "soon"}, "DOWNLOAD_DELAY cannot be 'soon': give a number"),
        (SEED, {"scope": "site"}, "There is no scope 'site'"),
        (SEED, {"exclude": "("}, "("),
        (SEED, {"seed": "x"}, "The spider has no argument 'seed'"),
    ],
)
def test_bad_input_gives_one_line_and_a_failing_status_and_makes_no_job(job, seeds, options, message):
    job.run(seeds, status=1, **options)

    assert len(job.output.splitlines()) == 1
    assert message in job.output
    assert not job.folder.exists()


def test_ctrl_c_during_a_download_closes_the_files_and_the_same_command_resumes(job, serve):
    stalled = Reply([b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", 100])
    web = serve({"/": links("slow", "after"), "/slow": lambda hit: "whole" if "/slow" in web.targets() else stalled})

    with job.running(web.url()) as process:
        wait_for(lambda: "/slow" in web.targets())
        second = run("scrapy-archival", "crawl", web.url(), "-s", f"ARCHIVE_DIR={job.folder}")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    launch = job.launch
    assert (second.returncode, "is already running" in second.stderr) == (1, True)
    assert "Run the same command to go on." in job.output
    assert web.url() in job.stored()
    assert not list(job.folder.rglob("*.open"))

    job.run(web.url())
    assert job.launch == launch
    assert sorted(job.stored()) == [web.url(path) for path in ("/", "/after", "/favicon.ico", "/robots.txt", "/slow")]


def test_a_terminal_shows_a_live_line_and_a_summary_and_the_job_is_named_after_its_seeds(serve, tmp_path):
    web = serve({"/": links("slow"), "/slow": page(delay=1.5)})
    (tmp_path / "my seeds.txt").write_bytes(f"\ufeff# Ours\r\n{web.url()}\r\nhttp://exam...\r\n".encode())
    screen, device = pty.openpty()
    command = [
        need("scrapy-archival"),
        "crawl",
        "my seeds.txt",
        "-s",
        "DOWNLOAD_DELAY=0",
        "-s",
        "ARCHIVE_DELAY_FACTOR=0",
    ]

    subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, stderr=device, check=True, timeout=60)

    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(device)
    (launch,) = tmp_path.glob("archives/my-seeds-*/2*")
    assert re.search(r"\r\x1b\[K\d done, \d queued, \d hosts?, \d+ B, [\d.]+ URLs/s, 0 failed", shown)
    assert "Line 3, 'http://exam...', is left out" in shown
    assert "4 URLs archived" in shown
    assert f"Files: {launch}" in shown
    assert "DEBUG" not in shown
