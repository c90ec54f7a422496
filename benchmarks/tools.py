"""The tools against cdxj-indexer and ``warcio check``, which must be on PATH. Prints a table of ratios from one run.

Needs Debian's time.

example:
  python benchmarks/tools.py --pages 50000
"""

from __future__ import annotations

import argparse
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

import lab

PAGE_WORDS = 1900  # About 14 kB.
SMALL_PAGES = 100
SHORT_RUNS = 5
GETS = 2000
TOOLS = ("index", "verify", "wacz", "convert", "links", "hoppath", "bundle")


def page_url(number: int) -> str:
    return f"https://www.site{number % 16}.example/section/{number % 97}/page-{number}.html"


def write_archive(folder: Path, pages: int, large_megabytes: int = 0) -> Path:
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
    return next(folder.glob("warcs/*.warc.gz"))


def cost(folder: Path, runs: int, *command: object) -> lab.Cost:
    """The best of *runs*."""
    if not shutil.which(str(command[0])):
        sys.exit(f"{command[0]} is not on PATH. Install it with pip.")
    return min(lab.measure(command, folder) for _ in range(runs))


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
    parser.add_argument("--pages", type=int, default=20_000, help="in the large archive")
    parser.add_argument("--record", type=int, default=1000, metavar="MB", help="the size of the large record")
    parser.add_argument("--runs", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        lab.keep_bytecode(scratch)
        large = write_archive(scratch / "large", options.pages)
        archives = {
            f"{SMALL_PAGES} pages": (write_archive(scratch / "small", SMALL_PAGES), SHORT_RUNS),
            f"{options.pages:,} pages": (large, options.runs),
            f"a {options.record:,} MB record": (write_archive(scratch / "record", 4, options.record), options.runs),
        }
        print(f"{'':28}{'ours: s':>9}{'CPU s':>7}{'MB':>5}{'peer: s':>9}{'CPU s':>7}{'MB':>5}{'ratio':>7}{'CPU':>6}")
        for tool, peer in ("index", ["cdxj-indexer", "--sort"]), ("verify", ["warcio", "check"]):
            for name, (warc, runs) in archives.items():
                ours, theirs = cost(scratch, runs, "scrapy-archival", tool, warc), cost(scratch, runs, *peer, warc)
                figures = "".join(f"{each.seconds:9.2f}{each.cpu:7.2f}{each.megabytes:5.0f}" for each in (ours, theirs))
                ratios = f"{theirs.seconds / ours.seconds:6.1f}x{theirs.cpu / ours.cpu:5.1f}x"
                print(f"{tool:8}{name:20}{figures}{ratios}  {' '.join(peer)}", flush=True)
        for command in [["arcreader"], *(["scrapy-archival", tool] for tool in TOOLS)]:
            print(f"start of {command[-1]}: {cost(scratch, SHORT_RUNS, *command, '--help').seconds:.2f} s")
        print(f"Archive.get among {options.pages:,} pages: {microseconds_per_get(large, options.pages):.0f} µs")


if __name__ == "__main__":
    main()
