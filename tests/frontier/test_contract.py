"""What the frontier may count on, whichever store it has."""

import time

import pytest

from scrapy_archival.frontier.facts import Facts
from scrapy_archival.frontier.sharing import fair_share
from scrapy_archival.frontier.store import (
    FRONT,
    NORMAL,
    PREREQUISITE,
    REPEAT,
    UNLIMITED,
    URGENT,
    Count,
    Entry,
    Peer,
)
from tests.frontier.owners import PAUSE


def pages(hosts, each=1):
    return [f"h{host}/{page}" for page in range(each) for host in range(hosts)]


@pytest.mark.parametrize(
    "fields",
    [
        ("a.example", "key", "http://a.example/é", "LLE", "http://a.example/", "http://a.example/", False, 0, ""),
        ("www.a.example", "http://a.example/p?q", "https://www.a.example/p?q", "", "", "", False, 0, ""),
        ("[::1]:80", "u", "u", "", '"[::1]:80"\\', "\x01\n~", True, 3, '{"body": "\\u0001"}'),
        ("u", "http://u/\U0001f600", "http://u/\x7f", "", "", "", False, 0, ""),
    ],
)
def test_an_entry_comes_back_as_it_went_in(world, fields):
    owner = world.join()
    entry = Entry(URGENT, owner.frontier.next_seq(), *fields)
    owner.frontier.add([entry])
    owner.commit()

    assert owner.store.head(entry.queue, FRONT, 5) == [entry]
    assert owner.store.unseen([entry.key, "other"]) == {"other"}


def test_the_seen_set_keeps_every_key_as_it_grows(world):
    owner, keys = world.join(), [f"key {number}" for number in range(6000)]
    for start in range(0, 3000, 500):
        owner.frontier.batch.seen.update(keys[start : start + 500])
        owner.commit()

    assert owner.store.unseen(keys) == set(keys[3000:])


def test_entries_go_by_priority_and_then_by_discovery_whoever_found_them(world):
    first, second = world.join(), world.join()
    for owner, url, priority in [
        (second, "h/1", NORMAL),
        (first, "h/2", NORMAL),
        (second, "h/3", NORMAL),
        (first, "h/late", 7),
        (first, "h/embed", URGENT),
        (second, "h/again", REPEAT),
        (second, "h/robots", PREREQUISITE),
    ]:
        owner.add(url, priority=priority)
        world.settle(owner, first, second, rounds=1)

    assert world.drain(first, second) == ["h/robots", "h/again", "h/embed", "h/1", "h/2", "h/3", "h/late"]


def test_a_url_is_queued_once_unless_it_is_forced(world):
    holder, other = world.join().start(), world.join(active_queues=0)
    other.add("h/1", "h/1")
    world.settle(other, holder)
    holder.add("h/1", "h/2")
    other.add("h/2", "h/3")
    other.add("h/1", force=True)

    assert sorted(world.drain(other, holder)) == ["h/1", "h/1", "h/2", "h/3"]


def test_queues_of_lower_precedence_are_leased_first(world):
    owner = world.join(active_queues=1)
    owner.frontier.set_precedence("h2", 1)
    owner.frontier.set_precedence("h0", 9)
    owner.add(*pages(3))
    owner.commit()

    assert owner.hosts == {"h2"}


@pytest.mark.parametrize(("hosts", "shares"), [(12, [4, 4, 4]), (4, [1, 1, 2]), (2, [0, 1, 1])])
def test_newcomers_get_an_even_share(world, hosts, shares):
    owners = [world.join().start()]
    owners[0].add(*pages(hosts, 2))
    world.settle(*owners)
    owners += [world.join().start(), world.join().start()]
    world.settle(*owners)

    assert sorted(len(owner.hosts) for owner in owners) == shares
    assert len(set().union(*(owner.hosts for owner in owners))) == hosts


@pytest.mark.parametrize(
    ("peers", "waiting", "share"),
    [
        ([], 5, UNLIMITED),
        ([(1, 0, False)], 5, UNLIMITED),
        ([(1, 0, True), (2, 0, True)], 5, 3),
        ([(1, 0, True), (2, 1, True)], 0, 0),
        ([(1, 2, False), (2, 0, True)], 4, 0),
        ([(1, 0, True), (2, 2, False)], 4, 6),
    ],
)
def test_fair_share(peers, waiting, share):
    assert fair_share([Peer(*peer, busy=True) for peer in peers], 1, waiting) == share


def test_a_queue_is_handed_over_between_requests_and_with_its_pause(world):
    giver = world.join().start()
    giver.add(*pages(2, 2))
    giver.commit()
    turns = [giver.begin(), giver.begin()]
    taker = world.join().start()
    world.settle(giver, taker)
    assert not taker.hosts

    for turn in turns:
        giver.end(turn, pause=30)
    rested = world.now + 30
    world.settle(giver, taker, rounds=1)

    (queue,) = taker.frontier.queues.values()
    assert rested - 0.0001 <= queue.wake < rested + 3  # SQLite's JSON rounds to 15 digits.
    assert (queue.size, queue.spent, queue.pause) == (1, 1, 30)


