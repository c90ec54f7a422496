"""What only a store on another machine has to stand: lost leases, lost replies and a server that goes away."""

import shutil
import time
from contextlib import closing

import pytest
import redis

from scrapy_archival.errors import ArchiveError
from scrapy_archival.frontier.facts import Facts
from scrapy_archival.frontier.redis_server import RedisServer
from scrapy_archival.frontier.store import Count
from tests.frontier.owners import RedisWorld
from tests.support.programs import wait_for
from tests.support.redis import Redis


@pytest.fixture
def server(tmp_path):
    with Redis(tmp_path / "redis") as running:
        yield running


@pytest.fixture
def world(server, tmp_path):
    with closing(RedisWorld(tmp_path, server.url)) as made:
        yield made


def holding(world, *urls):
    owner = world.join().start()
    owner.add(*urls)
    owner.commit()
    return owner


def test_a_fenced_node_fetches_nothing_and_loses_no_outlinks(world):
    world.server.lease = 0.3
    frozen = holding(world, "h/1", "h/2", "h/3")
    frozen.end(frozen.begin(), "h/sealed", "other/sealed")
    turn = frozen.begin()
    world.server.lease = 60
    heir = world.join().start()
    wait_for(lambda: world.settle(heir, rounds=1) or heir.hosts)
    assert not frozen.frontier.may_fetch(turn[0], world.now)

    wanted = frozen.save()
    frozen.add("h/unsealed")
    frozen.frontier.saved(frozen.store.exchange(wanted, world.now))
    assert not frozen.frontier.queues
    frozen.end(turn, "h/late")
    frozen.commit()
    assert not frozen.frontier.may_fetch(turn[0], world.now)
    frozen.commit(leaving=True)

    assert sorted(world.drain(heir)) == ["h/1", "h/2", "h/3", "h/late", "h/sealed", "h/unsealed", "other/sealed"]


def test_no_queue_is_given_out_once_the_lease_is_in_doubt(world):
    owner = holding(world, "h/1")
    world.now += 41
    assert (owner.begin(), owner.frontier.next_wake) == (None, None)

    owner.commit()
    assert owner.fetch_ready() == ["h/1"]


def test_a_node_pauses_while_redis_is_away_and_keeps_its_hosts(world, server):
    world.server.lease = 2
    owner, other = holding(world, "h/1", "h/2"), world.join(active_queues=0)
    facts = Facts(owner.frontier, "command")
    turn = owner.begin()
    server.kill()

    owner.end(turn, "h/3")
    owner.frontier.batch.counts["used by crawl", ""] = Count(1, 5)
    facts.set("1", "pause")
    owner.commit()
    assert (owner.begin(), owner.frontier.has_work, owner.frontier.wants_commit) == (None, True, False)
    assert (facts.reload("1"), facts.reload("2")) == ("pause", "")
    assert owner.store.count("used by crawl", "") == Count(1, 5)
    time.sleep(2)
    server.start()

    other.commit()
    assert world.drain(owner, other) == ["h/2", "h/3"]
    assert other.store.count("used by crawl", "") == Count(1, 5)


def test_replies_that_go_missing_double_no_count_and_strand_no_queue(world, monkeypatch):
    read_reply = world.server.client.parse_response

    def lose_reply_with(word):
        def parse_response(*arguments, **options):
            if word in str(reply := read_reply(*arguments, **options)):
                raise redis.TimeoutError
            return reply

        monkeypatch.setattr(world.server.client, "parse_response", parse_response)

    owner = world.join().start()
    owner.add("h/1")
    owner.frontier.batch.counts["used by crawl", ""] = Count(1, 5)
    for word in ("peers", "leased"):
        lose_reply_with(word)
        owner.commit()
        assert not owner.hosts
    monkeypatch.undo()

    assert world.drain(owner) == ["h/1"]
    assert owner.store.count("used by crawl", "") == Count(1, 5)


def go_back_after(server, action):
    """As after a power cut, Redis comes back without what *action* did."""
    server.kill()
    shutil.copytree(server.folder, backup := server.folder.with_name("backup"))
    server.start()
    action()
    server.kill()
    shutil.copytree(backup, server.folder, dirs_exist_ok=True)
    server.start()


def test_what_redis_forgets_of_its_last_moments_is_shipped_again(world, server):
    owner = holding(world, "h/1")

    def fetch_one():
        owner.commit()
        owner.end(owner.begin(), "h/2", "new/1")
        Facts(owner.frontier, "prefix").set("new")
        owner.commit()

    go_back_after(server, fetch_one)

    assert sorted(world.drain(owner)) == ["h/1", "h/2", "new/1"]
    assert Facts(world.join().frontier, "prefix").has("new")


def test_a_node_stops_when_redis_has_forgotten_more_and_goes_on_when_run_again(world, server):
    owner = holding(world, "h/1")
    go_back_after(server, lambda: world.settle(owner, rounds=70))

    with pytest.raises(ArchiveError, match="without much of this node's work"):
        world.settle(owner)
    assert world.drain(world.restart(owner)) == ["h/1"]


def test_a_node_stops_when_the_job_is_gone_or_another_has_taken_its_name(world, server):
    first = world.join()
    second = world.join(first.name)
    with pytest.raises(ArchiveError, match="copy of this ARCHIVE_DIR"):
        first.commit()

    server.client.flushall()
    with pytest.raises(ArchiveError, match="no longer has this launch"):
        second.commit()


def test_a_new_launch_replaces_only_one_that_no_node_is_at(world, server):
    owner = holding(world, "h/1")
    assert world.server.choose_launch(new=True) == world.launch

    owner.commit(leaving=True)
    assert world.server.choose_launch(new=False) == world.launch
    launch = world.server.choose_launch(new=True)
    assert world.server.choose_launch(new=True) == launch != world.launch
    assert not server.client.keys(f"*{world.launch}*")


def test_a_payload_is_an_original_for_others_only_once_its_file_is_closed(world):
    writer, reader = world.join(), world.join()
    writer.database.execute("INSERT INTO files (name, closed) VALUES ('a.warc.gz', false)")
    writer.database.execute("INSERT INTO payloads VALUES ('sha1:A', 7, 'url', 'date', 'id', 'a.warc.gz', 0)")
    world.settle(writer, reader)
    assert reader.store.originals(["sha1:A"]) == []

    writer.database.execute("UPDATE files SET closed = true")
    world.settle(writer, reader)
    assert reader.store.originals(["sha1:A", "sha1:B"]) == [["sha1:A", 7, "url", "date", "id"]]


@pytest.mark.parametrize(
    "url",
    [
        "http://:secret@127.0.0.1/",
        "redis://:secret/more@127.0.0.1/",
        "redis://:12?secret@127.0.0.1/",
        "redis://:secret@127.0.0.1:port/",
        "redis://:secret@127.0.0.1/?lease=1",
        "redis://:secret@127.0.0.1/?lease=nan",
        "redis://:secret@127.0.0.1/?leese=30",
    ],
)
def test_a_wrong_url_is_refused_without_being_shown(url):
    with pytest.raises(ArchiveError, match="not a Redis URL") as refusal:
        RedisServer(url, "job")
    assert "secret" not in str(refusal.value)
