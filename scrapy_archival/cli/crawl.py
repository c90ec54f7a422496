"""Archive sites, with no Scrapy project. Run the same command again to resume it, or to recrawl.

examples:
  scrapy-archival crawl https://example.org/
  scrapy-archival crawl seeds.txt -a scope=domain -s ARCHIVE_WRITERS=warc,mirror
"""

from __future__ import annotations

import argparse
import os
from collections import Counter

from scrapy_archival.errors import ArchiveError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seeds", nargs="+", metavar="SEEDS", help="URLs, or one file of them, or - for standard input")
    for flags, name, summary in (
        (["-a"], "arguments", "scope=page|prefix|host|domain, include=REGEX or exclude=REGEX"),
        (["-s", "--set"], "settings", "a setting, such as DOWNLOAD_DELAY=2"),
    ):
        parser.add_argument(*flags, dest=name, action="append", default=[], metavar="NAME=VALUE", help=summary)
    parser.add_argument("-O", dest="feed", metavar="FILE", help="also list the captures in this .jsonl or .csv file")


def run(options: argparse.Namespace) -> int:
    pairs = [f"seeds={_joined(options.seeds)}", *options.arguments]
    for name, count in Counter(pair.partition("=")[0] for pair in pairs).items():
        if count > 1:  # Scrapy would keep only the last.
            raise ArchiveError(f"{name} is given {count} times. Give it once; patterns can be joined with |.")

    from scrapy.cmdline import execute

    # The template is the project, whatever folder this is run in.
    os.environ["SCRAPY_SETTINGS_MODULE"] = "scrapy_archival.project_template.archive_project.settings"
    arguments = ["scrapy", "crawl", "archive"]
    arguments += [word for pair in pairs for word in ("-a", pair)]
    arguments += [f"--set={pair}" for pair in options.settings]
    arguments += ["-O", options.feed] if options.feed else []
    execute(arguments)
    return 0


def _joined(seeds: list[str]) -> str:
    """Among URLs, a file's name would be taken for a host, or for the end of the URL before it."""
    from scrapy_archival.scope.seeds import read_seeds

    for word in seeds if len(seeds) > 1 else ():
        if word == "-" or os.path.isfile(word):  # noqa: PTH113  (Path.is_file raises on a long URL.)
            raise ArchiveError(f"{word!r} is a file of seeds, which must stand alone. Put all the seeds into one file.")
        read_seeds(word)  # Refuses what is neither a URL nor a file.
    return " ".join(seeds)