def test_nobody_ends_while_another_owner_has_work_or_is_feeding(world):
    idle, worker = world.join().start(), world.join()
    world.settle(worker, idle)
    assert idle.frontier.has_work, "the worker has not read its seeds yet"

    worker.start().commit(feeding=True)
    idle.commit()
    assert idle.frontier.has_work

    worker.add("h/1")
    world.settle(worker, idle)
    worker, idle = (worker, idle) if worker.hosts else (idle, worker)
    turn = worker.begin()
    world.settle(worker, idle)
    assert idle.frontier.has_work

    worker.end(turn)
    world.settle(worker, idle, rounds=1)
    assert not idle.frontier.has_work


def test_an_idle_owner_asks_for_work_soon_and_then_less_often(world):
    idle, _ = world.join().start(), world.join()
    idle.commit()
    assert idle.frontier.next_wake == pytest.approx(world.now + 0.05, abs=0.001)
    world.now += 0.06
    assert idle.start().frontier.wants_commit

    world.settle(idle, rounds=8)
    assert idle.frontier.next_wake > world.now + 1
    assert not idle.start().frontier.wants_commit


def test_an_owner_that_leaves_gives_up_its_queues_at_once(world):
    leaver, stayer = world.join().start(), world.join().start()
    leaver.add(*pages(4))
    world.settle(leaver, stayer)
    stayer.add(*pages(4, 2))
    stayer.commit()
    leaver.commit(leaving=True)

    assert sorted(world.drain(stayer)) == sorted(pages(4, 2))


def test_only_a_dead_owners_queues_are_taken_back_and_they_rest_first(world):
    victim, survivor = world.join().start(), world.join().start()
    victim.add(*pages(4))
    world.settle(victim, survivor)
    lost, kept = victim.hosts, survivor.hosts
    survivor.add(f"{min(lost)}/offered")
    survivor.commit()

    heir = world.restart(victim).start()
    died = world.now
    heir.commit()

    assert (heir.hosts, survivor.hosts) == (lost, kept)
    assert min(queue.wake for queue in heir.frontier.queues.values()) > died + PAUSE / 2
    assert sorted(world.drain(heir, survivor)) == sorted([*pages(4), f"{min(lost)}/offered"])


def test_a_fact_that_another_owner_changes_is_fresh_after_the_next_commit(world):
    writer, reader = world.join(), world.join()
    written, read, heard = Facts(writer.frontier, "cookies"), Facts(reader.frontier, "cookies"), []
    read.watch("a", heard.append)
    written.watch("a", pytest.fail)
    for value in ("1", "é\n2", ""):
        read.get("a")
        written.set("a", value)
        world.settle(writer, reader)
        assert read.get("a") == value

    assert heard == ["1", "é\n2", ""]


def test_a_newcomer_knows_all_facts_from_the_start(world):
    writer = world.join()
    facts = Facts(writer.frontier, "prefix")
    for number in range(1200):
        facts.set(str(number))
    writer.commit()

    read = Facts(world.join().frontier, "prefix")
    assert all(read.has(str(number)) for number in range(1200))


def test_what_quotas_count_adds_up_over_owners(world):
    owners = [world.join(), world.join()]
    for owner in owners:
        owner.frontier.batch.counts["used by host", "h"] = Count(2, 10**15 + 1)
        owner.commit()

    assert owners[0].store.count("used by host", "h") == Count(4, 2 * 10**15 + 2)
    assert owners[0].store.count("used by host", "other") == Count()


def test_a_postponed_entry_keeps_the_job_going_and_comes_when_it_is_due(world):
    owner = world.join().start()
    owner.frontier.batch.postponed.append((world.now + 3600, owner.entry("h/late", force=True)))
    owner.frontier.batch.postponed.append((world.now + 0.01, owner.entry("h/soon", force=True)))
    owner.commit()
    time.sleep(0.02)  # Redis goes by its own clock.
    world.settle(owner)

    assert owner.fetch_ready() == ["h/soon"]
    world.settle(owner)
    assert owner.frontier.has_work


@pytest.mark.parametrize("revival", ["by the operator", "by a prerequisite"])
def test_a_retired_queue_keeps_its_entries_until_it_is_revived(world, revival):
    owner = world.join().start()
    owner.add("h/1")
    owner.commit()
    owner.frontier.retire(owner.frontier.queues["h"], "its budget is spent")
    owner.add("h/2")
    assert world.drain(owner) == []
    assert owner.frontier.last_update.queued == 2

    if revival == "by the operator":
        owner.frontier.batch.revived.append("h")
    else:
        owner.add("h/robots", priority=PREREQUISITE)
    assert world.drain(owner)[-2:] == ["h/1", "h/2"]
    owner.commit()
    assert owner.frontier.last_update.queued == 0


def test_memory_holds_only_the_head_of_a_long_queue(world):
    owner, urls = world.join().start(), pages(1, 4000)
    owner.add(urls[0])
    owner.commit()
    owner.add(*urls)
    owner.commit()

    fetched, queue = [], owner.frontier.queues["h0"]
    while turn := owner.begin():
        assert len(queue.head) <= 1024
        fetched.append(owner.end(turn))
    assert fetched == urls


def test_long_queues_make_way_for_those_that_wait(world):
    owner, fetched = world.join(active_queues=1, session_budget=3), []
    owner.add(*pages(3, 9))
    for _ in range(9):
        world.settle(owner, rounds=1)
        fetched.append(owner.end(owner.begin()))

    assert {url.partition("/")[0] for url in fetched} == {"h0", "h1", "h2"}
