"""Join the logs, indexes and reports of the nodes that have shared a job through Redis.

The new folder is laid out like a launch's, with links to the nodes' archive files.
URLs that were stored more than once, as after a takeover, are named in reports/stored-twice.txt.

example:
  scrapy-archival merge -o merged /mnt/node1/archives/news /mnt/node2/archives/news
"""

from __future__ import annotations

import argparse
from pathlib import Path

from scrapy_archival.job.merging import STORED_TWICE, merge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("nodes", nargs="+", type=Path, metavar="DIR", help="a node's ARCHIVE_DIR, or a copy of it")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER", help="a new or empty folder")


def run(options: argparse.Namespace) -> int:
    repeats = merge(options.nodes, options.output)
    print(f"Merged into {options.output}.")
    print(f"URLs stored more than once: {repeats:,}" + f", named in {options.output / STORED_TWICE}" * bool(repeats))
    return 0
