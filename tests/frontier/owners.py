"""Owners of one job, each a Frontier on a real store, under a clock that the test moves."""

import itertools
import secrets
import time

from scrapy_archival.frontier.database import Database
from scrapy_archival.frontier.frontier import Frontier
from scrapy_archival.frontier.redis_server import RedisServer
from scrapy_archival.frontier.redis_store import RedisStore
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.frontier.store import NORMAL, Entry
from scrapy_archival.job import schema

PAUSE = 0.5


class Owner:
    def __init__(self, world, database, store, name, **options):
        self.world, self.database, self.store, self.name = world, database, store, name
        self.frontier = Frontier(store, **options)

    def entry(self, url, priority=NORMAL, **fields):
        """*url* is HOST/PATH."""
        return Entry(priority, self.frontier.next_seq(), url.partition("/")[0], url, url, "L", "", "", **fields)

    def add(self, *urls, **fields):
        self.frontier.add([self.entry(url, **fields) for url in urls])

    def save(self, **options):
        batch, wanted = self.frontier.seal(self.world.now, **options)
        with self.database.transaction():
            self.store.save(batch, self.world.now)
        return wanted

    def commit(self, **options):
        self.frontier.saved(self.store.exchange(self.save(**options), self.world.now))

    def start(self):
        """Ask for a queue, as a crawl does once it has read its seeds, but fetch nothing."""
        if queue := self.frontier.next_queue(self.world.now):
            self.frontier.relist(queue)
        return self

    def begin(self):
        queue = self.frontier.next_queue(self.world.now)
        if not queue:
            return None
        entry = self.frontier.take(queue)
        self.frontier.start(queue, self.world.now)
        return queue, entry

    def end(self, turn, *links, pause=0.0, again=False):
        queue, entry = turn
        queue.pause = pause
        self.frontier.end(queue, self.world.now + pause, cost=1)
        (self.frontier.put_back if again else self.frontier.finish)(entry)
        self.add(*links)
        return entry.url

    def fetch_ready(self):
        return [self.end(turn) for turn in iter(self.begin, None)]

    @property
    def hosts(self):
        return {name for name, queue in self.frontier.queues.items() if queue.has_work}


class World:
    def __init__(self, folder):
        self.now = time.time()
        self._folder = folder
        self._databases = []

    def settle(self, *owners, rounds=3):
        for _, owner in itertools.product(range(rounds), owners):
            self.now += 1
            owner.commit()

    def drain(self, *owners):
        """The URLs that are fetched until no owner has work."""
        urls = []
        for _ in range(1000):
            self.settle(*owners, rounds=1)
            urls += [url for owner in owners for url in owner.fetch_ready()]
            if not any(owner.frontier.has_work for owner in owners):
                return urls
        raise AssertionError("the job does not end")

    def close(self):
        for database in self._databases:
            database.close()

    def database(self, name):
        path = self._folder / f"{name}.sqlite"
        is_new = not path.exists()
        self._databases.append(database := Database(path))
        database.execute("PRAGMA synchronous = OFF")
        if is_new:
            schema.create(database)
        return database


class SqliteWorld(World):
    def __init__(self, folder):
        super().__init__(folder)
        self._numbers = itertools.count(1)

    def join(self, **options):
        database, number = self.database("job"), next(self._numbers)
        store = SqliteStore(database, number)
        store.join()
        return Owner(self, database, store, number, **options)

    def restart(self, owner, **options):
        with owner.database.transaction():
            owner.store.free_leases(self.now, PAUSE, owner.name)
        return self.join(**options)


class RedisWorld(World):
    def __init__(self, folder, url, lease=60.0):
        super().__init__(folder)
        self.server = RedisServer(url, secrets.token_hex(4))
        self.server.lease = lease
        self.launch = self.server.choose_launch(new=False)

    def join(self, name=None, **options):
        name = name or secrets.token_hex(4)
        database = self.database(name)
        store = RedisStore(self.server, self.launch, database, name, PAUSE)
        store.join(self.now)
        return Owner(self, database, store, name, **options)

    def restart(self, owner, **options):
        return self.join(owner.name, **options)

    def close(self):
        super().close()
        self.server.close()
