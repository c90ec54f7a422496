"""Show how a crawl came to a URL: the chain of referrers in its crawl.log, seed first.

Each line has the time, the kind of hop (L link, E embed, R redirect, ...) and the URL.
The log may be ours or Heritrix's, plain or gzipped.

example:
  scrapy-archival hoppath archives/example/latest/logs/crawl.log https://example.org/a.png
"""

from __future__ import annotations

import argparse
import re
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from scrapy_archival import urls
from scrapy_archival.cli._reading import current_launches
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.crawl_log import LogLine, read_log
from scrapy_archival.formats.fields import one_line, one_word
from scrapy_archival.formats.scratch import scratch_database

_LINES_PER_NOTICE = 1_000_000


class Step(NamedTuple):
    url: str
    time: str
    hop: str
    via: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG", help="a crawl.log, or the folder of a job or a launch")
    parser.add_argument("url", metavar="URL", help="a URL, or the start of one; the first in sorted order is taken")


def run(options: argparse.Namespace) -> int:
    with scratch_database() as database:
        if not _load(database, _lines(options.log)):
            raise ArchiveError(f"{options.log} has no crawl.log lines. Give a launch's logs/crawl.log.")
        path = _path_to(database, _find(database, options.url))
    if path[0].via and path[0].via not in {step.url for step in path}:
        print(f"The path starts before this log does, at or above {one_line(path[0].via)}", file=sys.stderr)
    for depth, step in enumerate(path):
        print(f"{_dashed(step.time)} {' ' * depth}{one_line(step.hop) or '-'} {one_line(step.url)}")
    return 0


def _logs(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    folders = [path, *(launch / "logs" for launch in current_launches(path) or [path, path / "latest"])]
    return [log for folder in folders for log in sorted(folder.glob("crawl.log*"))]


def _lines(path: Path) -> Iterator[LogLine]:
    for count, line in enumerate(chain.from_iterable(map(read_log, _logs(path))), 1):
        if count % _LINES_PER_NOTICE == 0:
            print(f"{count:,} lines read", file=sys.stderr)
        yield line


def _load(database: sqlite3.Connection, lines: Iterable[LogLine]) -> int:
    database.execute("CREATE TABLE steps (url, time, hop, via)")
    steps = ((line.url, line.time, line.hops[-1:], line.via) for line in lines)
    count = database.executemany("INSERT INTO steps VALUES (?, ?, ?, ?)", steps).rowcount
    database.execute("CREATE INDEX by_url ON steps (url)")
    return count


def _first_from(database: sqlite3.Connection, url: str) -> Step | None:
    """The earliest line for *url*, or else for the URL that sorts next."""
    row = database.execute("SELECT * FROM steps WHERE url >= ? ORDER BY url, rowid LIMIT 1", (url,)).fetchone()
    return Step(*row) if row else None


def _find(database: sqlite3.Connection, typed: str) -> Step:
    for prefix in filter(None, (one_word(typed), urls.clean(typed))):
        step = _first_from(database, prefix)
        if step and step.url.startswith(prefix):
            return step
    raise ArchiveError(f"URL prefix not found: {one_line(typed)}. Give it as the log has it, scheme included.")


def _path_to(database: sqlite3.Connection, last: Step) -> list[Step]:
    steps = {last.url: last}
    while last.via and last.via not in steps:
        step = _first_from(database, last.via)
        if step is None or step.url != last.via:
            break
        steps[step.url] = last = step
    return list(reversed(steps.values()))


def _dashed(time: str) -> str:
    """``2026-03-01-09-30-05``, from an ISO time or from the bare digits of Heritrix 1."""
    digits = re.sub(r"\D", "", time)
    return "-".join([digits[:4], *(digits[start : start + 2] for start in range(4, 14, 2))])
