"""List the links that a crawl would find: the URL, the type of hop, and where it stood.

For an archive, each capture's URL is given, and then its links, indented.

hops: L link, E embed, X guess, R redirect, I inferred, M manifest, S form

examples:
  scrapy-archival links https://example.org/
  scrapy-archival links page.html --base https://example.org/
  scrapy-archival links crawl.warc.gz
"""

from __future__ import annotations

import argparse
import mimetypes
from contextlib import closing
from pathlib import Path

from scrapy_archival.cli._reading import Monitor
from scrapy_archival.errors import ArchiveError
from scrapy_archival.extract import DEFAULT_EXTRACTORS, LinkFinder
from scrapy_archival.formats.holdings import ARCHIVE_NAME, PACKAGE_SUFFIX
from scrapy_archival.model import Body, Candidate, Capture
from scrapy_archival.urls import clean

_FETCHED = ("http://", "https://", "ftp://")
_NOWHERE = "http://localhost/"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="URL|FILE|ARCHIVE")
    parser.add_argument("--base", metavar="URL", help=f"the URL of a FILE; default: its name under {_NOWHERE}")
    parser.add_argument("--type", metavar="MIME", help="the Content-Type of a FILE; default: from its name")
    parser.add_argument("-e", "--extractor", metavar="A,B", help=f"default: all of {', '.join(DEFAULT_EXTRACTORS)}")
    parser.add_argument("--no-guess", action="store_true", help="leave out strings that only look like URLs")
    parser.add_argument("--meta-robots", action="store_true", help="obey nofollow in a page's head or headers")


def run(options: argparse.Namespace) -> int:
    names = options.extractor.replace(",", " ").lower().split() if options.extractor else list(DEFAULT_EXTRACTORS)
    if unknown := [name for name in names if name not in DEFAULT_EXTRACTORS]:
        raise ArchiveError(f"There is no extractor {unknown[0]!r}. Choose from {', '.join(DEFAULT_EXTRACTORS)}.")
    extractors = {name: DEFAULT_EXTRACTORS[name] for name in names}
    finder = LinkFinder(extractors, guess=not options.no_guess, obey_meta_robots=options.meta_robots)
    with Monitor() as monitor:
        for source in options.sources:
            if source.lower().startswith(_FETCHED):
                _show(_fetched(source, monitor), finder, monitor)
            elif _is_archive(Path(source)):
                _show_archive(source, finder, monitor)
            else:
                _show(_from_file(Path(source), options.base, options.type), finder, monitor)
    return monitor.status


def _show(capture: Capture, finder: LinkFinder, monitor: Monitor, indent: str = "") -> None:
    with closing(capture):
        finder.find(capture)
    for url, hop, context in capture.links:
        monitor.say(f"{indent}{url} {hop} {context}")


def _show_archive(source: str, finder: LinkFinder, monitor: Monitor) -> None:
    from scrapy_archival.reader import Archive

    archive = Archive(source, on_damage=monitor.complain)
    monitor.watch(archive.files, prints=True)
    for capture in archive:
        monitor.say(capture.url)
        _show(capture, finder, monitor, " ")


def _is_archive(path: Path) -> bool:
    if not path.exists():
        raise ArchiveError(f"{path} does not exist. Name a file or an archive, or begin a URL with https://.")
    return path.is_dir() or path.suffix.lower() == PACKAGE_SUFFIX or bool(ARCHIVE_NAME.fullmatch(path.name))


def _fetched(text: str, monitor: Monitor) -> Capture:
    from scrapy_archival.fetch.client import fetch_once

    capture = fetch_once(_url(text))
    if capture.status <= 0:
        raise ArchiveError(f"{capture.url} cannot be fetched ({capture.error}). Check the URL and the network.")
    if capture.status >= 400:
        monitor.say(f"{capture.url} has status {capture.status}, so only its embeds count.", to_error=True)
    return capture


def _from_file(path: Path, base: str | None, mime: str | None) -> Capture:
    from urllib.parse import quote

    url = _url(base or _NOWHERE + quote(path.name, errors="replace"))
    mime = mime or mimetypes.guess_type(path.name)[0]
    body = Body(file=path.open("rb")) if path.is_file() else Body(path.read_bytes())
    headers = {"content-type": [mime]} if mime else {}
    return Capture(Candidate(url), status=200, headers=headers, body=body, payload=body)


def _url(text: str) -> str:
    url = clean(text)
    if not url:
        raise ArchiveError(f"{text!r} is not a URL. Write it in full, as in https://example.org/.")
    return url
