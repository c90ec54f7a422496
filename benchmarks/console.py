"""The console: how long its pages take on a large job, and what watching costs a crawl.

The large job is a real one whose state and crawl.log are then filled to the size asked for: as many URLs done as
queued. The watcher asks for the job's page every two seconds, as a browser does.

example:
  python benchmarks/console.py --urls 1000000
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import lab
import requests
from requests.auth import HTTPDigestAuth

from scrapy_archival.formats.crawl_log import log_line
from scrapy_archival.formats.layout import CRAWL_LOG
from scrapy_archival.job.directory import Job
from scrapy_archival.model import Candidate, Capture

PORT = 8443
ENGINE = f"https://127.0.0.1:{PORT}/engine"
URLS_PER_HOST = 100
CRAWLED_HOSTS = 16
REFRESH_SECONDS = 2
PAGES = {
    "jobs": "",
    "overview": "/job/job",
    "hosts": "/job/job/hosts",
    "a host's queue": "/job/job/queue?name=host7.example",
    "seeds": "/job/job/seeds",
    "crawl log": "/job/job/log",
    "crawl log, searched in vain": "/job/job/log?q=nowhere",
    "steer": "/job/job/steer",
    "why, a queued URL": "/job/job/why?url=http://host7.example/queued/7",
    "why, an unknown URL": "/job/job/why?url=http://host7.example/nowhere",
    "reports and files": "/job/job/launches",
}
EXCLUSION = "/job/job/steer?pattern=/queued/.*7$"
COUNT_REFRESH_SECONDS = 0.2
# An endless site. It runs in a process of its own, and answers on every loopback address.
SITE = """
import asyncio
async def serve(reader, writer):
    while request := await reader.read(65536):
        number = int("0" + "".join(filter(str.isdigit, request.split()[1].decode())))
        body = "".join(f"<a href=/{4 * number + n}>link</a>" for n in range(1, 5)).ljust(14_000).encode()
        writer.write(b"HTTP/1.1 200 OK\\r\\nContent-Type: text/html\\r\\nContent-Length: 14000\\r\\n\\r\\n" + body)
async def main():
    await (await asyncio.start_server(serve, "0.0.0.0", 80)).serve_forever()
