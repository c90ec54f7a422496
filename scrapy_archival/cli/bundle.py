"""Tar the settings, logs and reports that a crawl manifest lists, as NAME/logs/crawl.log and so on.

The manifest may be ours or Heritrix's. A capital letter as an option names the folder for the files
of that letter: -L journals renames "logs", and -F filters gives a folder to a letter of your own.

example:
  scrapy-archival bundle example archives/example/latest/reports/crawl-manifest.txt -z -f example.tar.gz
"""

from __future__ import annotations

import argparse
import gzip
import string
import sys
import tarfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.manifest import KINDS, read_manifest
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.model import CHUNK_SIZE

_GZIP_LEVEL = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", type=_folder_name, metavar="NAME", help="the top folder inside the bundle")
    parser.add_argument("manifest", type=Path, metavar="MANIFEST", help="a crawl-manifest.txt")
    parser.add_argument("-f", "--file", type=Path, metavar="OUT", help="write here, not to standard output")
    parser.add_argument("-z", "--gzip", action="store_true", help="compress the bundle")
    parser.add_argument("--all", action="store_true", help="add the files marked '-' too, such as the archives")
    for letter in string.ascii_uppercase:
        parser.add_argument(f"-{letter}", type=_folder_name, default=KINDS.get(letter), help=argparse.SUPPRESS)


def run(options: argparse.Namespace) -> int:
    members = _members(options)
    if (
        options.file
        and options.file.exists()
        and any(map(options.file.samefile, [options.manifest, *members.values()]))
    ):
        raise ArchiveError(f"{options.file} is one of the crawl's own files. Give -f another name.")
    with (
        _output(options.file) as output,
        gzip.GzipFile("", "wb", _GZIP_LEVEL, output) if options.gzip else nullcontext(output) as stream,
        tarfile.open(fileobj=stream, mode="w|", bufsize=CHUNK_SIZE, dereference=True) as bundle,
    ):
        for name, path in members.items():
            if sys.stderr.isatty():
                print(name, file=sys.stderr)
            bundle.add(path, name)
    return 0


def _folder_name(text: str) -> str:
    path = PurePosixPath(text)
    if not path.parts or path.is_absolute() or ".." in path.parts:
        raise argparse.ArgumentTypeError(f"{text!r} would unpack outside the bundle. Give a plain folder name.")
    return str(path)


def _members(options: argparse.Namespace) -> dict[str, Path]:
    """The files by their names in the bundle. All are found before anything is written."""
    members: dict[str, Path] = {}
    for entry in read_manifest(options.manifest):
        if not (entry.bundled or options.all):
            continue
        folder = getattr(options, entry.kind)
        if folder is None:
            raise ArchiveError(f"The manifest's letter {entry.kind} has no folder. Name one with -{entry.kind} DIR.")
        path = _locate(entry.path, options.manifest)
        names = _numbered(f"{options.name}/{folder}/{path.name}")
        members[next(name for name in names if members.get(name, path) == path)] = path
    if not members:
        raise ArchiveError(f"{options.manifest} marks no file with '+'. Give a crawl-manifest.txt, or add --all.")
    return members


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}.{number}" for number in count(2))


def _locate(path: Path, manifest: Path) -> Path:
    """The file where it is listed or, since jobs get moved, at its place near the manifest."""
    folder = manifest.resolve().parent
    nearby = [base / below / path.name for below in (path.parent.name, "") for base in (folder.parent, folder)]
    for place in folder / path, *nearby:
        if place.is_file():
            return place
    raise ArchiveError(f"{path} is in the manifest but is not a file here. Restore it, or remove its line.")


def _output(file: Path | None) -> AbstractContextManager[IO[bytes]]:
    if file is None:
        if sys.stdout.isatty():
            raise ArchiveError("A tar file is not for a terminal. Give -f OUT, or redirect the output.")
        return nullcontext(sys.stdout.buffer)
    return replacing(file)
