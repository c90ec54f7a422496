"""Damaged state is refused with a clear message, and `recover` rebuilds it."""

import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from scrapy_archival.errors import ArchiveError
from tests.job.checks import assert_exact, logged, report, tool
from tests.job.offline import SITE, crawl
from tests.support.crawl import read_records
from tests.support.programs import run, wait_for
from tests.support.web import links, page, redirect

CHAIN = {f"/new/{number}": links(f"{number + 1}", "twin") for number in range(6)}
ROUTES = {
    "/robots.txt": page("User-agent: *\nDisallow: /new/7", "text/plain"),
    "/old/": redirect("/older/"),
    "/older/": redirect("/new/"),
    # A link leads out of scope, where an embed may go.
    "/new/": '<a href="0">0</a><a href="broken">x</a><a href="/out">x</a><a href="/late.png">x</a>',
    **CHAIN,
    "/new/1": '<a href="2">2</a><img src="/late.png">',
    "/new/5": links("6", "7"),
    "/new/broken": OSError("reset"),
    "/new/twin": page("same", "text/plain"),
    "/new/6": page("same", "text/plain"),
    "/late.png": page("png", "image/png"),
}
SEED = f"{SITE}/old/"
URLS = [SITE + path for path in ("/favicon.ico", *ROUTES) if path != "/new/broken"]


def archives(folder):
    return {path.name: path.read_bytes() for path in folder.glob("2*/warcs/*")}


def killed_copy(tmp_path, **settings):
    """A job as a kill would leave it just after /new/1, and beside it the state of two commits earlier."""

    async def copy(running, asked):
        if "/new/" in asked and not (tmp_path / "backup").exists():
            shutil.copytree(tmp_path / "first/state", tmp_path / "backup")
        if "/new/1" in asked and not (tmp_path / "job").exists():
            shutil.copytree(tmp_path / "first", tmp_path / "job", symlinks=True)

    crawl(tmp_path / "first", ROUTES, SEED, each_round=copy, **settings)
    return tmp_path / "job"


def without_log_files(folder):
    for path in folder.glob("state/job.sqlite-*"):
        path.unlink()
    return folder / "state/job.sqlite"


def put_back_the_backup(folder):
    shutil.rmtree(folder / "state")
    shutil.copytree(folder.parent / "backup", folder / "state")


