"""Write the newest launch's frontier as a Heritrix journal: what is done, and what is queued. The job may be running.

example:
  scrapy-archival journal archives/example.org -o frontier.recover.gz
"""

from __future__ import annotations

import argparse
from pathlib import Path

from scrapy_archival.formats.journal import write_journal
from scrapy_archival.job.directory import Job
from scrapy_archival.job.journal_export import journal_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB", help="the job's folder")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("frontier.recover.gz"), metavar="FILE", help="default: %(default)s"
    )


def run(options: argparse.Namespace) -> int:
    with Job.existing(options.job) as job, job.reading():
        write_journal(options.output, journal_of(job))
    print(options.output)
    return 0
