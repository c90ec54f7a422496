"""A launch whose scope, budget or schedule changes on the way."""

import asyncio

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.job.explain import explain
from scrapy_archival.scope.seeds import Seed
from tests.job.checks import logged, tool
from tests.job.offline import SITE, crawl
from tests.support.web import links, redirect

OTHER = "http://other.test"
ROUTES = {"/": links("a", "b", "c", "d", "e", "late")}
ONE_AT_A_TIME = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1}


def test_what_a_wider_scope_takes_back_in_is_queued_once(tmp_path):
    asked = crawl(tmp_path, {"/": links("late", "a", "b", "c", "d", "e")}, stop_after=2, **ONE_AT_A_TIME)
    asked += crawl(tmp_path, {}, stop_after=1, wish={"exclude": "late"}, **ONE_AT_A_TIME)
    assert explain(tmp_path, f"{SITE}/late").verdict == "refused"
    asked += crawl(tmp_path, {}, stop_after=1, **ONE_AT_A_TIME)
    assert explain(tmp_path, f"{SITE}/late").verdict == "queued"
    asked += crawl(tmp_path, {}, wish={"exclude": "nothing"})
    assert asked.count("/late") == 1


@pytest.mark.parametrize("way", ["redirect", "added"])
def test_a_seed_whose_page_was_fetched_as_an_embed_still_opens_its_site(tmp_path, way):
    routes = {
        "/": f'<iframe src="{OTHER}/"></iframe>',
        f"{OTHER}/": links("inner"),
        f"{OTHER}/inner": links("deeper"),
        "http://slow.test/": redirect(f"{OTHER}/"),
    }
    seeds = [Seed("http://slow.test/" if way == "redirect" else f"{OTHER}/")]

    async def add(running, asked):
        if f"{OTHER}/" in asked and seeds:
            await running.intake.add_seeds([seeds.pop()], late=way == "added")

    asked = crawl(tmp_path, routes, each_round=add)
    assert [asked.count(f"{OTHER}/{path}") for path in ("", "inner", "deeper")] == [1, 1, 1]


def test_a_scheduled_url_is_no_seed_and_survives_the_loss_of_the_state(tmp_path, capsys):
    routes = ROUTES | {f"{OTHER}/a": redirect("/b"), f"{OTHER}/b": links("c")}
    job, listed = tmp_path / "job", tmp_path / "more.schedule"
    listed.write_text(f"{OTHER}/a\n")

    async def schedule(running, asked):
        if len(asked) == 1:
            await running.intake.schedule(listed)

    asked = crawl(job, routes, stop_after=9, each_round=schedule, **ONE_AT_A_TIME)
    tool(capsys, "recover", job, "--force")
    asked += crawl(job, routes)
    assert [asked.count(f"{OTHER}/{path}") for path in "abc"] == [1, 1, 0]
    assert f"{OTHER}/a" in [line[3] for line in logged(job / "latest")]


def test_a_checkpoints_retired_queues_are_judged_by_todays_budget(tmp_path):
    async def take(running, asked):
        if not running.has_work:
            await running.checkpoint("spent")

    crawl(tmp_path, ROUTES, each_round=take, ARCHIVE_QUEUE_BUDGET=2, **ONE_AT_A_TIME)
    rest = crawl(tmp_path, ROUTES)
    assert "/late" in rest
    assert crawl(tmp_path, ROUTES, ARCHIVE_CHECKPOINT="spent") == rest


def test_a_shorter_revisit_interval_or_none_does_not_wait_for_the_old_schedule(tmp_path):
    first = crawl(tmp_path, {"/": "home"}, stop_after=3, ARCHIVE_REVISIT_INTERVAL=3600)
    assert sorted(first) == ["/", "/favicon.ico", "/robots.txt"]
    assert "/" in crawl(tmp_path, {"/": "home"}, stop_after=2, ARCHIVE_REVISIT_INTERVAL=0.05)
    crawl(tmp_path, {"/": "home"}, stop_after=2, ARCHIVE_REVISIT_INTERVAL=3600)
    assert crawl(tmp_path, {"/": "home"}) == []
    assert len(list(tmp_path.glob("2*"))) == 1


def test_a_pause_uses_up_no_time(tmp_path):
    async def pause(running, asked):
        if len(asked) == 1:
            running.paused, before = True, running.seconds
            await asyncio.sleep(0.05)
            await running.recorder.commit()
            assert running.seconds == before
            running.paused = False

    assert "/late" in crawl(tmp_path, ROUTES, each_round=pause)


def test_conditional_requests_are_refused_beside_a_writer_that_needs_every_body(tmp_path):
    with pytest.raises(ArchiveError, match="ARCHIVE_CONDITIONAL does not go with the mirror writer"):
        crawl(tmp_path, ROUTES, ARCHIVE_CONDITIONAL=1, ARCHIVE_WRITERS="warc,mirror")
    assert not list(tmp_path.glob("2*"))