DAMAGE = {
    "garbage": lambda folder: without_log_files(folder).write_bytes(b"garbage" * 999),
    "cut short": lambda folder: without_log_files(folder).write_bytes(b"SQLite format 3\0" + bytes(30)),
    "empty": lambda folder: (folder / "state/job.sqlite").write_bytes(b""),
    "missing": lambda folder: (folder / "state/job.sqlite").unlink(),
    "no state folder": lambda folder: shutil.rmtree(folder / "state"),
    "older than the WARCs": put_back_the_backup,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_named_and_mended(tmp_path, capsys, damage):
    folder = killed_copy(tmp_path)
    DAMAGE[damage](folder)
    before = archives(folder)
    with pytest.raises(ArchiveError, match=f"is damaged .*scrapy-archival recover {re.escape(str(folder))}"):
        crawl(folder, ROUTES, SEED)
    assert archives(folder) == before

    assert "finishes the launch" in tool(capsys, "recover", folder)
    asked = crawl(folder, ROUTES, SEED)

    assert sorted(asked) == ["/late.png", "/new/2", "/new/3", "/new/4", "/new/5", "/new/6"]
    assert_exact((folder / "latest").resolve(), URLS)
    assert [line[3] for line in logged(folder / "latest") if line[1] == "-3"] == [f"{SITE}/new/broken"]
    assert [record.url for record in read_records(folder, "revisit")] == [f"{SITE}/new/6"]
    assert "(out of scope)" in tool(capsys, "explain", folder, f"{SITE}/out")


@pytest.mark.parametrize("lost", [1, 200, 700])
def test_a_cut_capture_is_set_aside_and_fetched_again(tmp_path, capsys, lost):
    folder = killed_copy(tmp_path)
    (warc,) = folder.glob("2*/warcs/*.open")
    data = warc.read_bytes()[:-lost]
    warc.write_bytes(data)
    with pytest.raises(ArchiveError, match="is damaged"):
        crawl(folder, ROUTES, SEED)

    assert "no whole capture" in tool(capsys, "recover", folder)

    (tail,) = folder.glob("state/damaged-*/*.from-*")
    assert warc.with_suffix("").read_bytes() + tail.read_bytes() == data
    assert (tail.parent / "job.sqlite").exists()
    crawl(folder, ROUTES, SEED)
    assert_exact((folder / "latest").resolve(), URLS)


def test_the_warcs_alone_are_enough_and_twice_does_no_harm(tmp_path, capsys):
    folder = killed_copy(tmp_path)
    for name in "state", "latest/logs", "latest/indexes":
        shutil.rmtree(folder / name)
    tool(capsys, "recover", folder)
    tool(capsys, "recover", folder, "--force")
    crawl(folder, ROUTES, SEED)
    assert_exact((folder / "latest").resolve(), URLS)


def test_rebuilt_counts_are_those_of_the_crawl(tmp_path, capsys):
    crawl(tmp_path, ROUTES, SEED)
    crawl(tmp_path, ROUTES, SEED, stop_after=10)
    names = ("mimetype-report.txt", "responsecode-report.txt", "seeds-report.txt")
    paths = [tmp_path / "latest/indexes/index.cdxj", *(tmp_path / "latest/reports" / name for name in names)]
    before = [path.read_text() for path in paths], sorted(logged(tmp_path / "latest"))
    size = report(tmp_path / "latest")["total crawled bytes"]
    tool(capsys, "recover", tmp_path, "--force")
    assert ([path.read_text() for path in paths], sorted(logged(tmp_path / "latest"))) == before
    assert report(tmp_path / "latest")["total crawled bytes"] == size
    # This launch's robots.txt is a revisit, and is obeyed from its original.
    assert not {"/robots.txt", "/new/7"} & set(crawl(tmp_path, ROUTES, SEED))


def test_finished_launches_are_untouched_and_still_deduplicate(tmp_path, capsys):
    crawl(tmp_path, ROUTES, SEED)
    shutil.copytree(tmp_path / "state", tmp_path / "backup")
    changed = ROUTES | {"/late.png": page("newer", "image/png")}
    crawl(tmp_path, changed, SEED)
    before = {path: path.read_bytes() for path in tmp_path.glob("2*/*/*")}
    shutil.rmtree(tmp_path / "state")
    shutil.move(tmp_path / "backup", tmp_path / "state")
    with pytest.raises(ArchiveError, match="does not know the launch"):
        crawl(tmp_path, changed, SEED)

    assert "starts a new launch" in tool(capsys, "recover", tmp_path)

    assert {path: path.read_bytes() for path in tmp_path.glob("2*/*/*")} == before
    crawl(tmp_path, changed, SEED)
    assert_exact((tmp_path / "latest").resolve(), URLS)
    assert not [record.url for record in read_records(tmp_path / "latest", "response") if record.body]


def test_a_continuous_crawl_goes_on_after_recovery(tmp_path, capsys):
    settings = {"ARCHIVE_REVISIT_INTERVAL": 0.05}
    crawl(tmp_path, {"/": page("text", "text/plain")}, stop_after=3, **settings)
    tool(capsys, "recover", tmp_path, "--force")
    assert Counter(crawl(tmp_path, {"/": page("text", "text/plain")}, stop_after=6, **settings))["/"] > 1


def test_sound_state_newer_state_and_other_folders_are_left_alone(tmp_path, capsys):
    folder = killed_copy(tmp_path)
    assert "is sound" in tool(capsys, "recover", folder)
    with closing(sqlite3.connect(folder / "state/job.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(ArchiveError, match="Upgrade"):
        crawl(folder, ROUTES, SEED)
    for words in ["recover", folder, "--force"], ["explain", folder, SEED], ["journal", folder]:
        assert "Upgrade" in tool(capsys, *words, status=1)
    assert not list(folder.glob("state/damaged-*"))
    assert "holds no job" in tool(capsys, "recover", tmp_path / "nowhere", status=1)
    assert not (tmp_path / "nowhere").exists()


def test_a_real_crawl_that_was_killed_and_lost_its_state(job, serve):
    pages = {f"/{number}": page(f'<a href="{number + 1}">next</a>', delay=0.05) for number in range(40)}
    web = serve(pages)
    seed = f"http://localhost:{web.port}/0"
    with job.running(seed, DEPTH_LIMIT=0):
        wait_for(lambda: (job.folder / "latest").exists() and len(job.log()) > 3)
    (job.folder / "state/job.sqlite").unlink()
    assert "scrapy-archival recover" in job.run(seed, status=1).output
    assert "Traceback" not in job.output
    run("scrapy-archival", "recover", job.folder).check_returncode()
    job.run(seed, DEPTH_LIMIT=0)
    paths = ("/robots.txt", "/favicon.ico", "/40", *pages)
    assert_exact(job.launch, ["dns:localhost", *(f"http://localhost:{web.port}{path}" for path in paths)])
