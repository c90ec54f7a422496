"""A national-size frontier: admission, memory, open files and the time to resume, at one size and at ten times it.

Each size is a real job. Its seeds, one a host, are crawled, and set a cookie each. Further URLs are then admitted
as a crawl admits links, 50 to a page, through the scope, the seen set and commits. Then the crawl is resumed.

example:
  python benchmarks/scale.py --urls 10000000
"""

from __future__ import annotations

import argparse
import asyncio
import gc
import resource
import sys
import tempfile
import time
from pathlib import Path

import lab

URLS_PER_HOST = 100
LINKS_PER_PAGE = 50
PAGES_PER_COMMIT = 1000
OPEN_FILES = 1024


async def admit(folder: Path, hosts: int) -> None:
    """Print the rate over the last tenth, when the frontier is at its largest."""
    from scrapy_archival.extract import LinkFinder
    from scrapy_archival.job import launching
    from scrapy_archival.job.admission import Wish
    from scrapy_archival.job.crawl import Crawl, Surroundings
    from scrapy_archival.job.directory import Job
    from scrapy_archival.model import Candidate, Capture, Link
    from scrapy_archival.settings import Config

    def ignore(*_: object) -> None:
        pass

    with Job(folder) as job:
        job.lock()
        config = Config()
        launch, _ = launching.begin(job, config)
        around = Surroundings([], LinkFinder(), lambda _: False, ignore, sys.exit)
        crawl = Crawl(launching.open_ledger(job, launch, config), config, Wish(), around)
        gc.freeze()
        gc.set_threshold(20_000, 10, 10)
        pages, began, saving = hosts * URLS_PER_HOST // LINKS_PER_PAGE, 0.0, asyncio.create_task(asyncio.sleep(0))
        for number in range(pages):
            began = time.monotonic() if number == pages * 9 // 10 else began
            site = f"http://{lab.address(number * 7919 % hosts)}"
            page = Capture(Candidate(f"{site}/0", seed=f"{site}/0"))
            page.links = [Link(f"{site}/news/{number}/story-{n}.html", "L", "a/@href") for n in range(LINKS_PER_PAGE)]
            crawl.admission.add_links([page])
            if not number % PAGES_PER_COMMIT:
                await saving
                saving = asyncio.create_task(crawl.recorder.commit())
            await asyncio.sleep(0)
        await saving
        await crawl.close(patient=True)
        (folder / "rate").write_text(str(hosts * URLS_PER_HOST / 10 / (time.monotonic() - began)))


def one_size(urls: int, folder: Path) -> None:
    hosts = urls // URLS_PER_HOST
    seeds = folder / "seeds.txt"
    seeds.write_text("\n".join(f"http://{lab.address(number)}/0" for number in range(hosts)))
    # Stopped one short, so that the launch stays open.
    visit = lab.measure(lab.archive_command(seeds, {"ARCHIVE_MAX_DOCUMENTS": hosts - 1}), folder)
    admission = lab.measure(
        [sys.executable, Path(__file__).resolve(), "--admit", folder / "job", "--urls", urls], folder
    )
    resume = lab.measure(lab.archive_command(seeds, {"ARCHIVE_MAX_DOCUMENTS": hosts}), folder)
    going_on = lab.measure(lab.archive_command(seeds, {"ARCHIVE_MAX_DOCUMENTS": hosts + 20_000}), folder)
    state = sum(path.stat().st_size for path in (folder / "job/state").glob("job.sqlite*"))
    print(f"{urls:,} URLs queued over {hosts:,} hosts, with {OPEN_FILES} open files")
    print(f"  visiting the hosts: {hosts / visit.seconds:,.0f} hosts/s, {visit.megabytes:.0f} MB")
    print(f"  admission: {float((folder / 'job/rate').read_text()):,.0f} URLs/s, {admission.megabytes:.0f} MB")
    print(f"  resume, fetch one URL, write the reports and stop: {resume.seconds:.1f} s")
    print(f"  fetching 20,000 more: {20_000 / going_on.seconds:,.0f} URLs/s, {going_on.megabytes:.0f} MB")
    print(f"  state: {state / urls:.0f} bytes a URL", flush=True)


def many_seeds(count: int, folder: Path) -> None:
    seeds = folder / "seeds.txt"
    seeds.write_text("\n".join(f"http://{lab.address(number)}/0" for number in range(count)))
    cost = lab.measure(lab.archive_command(seeds, {"ARCHIVE_MAX_DOCUMENTS": 1}), folder)
    print(f"{count:,} seeds, each a host, read and reported: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--urls", type=int, default=10_000_000, help="the larger size")
    parser.add_argument("--admit", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.admit:
        asyncio.run(admit(options.admit, options.urls // URLS_PER_HOST))
        return
    lab.isolate()
    server = [sys.executable, Path(__file__).resolve().with_name("slow_web.py"), 1, 0]
    with lab.serving(server, 80, Path.cwd()):
        resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
        for urls in (options.urls // 10, options.urls):
            for benchmark, size in (one_size, urls), (many_seeds, urls // 10):
                with tempfile.TemporaryDirectory() as scratch:
                    benchmark(size, Path(scratch))


if __name__ == "__main__":
    main()