asyncio.run(main())
"""
SEEDS = ",".join(f"http://{lab.address(number)}/0" for number in range(CRAWLED_HOSTS))


def fill(folder: Path, urls: int) -> None:
    hosts = urls // URLS_PER_HOST
    numbers = f"""WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {urls}),
        urls AS (SELECT n, 'host' || (n % {hosts}) || '.example' AS host FROM numbers)"""
    queued, done = (f"'http://' || host || '/{kind}/' || n" for kind in ("queued", "done"))
    with Job.existing(folder) as job, job.db.transaction():
        for statement in (
            f"INSERT INTO entries SELECT 0, n, host, NULL, {queued}, 'L', {done}, '', 0, 0, '' FROM urls ORDER BY host",
            f"INSERT INTO seen SELECT {queued} FROM urls UNION ALL SELECT {done} FROM urls ORDER BY 1",
            f"INSERT INTO queues (name, size) SELECT host, {URLS_PER_HOST} FROM urls WHERE n < {hosts}",
            f"INSERT INTO seeds SELECT {done}, {done}, '' FROM urls WHERE n < {hosts}",
            f"""INSERT INTO results (key, launch, url, hops, via, seed, status, note, time, file, offset)
                SELECT {done}, 1, {done}, '', '', '', 200, '', 0, '', 0 FROM urls ORDER BY 1""",
        ):
            job.db.execute(f"{numbers} {statement}")
    with (folder / "latest" / CRAWL_LOG).open("ab") as log:
        for number in range(urls):
            site = f"http://host{number % hosts}.example"
            capture = Capture(Candidate(f"{site}/done/{number}", "LL", f"{site}/", f"{site}/"), status=200)
            log.write(log_line(capture, time.time(), 1))


def get(session: requests.Session, path: str, accept: str = "text/html") -> tuple[float, int]:
    """The milliseconds taken, and the status."""
    began = time.monotonic()
    response = session.get(ENGINE + path, headers={"Accept": accept})
    return 1000 * (time.monotonic() - began), response.status_code


def page_times(session: requests.Session, jobs: Path, urls: int) -> None:
    lab.measure(lab.archive_command(SEEDS, {"ARCHIVE_MAX_DOCUMENTS": 100}), jobs)
    fill(jobs / "job", urls)
    assert "host7.example" in session.get(f"{ENGINE}/job/job/hosts?q=host7.", headers={"Accept": "text/html"}).text
    print(f"{urls:,} URLs done and as many queued, over {urls // URLS_PER_HOST:,} hosts; the median of five")
    asked = [(name, path, "text/html") for name, path in PAGES.items()] + [
        ("REST status", "/job/job", "application/json")
    ]
    for name, path, accept in asked:
        times, statuses = zip(*(get(session, path, accept) for _ in range(5)), strict=True)
        assert set(statuses) == {200}, (path, statuses)
        print(f"  {name}: {statistics.median(times):,.0f} ms", flush=True)
    slowest, whole = map(statistics.median, zip(*(count_times(session) for _ in range(5)), strict=True))
    print(
        f"  steer, while it counts an exclusion's matches: {slowest:,.0f} ms; the number is there after {whole:,.0f} ms"
    )


def count_times(session: requests.Session) -> tuple[float, float]:
    """The milliseconds of the slowest page, and of them all until one has the number."""
    began, slowest = time.monotonic(), 0.0
    while True:
        asked = time.monotonic()
        text = session.get(ENGINE + EXCLUSION, headers={"Accept": "text/html"}).text
        slowest = max(slowest, time.monotonic() - asked)
        if "This would drop" in text:
            return 1000 * slowest, 1000 * (time.monotonic() - began)
        assert "Counting" in text
        time.sleep(COUNT_REFRESH_SECONDS)


def cost_of_watching(session: requests.Session, jobs: Path, documents: int, rounds: int) -> None:
    def watch(name: str, ended: threading.Event) -> None:
        while not ended.wait(REFRESH_SECONDS):
            get(session, f"/job/{name}")

    costs: dict[bool, list[lab.Cost]] = {False: [], True: []}
    for number in range(2 * rounds):
        name, is_watched, ended = f"run{number}", bool(number % 2), threading.Event()
        if is_watched:
            threading.Thread(target=watch, args=(name, ended)).start()
        try:
            command = lab.archive_command(SEEDS, {"ARCHIVE_DIR": name, "ARCHIVE_MAX_DOCUMENTS": documents})
            costs[is_watched].append(lab.measure(command, jobs))
        finally:
            ended.set()
    print(f"A crawl of {documents:,} URLs, watched against unwatched; the best of {rounds} each")
    for label, field in ("time", "seconds"), ("processor time", "cpu"):
        alone, watched = (min(getattr(cost, field) for cost in costs[key]) for key in (False, True))
        print(f"  {label}: {watched:.2f} s against {alone:.2f} s, {watched / alone - 1:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--urls", type=int, default=1_000_000, help="the size of the large job")
    parser.add_argument("--documents", type=int, default=30_000, help="the size of the watched crawl")
    parser.add_argument("--rounds", type=int, default=3, help="of the watched crawl; 0 leaves it out")
    options = parser.parse_args()
    lab.isolate()
    with tempfile.TemporaryDirectory() as name, requests.Session() as session:
        jobs = Path(name)
        session.auth, session.trust_env = HTTPDigestAuth("admin", "admin"), False
        session.verify = str(jobs / ".console/certificate.pem")
        console = ["scrapy-archival", "console", "-a", "admin:admin", "-j", jobs, "-p", PORT]
        with lab.serving([sys.executable, "-c", SITE], 80, jobs), lab.serving(console, PORT, jobs):
            page_times(session, jobs, options.urls)
            if options.rounds:
                cost_of_watching(session, jobs, options.documents, options.rounds)


if __name__ == "__main__":
    main()
