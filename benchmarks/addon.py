"""A stock spider with and without the add-on, on nginx on loopback. Prints ratios from one run.

Needs what crawl.py needs.

example:
  python benchmarks/addon.py --hosts 2
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import crawl
import lab
import scrapy
from scrapy.http import Response

ADDON = 'ADDONS={"scrapy_archival.Addon": 100}'
RUNS = {
    "stock": [],
    "add-on": [ADDON],
    "frontier": [ADDON, "SCHEDULER=scrapy_archival.Scheduler", "ARCHIVE_DELAY_FACTOR=0"],
}


class Titles(scrapy.Spider):
    name = "titles"

    def __init__(self, seeds: str) -> None:
        super().__init__(start_urls=Path(seeds).read_text().split())

    def parse(self, response: Response) -> Iterator[dict[str, Any]]:
        yield {"url": response.url, "title": response.css("title::text").get()}


def run_spider(seeds: Path, settings: Sequence[str], folder: Path) -> lab.Cost:
    command = ["scrapy", "runspider", Path(__file__).resolve(), "-a", f"seeds={seeds}", "-O", "items.jsonl"]
    return lab.measure([*command, *(f"--set={setting}" for setting in ("LOG_LEVEL=WARNING", *settings))], folder)


def compare(runs: Mapping[str, Sequence[str]], description: str | None) -> None:
    """Run the spider with each list of settings. Every run must give the items of the first."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hosts", type=int, default=6, choices=range(1, 17), metavar="1..16")
    options = parser.parse_args()
    lab.isolate()
    pages = [path.relative_to(crawl.SQLITE_DOCS) for path in sorted(crawl.SQLITE_DOCS.rglob("*.html"))]
    print(f"{'run':12}{'items':>7}{'items/s':>9}{'ratio':>8}{'CPU s':>7}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as scratch, crawl.web("small", Path(scratch)) as sites:
        seeds, first = Path(scratch, "seeds.txt"), None
        lab.keep_bytecode(Path(scratch))
        seeds.write_text(sites[0])
        for name, settings in runs.items():
            run_spider(seeds, settings, Path(scratch, "warm-up", name))
        seeds.write_text("\n".join(f"{site}{page}" for page in pages for site in sites[: options.hosts]))
        for name, settings in runs.items():
            cost = run_spider(seeds, settings, Path(scratch, name))
            items = sorted(Path(scratch, name, "items.jsonl").read_text().splitlines())
            first = first or (items, cost.seconds)
            if items != first[0]:
                sys.exit(f"The {name} run gave other items than the first")
            rate, ratio = len(items) / cost.seconds, first[1] / cost.seconds
            print(f"{name:12}{len(items):7}{rate:9.1f}{ratio:7.2f}x{cost.cpu:7.1f}{cost.megabytes:9.0f}", flush=True)


if __name__ == "__main__":
    compare(RUNS, __doc__)
