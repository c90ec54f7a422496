"""Rewrite ARC or WARC files as WARC, ARC, Kw3 or a mirror, through the writers that a crawl uses.

From WARC to WARC every record is copied as it is, in a gzip member of its own. For the other formats, a revisit gets
the payload of its original. Whatever is left out is counted at the end.

example:
  scrapy-archival convert old.arc.gz --to warc -o converted
"""

from __future__ import annotations

import argparse
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

from scrapy_archival.cli._reading import Monitor, add_originals, add_paths
from scrapy_archival.formats.arc import ArcWriter
from scrapy_archival.formats.copying import gzipped_copy
from scrapy_archival.formats.kw3 import Kw3Writer
from scrapy_archival.formats.mirror import MirrorWriter
from scrapy_archival.formats.outputs import CrawlInfo, Format, Series
from scrapy_archival.formats.reading import read_records, spooled
from scrapy_archival.formats.reading_captures import as_capture, bare_capture, grouped, parsed
from scrapy_archival.formats.reading_heads import CAPTURE_TYPES, Record
from scrapy_archival.formats.reading_streams import ArchiveFile
from scrapy_archival.formats.scratch import scratch_database
from scrapy_archival.formats.warc import WarcWriter
from scrapy_archival.job.folder_outputs import FolderOutputs
from scrapy_archival.model import Body, Capture
from scrapy_archival.reader import Archive
from scrapy_archival.reports.words import counted

_PREFIX = "CONVERTED"
_BATCH = 1000
_UNKNOWN_HOPS = "?"  # ARC does not say how a URL was reached, and no hops at all would make it a seed.


def _writers(info: CrawlInfo) -> dict[str, Format]:
    return {
        "warc": WarcWriter(info, _PREFIX),
        "arc": ArcWriter(info, _PREFIX),
        "kw3": Kw3Writer(info),
        "mirror": MirrorWriter(),
    }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    add_originals(parser)
    parser.add_argument("-t", "--to", choices=_writers(CrawlInfo()), default="warc", help="default: warc")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FOLDER", help="gets warcs/, arcs/, kw3/ or mirror/"
    )


def run(options: argparse.Namespace) -> int:
    with Monitor() as monitor:
        archive = Archive(*options.paths, originals=options.originals, on_damage=monitor.complain)
        monitor.watch(archive.files)
        with FolderOutputs(options.output) as outputs, scratch_database() as database:
            converter = _Converter(archive, options.to, outputs, monitor, database)
            for file in archive.files:
                converter.convert(file)
        caveat = "; of a URL with several, the latest is kept" if options.to == "mirror" else ""
        monitor.say(f"{options.output}: {counted(converter.written, 'record')} written{caveat}")
        for (kind, reason), count in sorted(converter.left_out.items()):
            monitor.say(f"left out: {counted(count, kind)} {reason}")
    return monitor.status


class _Converter:
    def __init__(
        self, archive: Archive, target: str, outputs: FolderOutputs, monitor: Monitor, database: sqlite3.Connection
    ) -> None:
        self._archive = archive
        self._target = target
        self._writer = _writers(CrawlInfo(description="Converted from other archive files"))[target]
        self._outputs = outputs
        self._monitor = monitor
        self._database = database
        database.execute("CREATE TABLE mirrored (url PRIMARY KEY, started) WITHOUT ROWID")
        self.written = 0
        self.left_out: Counter[tuple[str, str]] = Counter()

    def convert(self, file: ArchiveFile) -> None:
        if self._target == "warc":
            self._to_warc(file)
        else:
            self._to_other(file)
        self._outputs.complete_files()
        self._outputs.settle()

    def _to_warc(self, file: ArchiveFile) -> None:
        copy = Series("warcs", _PREFIX, ".warc.gz", sys.maxsize)  # One file, under the source's own warcinfo.
        for record, block in read_records(file, spooled, self._monitor.complain):
            with closing(block):
                if record.is_arc:
                    self._write(_from_arc(record, block))
                    continue
                output = self._outputs.file(copy)
                for piece in gzipped_copy(record, block):
                    output.write(piece)
                self.written += 1

    def _to_other(self, file: ArchiveFile) -> None:
        for group in grouped(read_records(file, parsed, self._monitor.complain)):
            for record, _ in group:
                if record.type not in CAPTURE_TYPES:
                    self.left_out[f"{record.type} record", f"(no place in {self._target})"] += 1
            if capture := as_capture(group):
                if self._archive.resolve(capture):
                    self._write(capture)
                else:
                    self.left_out["revisit", "(no original; name its archive with --originals)"] += 1

    def _write(self, capture: Capture) -> None:
        is_mirror = self._target == "mirror"
        with closing(capture):
            if is_mirror and self._is_outdated(capture):
                self.left_out["capture", "(a later one of its URL is kept)"] += 1
                return
            if not self._writer.write(capture, self._outputs):
                self.left_out["capture", f"(not of a kind that {self._target} holds)"] += 1
                return
        if is_mirror:
            self._database.execute("REPLACE INTO mirrored VALUES (?, ?)", (capture.url, capture.started))
        self.written += 1
        if self.written % _BATCH == 0:
            self._outputs.settle()

    def _is_outdated(self, capture: Capture) -> bool:
        """Files are not read in the order of their captures: a crawl has several open at once."""
        query = "SELECT 1 FROM mirrored WHERE url = ? AND started > ?"
        return any(self._database.execute(query, (capture.url, capture.started)))


def _from_arc(record: Record, block: Body) -> Capture:
    """The ``filedesc`` record too, which tells of the crawl, becomes a capture."""
    capture = bare_capture(record, *parsed(record, block.chunks()))
    capture.candidate.hops = _UNKNOWN_HOPS
    return capture
