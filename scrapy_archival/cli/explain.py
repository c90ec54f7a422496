"""Say whether a URL was archived, where, and by which path of hops; or else why not. The job may be running.

The status is 0 whenever there is an answer.

example:
  scrapy-archival explain archives/example.org example.org/about
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from scrapy_archival.control.locating import straight_to, through_the_node
from scrapy_archival.job.explain import explain
from scrapy_archival.job.explain_text import explanation_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB", help="the job's folder, or one made by merge")
    parser.add_argument("url", metavar="URL", help="without a scheme, both https and http are tried")
    parser.add_argument("--frontier-url", metavar="REDIS", help="ARCHIVE_FRONTIER_URL, for a node that is not running")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> int:
    locate = straight_to(options.frontier_url) if options.frontier_url else through_the_node
    answer = explain(options.job, options.url, locate)
    print(json.dumps(answer.as_json()) if options.json else "\n".join(explanation_lines(answer)))
    return 0
