"""Rebuild a job's damaged state from its WARC files. Afterwards the crawl's own command goes on with it.

It is not needed after a crash. Nothing is deleted: what is replaced or cut off is kept in JOB/state/damaged-*.

example:
  scrapy-archival recover archives/example.org
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from scrapy_archival.job.directory import Job
from scrapy_archival.job.rebuilding import is_sound, rebuild


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB", help="the job's folder")
    parser.add_argument("--force", action="store_true", help="rebuild the state even if it seems sound")


def run(options: argparse.Namespace) -> int:
    with Job(options.job) as job:
        if not job.launch_folders():
            raise job.absent()
        job.lock()
        if is_sound(job) and not options.force:
            print("The state is sound, and is left as it is. Run the crawl's command, or rebuild anyway with --force.")
            return 0
        outcome = rebuild(job, lambda warning: print(warning, file=sys.stderr))
    print(f"Rebuilt the state from {outcome.captures:,} captures. The old state is in {outcome.aside}")
    next_step = "starts a new launch" if outcome.launch.finished else f"finishes the launch {outcome.launch.name}"
    print(f"The crawl's command now {next_step}.")
    return 0
