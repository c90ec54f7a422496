"""Random crawls by several owners, who join, leave and crash, on each store."""

import random
from collections import Counter, defaultdict

import pytest

from scrapy_archival.frontier.store import FRONT
from tests.frontier.owners import PAUSE


def random_web(chance, hosts=7, size=250):
    """The links of each page. All can be reached from the first."""
    urls = [f"h{chance.randrange(hosts)}/{number}" for number in range(size)]
    web = {url: chance.sample(urls, 3) for url in urls}
    for number in range(1, size):
        web[urls[chance.randrange(number)]].append(urls[number])
    return web


class Simulation:
    def __init__(self, world, seed, *, crashes):
        self.world, self.chance, self.crashes = world, random.Random(seed), crashes
        self.web = random_web(self.chance)
        self.options = {"active_queues": self.chance.choice([1, 3, 100]), "session_budget": self.chance.choice([4, 99])}
        self.turns = defaultdict(list)
        self.unsaved = defaultdict(list)
        self.stored = Counter()
        self.rested = defaultdict(float)
        self.owners = [world.join(**self.options)]
        self.owners[0].add(next(iter(self.web)))
        self.commit(self.owners[0])

    def run(self):
        steps = {self.begin: 40, self.end: 40, self.commit: 15, self.join: 0.4, self.leave: 0.3}
        steps[self.crash] = 0.6 * self.crashes
        for _ in range(30_000):
            self.world.now += self.chance.random() / 10
            owner = self.chance.choice(self.owners)
            self.chance.choices(list(steps), list(steps.values()))[0](owner)
            if owner in self.owners and not owner.frontier.has_work:
                self.commit(owner)
                return
        pytest.fail("the job does not end")

    def begin(self, owner):
        if turn := owner.begin():
            queue, entry = turn
            assert self.world.now >= self.rested[queue.name] - 0.001, "asked early, or by two at once"
            stored = owner.store.head(queue.name, FRONT, 300)
            done = {*self.unsaved[owner], entry.url}
            assert all(other[:2] > entry[:2] for other in stored if other.url not in done), "out of order"
            self.rested[queue.name] = float("inf")
            self.turns[owner].append(turn)

    def end(self, owner):
        if turns := self.turns[owner]:
            turn = queue, entry = turns.pop(self.chance.randrange(len(turns)))
            again = self.chance.random() < 0.1
            owner.end(turn, *([] if again else self.web[entry.url]), pause=PAUSE, again=again)
            self.rested[queue.name] = self.world.now + PAUSE
            self.unsaved[owner] += [] if again else [entry.url]

    def commit(self, owner, **options):
        owner.commit(**options)
        self.stored.update(self.unsaved.pop(owner, []))

    def join(self, _):
        if len(self.owners) < 4:
            self.owners.append(self.world.join(**self.options))

    def leave(self, owner):
        if len(self.owners) > 1 and not self.turns[owner]:
            self.commit(owner, leaving=True)
            self.owners.remove(owner)

    def crash(self, owner):
        if self.chance.random() < 0.5:  # Between the commit point and the exchange
            owner.save()
            self.stored.update(self.unsaved.pop(owner, []))
        for queue, _ in self.turns[owner]:
            self.rested[queue.name] = self.world.now
        self.owners[self.owners.index(owner)] = self.world.restart(owner, **self.options)
        self.world.now += PAUSE  # Redis would count this pause by its own clock, which the simulation's outruns.


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_each_url_is_stored_once_in_order_and_politely_before_any_owner_ends(world, seed, crashes):
    simulation = Simulation(world, seed, crashes=crashes)
    simulation.run()

    assert simulation.stored == Counter(simulation.web.keys())
    assert simulation.owners[0].store.exchange(0, world.now).queued == 0
