"""Open a job's pages in a browser that has only the archive, and report what they ask for in vain.

The findings go into the newest launch's report.html and audit.jsonl.

examples:
  scrapy-archival audit archives/example.org
  scrapy-archival audit archives/example.org --patch -s ARCHIVE_BROWSER_PAGES=2
"""

from __future__ import annotations

import argparse
import asyncio
import json
import subprocess
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from scrapy_archival.browser import patching
from scrapy_archival.browser.auditing import archived_pages, audit
from scrapy_archival.browser.finding import find_chromium, read_script
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.job import disk
from scrapy_archival.job.directory import Job
from scrapy_archival.job.report_data import write_launch_reports
from scrapy_archival.model import Candidate
from scrapy_archival.reports.audit import FILE, PageAudit, Totals, completeness, read_audit
from scrapy_archival.scope.conditions import compile_regex
from scrapy_archival.settings import Config

_MAIN = "import sys; from scrapy_archival.cli import main; sys.exit(main())"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB", help="the job's directory")
    parser.add_argument("--patch", action="store_true", help="fetch what is missing as a new launch, and audit again")
    parser.add_argument("--match", metavar="REGEX", default=".", help="only the pages whose URL matches")
    parser.add_argument("--limit", metavar="N", type=_count, help="only so many pages")
    summary = "a setting of the browser, or of the patch's crawl"
    parser.add_argument("-s", "--set", action="append", default=[], metavar="NAME=VALUE", type=_pair, help=summary)


def run(options: argparse.Namespace) -> int:
    with Job.existing(options.job) as job:
        job.lock()
        if options.patch:
            patching.make_ready(job)
        incomplete = _audit(job, options)
        if not (options.patch and incomplete):
            return 0
        settings = patching.begin_patch(job, (page for page in _chosen(job, options) if page.url in incomplete))
    if status := _crawl(settings | dict(options.set)):
        return status
    with Job.existing(options.job) as job:
        job.lock()
        _audit(job, options)
    return 0


def _audit(job: Job, options: argparse.Namespace) -> set[str]:
    """Returns the pages that lack something."""
    config = Config.read(patching.manners_of(job)[0] | dict(options.set))
    path = find_chromium(config.browser_path)
    from scrapy_archival.browser.chromium import Chromium
    from scrapy_archival.browser.visit import Plan

    if not any(_chosen(job, options)):
        raise ArchiveError(f"{job.folder} has no HTML page to audit. Check the job, and --match.")
    launch = job.launches()[-1]
    folder, incomplete = job.launch_folder(launch), set[str]()
    # A tab that is used again would answer some requests from its cache.
    chromium = Chromium(path, config.user_agent, reuses_tabs=False)
    plan = Plan(config.browser_timeout, read_script(config.browser_script), thumbnail=True)
    disk.make_folder((folder / FILE).parent)
    with replacing(folder / FILE) as file:

        def report(page: PageAudit) -> None:
            file.write(page.line())
            if page.missing:
                incomplete.add(page.url)
            if page.missing or page.trouble:
                print(*map(one_line, _lines(page)), sep="\n", flush=True)

        urls = (page.url for page in _chosen(job, options))
        asyncio.run(audit(job, urls, chromium, plan, config.browser_pages, report))
    write_launch_reports(job, launch._replace(status=launch.status or "Interrupted"))
    print(f"{Totals.of(read_audit(folder))}\nReport: {folder / 'reports/report.html'}", flush=True)
    return incomplete


def _chosen(job: Job, options: argparse.Namespace) -> Iterator[Candidate]:
    wanted = compile_regex(options.match).search
    return islice((page for page in archived_pages(job) if wanted(page.url)), options.limit)


def _lines(page: PageAudit) -> Iterator[str]:
    yield f"{completeness(page.requests, len(page.missing)):>6} {page.url}{page.trouble and f' ({page.trouble})'}"
    for url, method, reason in page.missing:
        yield f"         {method} {url} ({reason})"


def _crawl(settings: dict[str, Any]) -> int:
    """In a process of its own, since Scrapy's reactor cannot follow or precede another event loop."""
    texts = {name: json.dumps(value) if isinstance(value, list | dict) else value for name, value in settings.items()}
    words = [f"--set={name}={text}" for name, text in texts.items()]
    with subprocess.Popen([sys.executable, "-c", _MAIN, "crawl", "", *words]) as crawl:
        try:
            return crawl.wait()
        except KeyboardInterrupt:  # It has had the signal too, and is closing its files.
            return crawl.wait() or 1


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    return name, value
