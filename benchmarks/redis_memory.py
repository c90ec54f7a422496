"""How much of Redis's memory a queued URL, a seen URL and a stored payload take. redis-server must be on PATH.

example:
  python benchmarks/redis_memory.py --urls 500000
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

from scrapy_archival.frontier.database import Database, rows_of
from scrapy_archival.frontier.frontier import Frontier
from scrapy_archival.frontier.redis_server import RedisServer
from scrapy_archival.frontier.redis_store import RedisStore
from scrapy_archival.frontier.store import NORMAL, Entry
from scrapy_archival.job import schema
from scrapy_archival.job.commit import Payload
from scrapy_archival.settings import Config
from scrapy_archival.urls import authority
from scrapy_archival.urls.canonical import SeenKey

URLS_PER_HOST = 500
AT_ONCE = 10_000


def page_url(number: int) -> str:
    """About 75 characters."""
    host = f"www.site{number // URLS_PER_HOST}.example"
    return f"https://{host}/section/{number % 97}/the-title-of-an-article-{number:09}.html"


class Node:
    def __init__(self, server: RedisServer, database: Database) -> None:
        self.database = database
        self.store = RedisStore(server, server.choose_launch(new=False), database, "node", 0.0)
        self.store.join(time.time())
        self.frontier = Frontier(self.store, active_queues=0)
        self.key_of = SeenKey(Config().canonicalise)

    def see(self, numbers: range) -> None:
        self.frontier.batch.seen.update(f"done {page_url(number)}" for number in numbers)

    def queue(self, numbers: range) -> None:
        for number in numbers:
            url, via = page_url(number), page_url(number - number % 10)
            host, seq = authority(url), self.frontier.next_seq()
            self.frontier.add([Entry(NORMAL, seq, host, self.key_of(url), url, "LLL", via, f"https://{host}/")])

    def store_payloads(self, numbers: range) -> None:
        file, date = f"{numbers.start}.warc.gz", "2026-03-01T09:30:00.123456Z"
        payloads = [
            Payload(f"sha1:{number:032}", 2**31, page_url(number), date, f"<{uuid.uuid4().urn}>", file, 0)
            for number in numbers
        ]
        self.database.execute_rows(f"INSERT INTO payloads {rows_of(len(Payload._fields))}", payloads)
        self.database.execute("INSERT INTO files (name, closed) VALUES (?, true)", file)

    def commit(self) -> None:
        """As a node's last commit does, so that all payloads are shared, but with the job left unfinished."""
        batch, _ = self.frontier.seal(time.time(), leaving=True, feeding=True)
        self.store.save(batch, time.time())
        self.frontier.saved(self.store.exchange(0, time.time()))


def measure(folder: Path, urls: int) -> dict[str, float]:
    server = RedisServer(f"unix://{folder}/redis.sock", "benchmark")
    with closing(server), closing(Database(folder / "job.sqlite")) as database:
        schema.create(database)
        node, sizes = Node(server, database), {}
        for name, add in {"seen": node.see, "queued": node.queue, "payload": node.store_payloads}.items():
            before = server.client.info()["used_memory"]
            for start in range(0, urls, AT_ONCE):
                add(range(start, min(start + AT_ONCE, urls)))
                node.commit()
            server.client.connection_pool.disconnect()  # The connection's buffers are not the job's.
            sizes[name] = (server.client.info()["used_memory"] - before) / urls
        return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--urls", type=int, default=500_000)
    urls = parser.parse_args().urls
    with tempfile.TemporaryDirectory() as folder:
        command = ["redis-server", "--port", "0", "--unixsocket", f"{folder}/redis.sock", "--save", ""]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            try:
                while process.poll() is None and not Path(folder, "redis.sock").exists():
                    time.sleep(0.05)
                sizes = measure(Path(folder), urls)
            finally:
                process.kill()
    print(f"{'':8}{'bytes':>8}{'100 million':>14}{'a billion':>12}")
    for name, size in sizes.items():
        print(f"{name:8}{size:8.1f}{size / 10:11.1f} GB{size:9.0f} GB")


if __name__ == "__main__":
    main()
