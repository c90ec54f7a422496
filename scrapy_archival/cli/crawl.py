"""Archive sites, with no Scrapy project. Run the same command again to resume it, or to recrawl.

examples:
  scrapy-archival crawl https://example.org/
  scrapy-archival crawl seeds.txt -a scope=domain -s ARCHIVE_WRITERS=warc,mirror
"""

from __future__ import annotations

import argparse
import os


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seeds", nargs="+", metavar="SEEDS", help="URLs, or one file of them, or - for standard input")
    for flags, name, summary in (
        (["-a"], "arguments", "scope=page|prefix|host|domain, include=REGEX or exclude=REGEX"),
        (["-s", "--set"], "settings", "a setting, such as DOWNLOAD_DELAY=2"),
    ):
        parser.add_argument(*flags, dest=name, action="append", default=[], metavar="NAME=VALUE", help=summary)
    parser.add_argument("-O", dest="feed", metavar="FILE", help="also list the captures in this .jsonl or .csv file")


def run(options: argparse.Namespace) -> int:
    from scrapy.cmdline import execute

    # The template is the project, whatever folder this is run in.
    os.environ["SCRAPY_SETTINGS_MODULE"] = "scrapy_archival.project_template.archive_project.settings"
    arguments = ["scrapy", "crawl", "archive", "-a", f"seeds={','.join(options.seeds)}"]
    arguments += [word for pair in options.arguments for word in ("-a", pair)]
    arguments += [f"--set={pair}" for pair in options.settings]
    arguments += ["-O", options.feed] if options.feed else []
    execute(arguments)
    return 0
