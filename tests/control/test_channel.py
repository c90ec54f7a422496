import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from scrapy_archival.control.channel import Inbox, ask, control_folder
from scrapy_archival.control.orders import Order, OrderLog
from scrapy_archival.control.pulse import Pulse, Sample
from scrapy_archival.errors import ArchiveError
from scrapy_archival.job.directory import Job
from tests.support.programs import wait_for


@pytest.fixture
def locked(tmp_path):
    with Job(tmp_path) as job:
        job.lock()
        yield job


def test_a_request_is_answered_and_leaves_nothing(locked):
    inbox = Inbox(locked)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, locked, "exclude", target="a\nb")
        (request,) = wait_for(lambda: list(inbox.requests()))
        request.answer({"echo": json.loads(request.text)})
        assert asking.result(30) == {"echo": {"action": "exclude", "target": "a\nb"}}
    assert list(control_folder(locked).iterdir()) == []


def test_a_request_that_nobody_waits_for_is_not_carried_out(locked):
    inbox = Inbox(locked)
    (control_folder(locked) / "1.request").write_text('{"action": "terminate"}\n')
    assert list(inbox.requests()) == []
    assert list(control_folder(locked).iterdir()) == []


def test_a_client_stops_waiting_when_the_crawl_dies(locked):
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, locked, "pause")
        wait_for(lambda: list(control_folder(locked).glob("*.request")))
        locked.close()
        with pytest.raises(ArchiveError, match="is not running"):
            asking.result(30)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can steer another user's crawl")
def test_what_root_asks_belongs_to_the_user_whose_crawl_has_to_answer(locked):
    os.chown(locked.folder / "state/lock", 4711, -1)
    with ThreadPoolExecutor() as pool:
        pool.submit(ask, locked, "pause")
        (request,) = wait_for(lambda: list(control_folder(locked).glob("*.request")))
        owners = request.stat().st_uid, request.parent.stat().st_uid
        locked.close()
    assert owners == (4711, 4711)


class NodeFacts(dict):
    set = dict.__setitem__

    def reload(self, key):
        return self.get(key, "")


def test_two_nodes_that_give_orders_at_once_end_up_alike():
    facts = [NodeFacts() for _ in range(3)]
    loser, winner, bystander = map(OrderLog, facts)
    pause, exclude = Order("pause"), Order("exclude", "x")

    def share(source):
        for copy in facts:
            copy.update(source)

    loser.append(pause, 0)
    winner.append(exclude, 0)
    facts[2].update(facts[0])
    assert list(bystander.news(1)) == [pause]
    share(facts[1])
    assert list(loser.news(2)) == [exclude, pause]
    share(facts[0])
    assert list(winner.news(3)) == [pause]
    assert list(bystander.news(3)) == list(OrderLog(facts[1]).news(3)) == [exclude, pause]
    assert [list(log.news(4)) for log in (loser, winner, bystander)] == [[], [], []]


def test_the_samples_of_a_long_crawl_stay_few_and_span_it():
    pulse = Pulse()
    for second in range(20_000):
        pulse.add(Sample(second, second, 0))
    assert 100 <= len(pulse.samples) <= 200
    assert (pulse.samples[0].seconds, pulse.samples[-1].seconds) == (0, 19_999)
