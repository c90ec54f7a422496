"""Pack a launch as one WACZ file, with an index and a list of pages, for ReplayWeb.page and pywb.

Of a job, the latest launch is packed, with any that it patches or continues from a checkpoint.
What its revisits need from earlier launches goes in too.

example:
  scrapy-archival wacz archives/example.org -o example.wacz
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, groupby, islice
from pathlib import Path

from scrapy_archival.cli._reading import Monitor, add_originals, add_paths, check_target, current_launches
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.cdx import IndexEntry
from scrapy_archival.formats.copying import gzipped_copy
from scrapy_archival.formats.holdings import PACKAGE_SUFFIX, launches
from scrapy_archival.formats.indexing import addressable_entries
from scrapy_archival.formats.layout import WARC_SUFFIXES
from scrapy_archival.formats.reading import Damage, read_records, spooled
from scrapy_archival.formats.reading_streams import ArchiveFile
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.formats.sorting import Sorter
from scrapy_archival.formats.stamps import digits17, iso_seconds
from scrapy_archival.formats.wacz import json_line, write_wacz
from scrapy_archival.model import Capture
from scrapy_archival.reader import Archive, Found
from scrapy_archival.reports.words import counted

_PAGE_TYPES = ("text/html", "application/xhtml+xml")
_HOPS_TO_PARTS = ("E", "I", "M", "P")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    add_originals(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: named after ARCHIVE, here")
    parser.add_argument("--title", help="default: that of the first page")
    parser.add_argument("--description", default="")


def run(options: argparse.Namespace) -> int:
    paths = [part for path in options.paths for part in current_launches(path) or [path]]
    target = options.output or Path(_default_name(paths[-1].resolve()))
    if target.suffix.lower() != PACKAGE_SUFFIX:
        raise ArchiveError(f"Replay tools would not know {target} for a WACZ file. End its name in {PACKAGE_SUFFIX}.")
    with Monitor() as monitor, Sorter() as index, Sorter() as pages, tempfile.TemporaryDirectory() as scratch:
        # Damage is reported once, as the files are indexed.
        archive = Archive(*paths, originals=options.originals, on_damage=lambda damage: None)
        _check(archive.files)
        check_target(target, archive.files)
        monitor.watch(archive.files)
        packer = _Packer(archive, monitor, index, pages)
        borrowed = packer.scan(Path(scratch, f"originals-{digits17(time.time())}.warc.gz"))
        lines = (line.partition(b" ")[2] for line in pages)
        first = list(islice(lines, 1))
        main = json.loads(first[0]) if first else {}
        about = {
            "title": options.title or main.get("title", target.stem),
            "description": options.description,
            "mainPageUrl": main.get("url", ""),
            "mainPageDate": main.get("ts", ""),
        }
        for file in archive.files:
            file.progress = 0
        with replacing(target) as output:
            write_wacz(output, archive.files + borrowed, index, chain(first, lines), about)
        monitor.say(f"{target}: {counted(packer.captures, 'capture')}, {counted(packer.pages, 'page')}")
    return monitor.status


def _default_name(path: Path) -> str:
    if path in launches(path.parent):
        return f"{path.parent.name}-{path.name}{PACKAGE_SUFFIX}"
    return path.name.removesuffix(".gz").removesuffix(".warc").removesuffix(PACKAGE_SUFFIX) + PACKAGE_SUFFIX


def _check(files: list[ArchiveFile]) -> None:
    namesakes = Counter(Path(file.name).name for file in files)
    for file in files:
        if file.is_open:
            raise ArchiveError(f"{file.label} is unfinished. Wait for its crawl, or resume that if it was killed.")
        if not file.name.endswith(WARC_SUFFIXES):
            raise ArchiveError(f"{file.label} is not named as a WARC file. Make one with scrapy-archival convert.")
        if not file.name.isprintable():
            raise ArchiveError(f"{file.label} has a name that is not UTF-8 text, which a WACZ needs. Rename it.")
        if namesakes[Path(file.name).name] > 1:
            raise ArchiveError(f"Two of the files are named as {file.label} is. Rename one.")


class _Packer:
    """Fills in the index and the list of pages."""

    def __init__(self, archive: Archive, monitor: Monitor, index: Sorter, pages: Sorter) -> None:
        self._archive = archive
        self._monitor = monitor
        self._index = index
        self._pages = pages
        self.captures = self.pages = 0

    def scan(self, scratch: Path) -> list[ArchiveFile]:
        """Returns a file, made at *scratch*, of the originals that lie outside the archive; or none."""
        own = set(self._archive.files)
        outside: dict[str, ArchiveFile] = {}
        with Sorter() as wanted, scratch.open("wb") as output:
            for original in self._scan_entries():
                if original.file not in own:
                    outside[original.file.label] = original.file
                    wanted.add(json.dumps([original.file.label, original.entry.place.offset]).encode() + b"\n")
            for line, _ in groupby(wanted):
                label, offset = json.loads(line)
                for record, block in islice(read_records(outside[label], spooled, self._monitor.complain, offset), 1):
                    with closing(block):
                        output.writelines(gzipped_copy(record, block))
        if not outside:
            return []
        borrowed = ArchiveFile.at(scratch)
        self._index.extend(entry.cdxj() for entry in addressable_entries(borrowed, self._monitor.complain))
        return [borrowed]

    def _scan_entries(self) -> Iterator[Found]:
        """Gives the original of each revisit."""
        for file in self._archive.files:
            for entry in addressable_entries(file, self._monitor.complain):
                self.captures += 1
                self._index.add(entry.cdxj())
                if entry.is_revisit:
                    yield from self._scan_revisit(file, entry)
                elif _is_page(entry):
                    self._add_page(self._archive.read(entry))

    def _scan_revisit(self, file: ArchiveFile, entry: IndexEntry) -> Iterator[Found]:
        revisit = self._archive.read(entry, resolve=False)
        original = self._archive.find_original(revisit)
        if not original or not original.file.name.endswith(WARC_SUFFIXES):
            problem = f"{entry.url} will not replay without its original; name that one's WARC with --originals"
            self._monitor.complain(Damage(file.label, entry.place.offset, problem))
            return
        yield original
        described = original.entry if revisit.status == 304 else entry._replace(mime=revisit.mime)
        if _is_page(described) and self._archive.resolve(revisit):
            self._add_page(revisit)

    def _add_page(self, capture: Capture) -> None:
        from scrapy_archival.extract import page_title

        with closing(capture):
            hops = capture.candidate.hops.rstrip("R")
            if hops.endswith(_HOPS_TO_PARTS):
                return
            self.pages += 1
            page = {"id": str(self.pages), "url": capture.url, "ts": iso_seconds(capture.started)}
            if title := page_title(capture):
                page["title"] = title
        # Seeds come first, and then the order is that of the crawl.
        self._pages.add(b"%d%012d " % (bool(hops), self.pages) + json_line(page))


def _is_page(entry: IndexEntry) -> bool:
    is_content = entry.status in (0, 200) and not entry.method and entry.url.startswith("http")
    return is_content and (entry.mime or "").lower() in _PAGE_TYPES
