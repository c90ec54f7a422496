import asyncio
import gzip

import pytest

from scrapy_archival.errors import ArchiveError
from tests.job.checks import assert_exact, places, tool
from tests.job.offline import SITE, crawl
from tests.support.programs import wait_for
from tests.support.web import links, page, redirect

ROUTES = {"/": links("1"), "/1": links("2", "/"), "/2": links("3", "1"), "/3": "the end"}
URLS = [SITE + path for path in ("/robots.txt", "/favicon.ico", *ROUTES)]


def documents(asked):
    return sorted(path for path in asked if not path.endswith(("/robots.txt", "/favicon.ico")))


def test_a_launch_starts_from_a_checkpoint_again_and_again(tmp_path, capsys):
    async def take(running, asked):
        if asked[-1:] == ["/1"] or (asked[-2:-1] == ["/1"] and asked[-1] == "/favicon.ico"):
            assert await asyncio.gather(running.checkpoint("half"), running.checkpoint("twin")) == ["half", "twin"]
            assert not list(tmp_path.glob("2*/warcs/*.open"))
            assert f"{SITE}/1" in [url for url, _, _ in places(tmp_path / "latest/warcs")]
            for name in "half", "latest", "../up", "x" * 300:
                with pytest.raises(ArchiveError, match="cannot name a checkpoint"):
                    await running.checkpoint(name)

    crawl(tmp_path, ROUTES, each_round=take)
    assert_exact((tmp_path / "latest").resolve(), URLS)
    for number in range(3):
        before = {path: path.read_bytes() for path in tmp_path.glob("2*/*/*")}
        if number == 2:
            tool(capsys, "recover", tmp_path, "--force")
        assert crawl(tmp_path, ROUTES, stop_after=1, ARCHIVE_CHECKPOINT="half") == ["/2"]
        assert crawl(tmp_path, ROUTES, "", ARCHIVE_CHECKPOINT="half") == ["/3"]
        assert {path: path.read_bytes() for path in before} == before
    assert len(list(tmp_path.glob("2*"))) == 4

    with pytest.raises(ArchiveError, match=r"no checkpoint 'other'\. It has: half, twin"):
        crawl(tmp_path, ROUTES, ARCHIVE_CHECKPOINT="other")
    (tmp_path / "state/checkpoints/twin.sqlite").write_bytes(b"garbage" * 99)
    with pytest.raises(ArchiveError, match="checkpoint 'twin' is damaged"):
        crawl(tmp_path, ROUTES, ARCHIVE_CHECKPOINT="twin")


def test_checkpoints_by_interval_close_the_files(job, serve):
    web = serve(lambda hit: page(f'<a href="/{len(web.hits)}">next</a>', delay=0.05))
    with job.running(web.url(), ARCHIVE_CHECKPOINT_INTERVAL=0.3, DEPTH_LIMIT=0):
        wait_for(lambda: len(list(job.folder.glob("2*/warcs/*.gz"))) > 1)
        wait_for(lambda: list(job.folder.glob("state/checkpoints/cp00002-*.sqlite")))
    assert web.url() in job.stored()


def test_a_heritrix_crawl_moves_here(tmp_path):
    lines = [
        f"F+ {SITE}/docs/  ",
        f"Fe {SITE}/docs/",
        f"F+ {SITE}/robots.txt P {SITE}/docs/",
        f"Fr {SITE}/docs/",
        f"Fs {SITE}/robots.txt P {SITE}/docs/",
        f"F+ {SITE}/moved/ R {SITE}/docs/",
        f"Fs {SITE}/docs/  ",
        *(f"F+ {SITE}/moved/{name} RL {SITE}/moved/" for name in ("done", "failed", "under-way", "queued")),
        f"Fs {SITE}/moved/ R {SITE}/docs/",
        f"Fs {SITE}/moved/done RL {SITE}/moved/",
        f"Ff {SITE}/moved/failed RL {SITE}/moved/",
        f"Fe {SITE}/moved/under-way",
    ]
    journal = tmp_path / "frontier.recover.gz"
    journal.write_bytes(gzip.compress("\n".join([*lines, ""]).encode())[:-8])  # Heritrix is still writing it.
    routes = {"/moved/queued": links("done", "new", "/docs/new", "/outside")}
    asked = crawl(tmp_path / "job", routes, "", ARCHIVE_IMPORT_JOURNAL=journal)
    assert documents(asked) == ["/docs/new", "/moved/failed", "/moved/new", "/moved/queued", "/moved/under-way"]


def test_a_crawl_moves_on_through_two_journals(tmp_path, capsys):
    routes = ROUTES | {"/": redirect("/1"), "/2": links("3", "1", "/"), "/3": links("/", "1", "2", "4")}
    journal = tmp_path / "frontier.recover.gz"
    asked = crawl(tmp_path / "first", routes, stop_after=3)
    tool(capsys, "journal", tmp_path / "first", "-o", journal)
    assert f"F+ {SITE}/2 RL {SITE}/1" in gzip.decompress(journal.read_bytes()).decode().splitlines()
    asked += crawl(tmp_path / "second", routes, "", stop_after=2, ARCHIVE_IMPORT_JOURNAL=journal)
    assert "(skipped)" in tool(capsys, "explain", tmp_path / "second", f"{SITE}/1")
    tool(capsys, "journal", tmp_path / "second", "-o", journal)
    asked += crawl(tmp_path / "third", routes, "", ARCHIVE_IMPORT_JOURNAL=journal)
    assert documents(asked) == ["/", "/1", "/2", "/3", "/4"]


@pytest.mark.parametrize(("content", "message"), [(None, "Cannot read the journal"), (b"hello\n", "holds no URL")])
def test_a_wrong_journal_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "journal").write_bytes(content)
    with pytest.raises(ArchiveError, match=message):
        crawl(tmp_path / "job", ROUTES, ARCHIVE_IMPORT_JOURNAL=tmp_path / "journal")
