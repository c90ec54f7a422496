"""The tools against cdxj-indexer and ``warcio check``, which must be on PATH. Prints a table of ratios from one run.

example:
  python benchmarks/tools.py --pages 50000
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PAGE_WORDS = 1900  # About 14 kB.
SMALL_PAGES = 100
GETS = 2000


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def page_url(number: int) -> str:
    return f"https://www.site{number % 16}.example/section/{number % 97}/page-{number}.html"


def write_archive(folder: Path, pages: int, large_megabytes: int = 0) -> None:
    """A WARC as a crawl writes it: for each page a response, a request and metadata with 40 links."""
    from scrapy_archival.formats.http import parse_head
    from scrapy_archival.formats.outputs import CrawlInfo
    from scrapy_archival.formats.warc import WarcWriter
    from scrapy_archival.job.folder_outputs import FolderOutputs
    from scrapy_archival.model import Body, Candidate, Capture, Link

    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 11))) for _ in range(2000)]
    writer = WarcWriter(CrawlInfo(), max_size=sys.maxsize)

    def text(length: int) -> bytes:
        return " ".join(chance.choices(words, k=length)).encode()

    def write(number: int, body: Body) -> None:
        head = (
            "HTTP/1.1 200 OK\r\nServer: nginx\r\nDate: Sun, 01 Mar 2026 09:30:00 GMT\r\nContent-Type: text/html\r\n"
            f'Content-Length: {body.size}\r\nConnection: keep-alive\r\nETag: "{number}"\r\n\r\n'
        ).encode()
        capture = Capture(Candidate(page_url(number), "L", page_url(0), page_url(0)), time.time(), 0.01, 200)
        capture.request = b"GET / HTTP/1.1\r\nHost: site.example\r\nUser-Agent: benchmark\r\nAccept: */*\r\n\r\n"
        capture.head, capture.headers, capture.body, capture.payload = head, parse_head(head)[1], body, body
        capture.links = [Link(page_url(chance.randrange(pages)), "L", "a/@href") for _ in range(35)]
        capture.links += [Link(page_url(shared), "E", "img/@src") for shared in (0, 1, 2, 3, number // 2)]
        writer.write(capture, outputs)

    with FolderOutputs(folder) as outputs, tempfile.TemporaryFile() as large:
        for number in range(pages):
            write(number, Body(text(PAGE_WORDS)))
        if large_megabytes:
            megabyte = text(200_000)[: 10**6]
            large.writelines(megabyte for _ in range(large_megabytes))
            large.flush()
            write(pages, Body(file=large))


def made(folder: Path, pages: int, large_megabytes: int = 0) -> Path:
    """In another process, because a child's peak memory starts from its parent's."""
    process = multiprocessing.Process(target=write_archive, args=(folder, pages, large_megabytes))
    process.start()
    process.join()
    return next(folder.glob("warcs/*.warc.gz"))


def cost(runs: int, program: str, *arguments: object) -> Cost:
    """The best of *runs*, in CPU time."""
    path = shutil.which(program, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if not path:
        sys.exit(f"{program} is not on PATH. Install it with pip.")
    costs = []
    for _ in range(runs):
        process = subprocess.Popen([path, *map(str, arguments)], stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            sys.exit(f"{program} failed on {arguments}")
        costs.append(Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(costs)


def microseconds_per_get(warc: Path, pages: int) -> float:
    from scrapy_archival.reader import Archive

    archive = Archive(warc)
    archive.get(page_url(0))
    urls = [page_url(number) for number in random.Random(1).choices(range(pages), k=GETS)]
    start = time.process_time()
    for url in urls:
        archive.get(url)
    return (time.process_time() - start) / GETS * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pages", type=int, default=50_000, help="in the large archive")
    parser.add_argument("--record", type=int, default=1000, metavar="MB", help="the size of the large record")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small = made(Path(scratch, "small"), SMALL_PAGES)
        large = made(Path(scratch, "large"), options.pages)
        archives = {
            f"{SMALL_PAGES} pages": small,
            f"{options.pages:,} pages": large,
            f"a {options.record:,} MB record": made(Path(scratch, "record"), 4, options.record),
        }
        print(f"{'':8}{'archive':20}{'ours, s':>9}{'MB':>6}{'peer, s':>9}{'MB':>6}{'ratio':>7}  peer")
        for tool, peer in ("index", ["cdxj-indexer", "--sort"]), ("verify", ["warcio", "check"]):
            for name, warc in archives.items():
                ours, theirs = cost(options.runs, "scrapy-archival", tool, warc), cost(options.runs, *peer, warc)
                figures = "".join(f"{seconds:9.2f}{megabytes:6.0f}" for seconds, megabytes in (ours, theirs))
                print(f"{tool:8}{name:20}{figures}{theirs.seconds / ours.seconds:7.1f}  {' '.join(peer)}")
        commands = [["scrapy-archival", tool] for tool in ("index", "verify", "wacz", "convert", "links")]
        for command in [["arcreader"], *commands]:
            print(f"start of {command[-1]}: {cost(options.runs, *command, '--help').seconds:.2f} s")
        print(f"Archive.get among {options.pages:,} pages: {microseconds_per_get(large, options.pages):.0f} µs")


if __name__ == "__main__":
    main()
