"""List or dump the records of ARC and WARC files, as Heritrix's arcreader does.

formats:
  cdx       a line per record: time, address, URL, type, status, digest, offset, length, file
  cdxfile   the same, into NAME.cdx beside the file
  dump      the file, uncompressed; with --offset, that record's content
  gzipdump  the file, gzipped record by record
  header    with --offset, the HTTP headers alone
  nohead    with --offset, the body alone

examples:
  arcreader crawl.arc.gz
  arcreader -o 140 -f dump crawl.warc.gz
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import sha1
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

from scrapy_archival.cli import run_command
from scrapy_archival.cli._reading import Monitor
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.cdx import index_mime
from scrapy_archival.formats.copying import gzipped_copy, plain_copy
from scrapy_archival.formats.fields import one_word
from scrapy_archival.formats.reading import (
    BlockReader,
    Damage,
    is_gzipped,
    read_records,
    refuse,
    split_head,
    spooled,
)
from scrapy_archival.formats.reading_heads import CAPTURE_TYPES, Record
from scrapy_archival.formats.reading_streams import ArchiveFile
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.formats.stamps import sha1_label

T = TypeVar("T")

_FILE_FORMATS = ("cdx", "cdxfile", "dump", "gzipdump")
_RECORD_FORMATS = ("cdx", "dump", "header", "nohead")
_SUFFIX = re.compile(r"(?:\.w?arc)?(?:\.gz)?$", re.IGNORECASE)
_DOWNLOAD_TIMEOUT = 60


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command("arcreader", "arcreader", sys.argv[1:] if arguments is None else arguments)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    formats = list(dict.fromkeys(_FILE_FORMATS + _RECORD_FORMATS))
    parser.add_argument("sources", nargs="+", metavar="FILE_OR_URL")
    parser.add_argument("-f", "--format", choices=formats, type=str.lower, default="cdx", metavar="FORMAT")
    parser.add_argument("-o", "--offset", type=int, help="only the record at this offset")
    parser.add_argument("-d", "--digest", choices=("true", "false"), type=str.lower, help="compute SHA-1 digests")
    parser.add_argument(
        "-p", "--parse", action="store_true", help="give the HTTP status, and leave the headers out of the digest"
    )
    parser.add_argument("-s", "--strict", action="store_true", help="stop at the first departure from the format")


def run(options: argparse.Namespace) -> int:
    if options.offset is None and options.format not in _FILE_FORMATS:
        raise ArchiveError(f"The format {options.format} is for one record. Name it with --offset.")
    if options.offset is not None and (options.format not in _RECORD_FORMATS or len(options.sources) > 1):
        raise ArchiveError(f"--offset takes one file, and one of the formats {', '.join(_RECORD_FORMATS)}.")
    with Monitor() as monitor:
        for source in options.sources:
            with _opened(source) as file:
                monitor.watch([file], prints=options.format != "cdxfile")
                _Lister(file, options, monitor).show(sys.stdout.buffer)
    return monitor.status


def _is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


@contextmanager
def _opened(source: str) -> Iterator[ArchiveFile]:
    if not _is_url(source):
        yield ArchiveFile.at(Path(source))
        return
    import shutil
    import tempfile
    from http.client import HTTPException
    from urllib.parse import urlsplit
    from urllib.request import urlopen

    with tempfile.NamedTemporaryFile() as copy:
        try:
            with urlopen(source, timeout=_DOWNLOAD_TIMEOUT) as response:
                shutil.copyfileobj(response, copy)
                if response.length:  # Reading in pieces raises nothing when a download is cut short.
                    raise HTTPException(f"its last {response.length:,} bytes did not come")
        except (OSError, ValueError, HTTPException) as error:
            raise ArchiveError(f"{source} cannot be fetched ({error}). Check the URL, or name a file.") from None
        copy.flush()
        yield ArchiveFile(Path(copy.name), Path(urlsplit(source).path).name, source, copy.tell())


class _Lister:
    def __init__(self, file: ArchiveFile, options: argparse.Namespace, monitor: Monitor) -> None:
        self._file = file
        self._options = options
        self._monitor = monitor
        self._stem = _SUFFIX.sub("", file.name, count=1)

    def show(self, output: IO[bytes]) -> None:
        if self._options.offset is not None:
            self._show_record(output)
        elif self._options.format == "cdx":
            self._list(output)
        elif self._options.format == "cdxfile":
            folder = Path() if _is_url(self._file.label) else self._file.path.parent
            with replacing(folder / f"{self._stem}.cdx") as listing:
                self._list(listing)
        else:
            copy = gzipped_copy if self._options.format == "gzipdump" else plain_copy
            for record, block in self._records(spooled):
                output.writelines(copy(record, block))
                block.close()

    def _records(self, read_block: BlockReader[T]) -> Iterator[tuple[Record, T]]:
        strict, offset = self._options.strict, self._options.offset
        on_damage = refuse if strict else self._monitor.complain if offset is None else self._refuse_offset
        for record, content in read_records(self._file, read_block, on_damage, offset or 0):
            if strict and record.flaws:
                where = Damage(self._file.label, record.place.offset, record.flaws[0])
                raise ArchiveError(f"{where}. Without --strict, this is put up with.")
            yield record, content

    def _refuse_offset(self, damage: Damage) -> None:
        raise ArchiveError(f"{damage}. Take an offset from the seventh column of arcreader's listing.")

    def _list(self, output: IO[bytes]) -> None:
        with self._file.open() as opened:
            output.write(b"CDX b e a m s c %s n g\n" % (b"V" if is_gzipped(self._file, opened.fileno()) else b"v"))
        for record, described in self._records(self._describe):
            if described:
                output.write(self._line(record, described))

    def _show_record(self, output: IO[bytes]) -> None:
        if not 0 <= self._options.offset < self._file.size:
            self._refuse_offset(Damage(self._file.label, self._options.offset, f"the file has {self._file.size} bytes"))
        is_line = self._options.format == "cdx"
        for record, described in self._records(self._describe if is_line else partial(self._write_content, output)):
            if described:
                output.write(self._line(record, described))
            return

    def _write_content(self, output: IO[bytes], record: Record, block: Iterator[bytes]) -> str:
        if self._options.format == "dump":
            output.writelines(block)
        else:
            head, start = split_head(record, block)
            output.writelines([head.interim, head.head] if self._options.format == "header" else chain([start], block))
        return ""

    def _describe(self, record: Record, block: Iterator[bytes]) -> str:
        """The columns for type, status and digest; empty for a record that is not listed."""
        options = self._options
        if not (record.is_arc or record.type in CAPTURE_TYPES or options.offset is not None):
            return ""
        mime, status, digest = record.content_type, "-", "-"
        start: list[bytes] = []
        if options.parse or not record.is_arc:
            head, body = split_head(record, block)
            start = [body] if options.parse else [head.interim, head.head, body]
            status = str(head.status) if options.parse and head.head and head.status else "-"
            if not record.is_arc:
                mime = index_mime(head.headers.get("content-type", [""])[0] if record.is_http else mime)
        if options.digest == "true":
            hashed = sha1()
            for chunk in chain(start, block):
                hashed.update(chunk)
            digest = sha1_label(hashed.digest()).removeprefix("sha1:")
        return f"{one_word(mime) or '-'} {status} {digest}"

    def _line(self, record: Record, described: str) -> bytes:
        date = one_word(record.date) if record.is_arc else record.timestamp
        address = one_word(record.fields.get("warc-ip-address", "")) or "-"
        where = f"{record.place.offset} {record.length} {one_word(self._stem) or '-'}"
        return f"{date} {address} {record.url or '-'} {described} {where}\n".encode()
