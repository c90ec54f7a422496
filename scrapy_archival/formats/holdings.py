"""Finding the archive files, and what describes them, in whatever a user names."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.layout import CRAWL_LOG, INDEX, UNSORTED_INDEX
from scrapy_archival.formats.reading_streams import ArchiveFile

PACKAGE_SUFFIX = ".wacz"
ARCHIVE_NAME = re.compile(r"[^.].*\.w?arc(?:\.gz)?(?:\.open)?", re.IGNORECASE)

_LAUNCH_NAME = re.compile(r"\d{14}")


@dataclass(eq=False)
class Holding:
    """Archive files that belong together: those of a launch, of a WACZ or of a folder, or a single one."""

    path: Path
    files: list[ArchiveFile]  #: No two have the same name
    copies: list[ArchiveFile] = field(default_factory=list)  #: The ARC files of a launch that has WARC files too
    index: ArchiveFile | None = None  #: Sorted CDXJ, if there is one that is meant to cover all of the files
    logs: list[Path] = field(default_factory=list)
    is_launch: bool = False
    is_being_written: bool = False  #: A launch whose crawl runs, or was killed
    is_package: bool = False


def find_holdings(paths: Iterable[Path]) -> list[Holding]:
    """Each of *paths* is a job, a launch, a folder of those or of files, a WACZ, or a WARC or ARC file."""
    holdings = []
    for path in paths:
        if not path.exists():
            raise ArchiveError(f"{path} does not exist. Name a job, a launch, or a WARC, ARC or WACZ file.")
        found = _holdings_in(path) if path.is_dir() else [_single(path)]
        if not any(holding.files or holding.index for holding in found):
            raise ArchiveError(f"{path} holds no WARC or ARC file. Name a job, a launch, or a WARC, ARC or WACZ file.")
        holdings += found
    return holdings


def job_around(path: Path) -> list[Holding]:
    """The launches of the job that a launch, or a file or folder in one, is a part of. Its revisits refer to them."""
    path = path.resolve()
    for launch in (path, *path.parents[:2]):
        if _is_launch(launch) and _LAUNCH_NAME.match(launch.name):
            return [_launch(folder) for folder in launches(launch.parent) if folder != path]
    return []


def launches(job: Path) -> list[Path]:
    """Oldest first. Empty if *job* is not a job."""
    return sorted(folder for folder in job.glob("*") if _LAUNCH_NAME.match(folder.name) and _is_launch(folder))


def _single(path: Path) -> Holding:
    if path.suffix.lower() != PACKAGE_SUFFIX:
        return Holding(path, [ArchiveFile.at(path)])
    from scrapy_archival.formats.wacz_reading import packaged_files

    files, index = packaged_files(path)
    return Holding(path, files, index=index, is_package=True)


def _holdings_in(top: Path) -> list[Holding]:
    """Of a job only the launches count: elsewhere in it, and in a mirror, an archive file is not one of its own."""
    holdings: list[Holding] = []
    paths: list[Path] = []
    for parent, below, names in os.walk(top):
        folder = Path(parent)
        below.sort()
        if found := [folder] if _is_launch(folder) else launches(folder):
            holdings += map(_launch, found)
            below.clear()
        else:
            paths += [folder / name for name in names if not name.startswith(".")]
    if files := _archive_files(top, paths):
        holdings.append(Holding(top, files))
    # A package that lies beside archive files was most likely made from them.
    return holdings or [_single(path) for path in sorted(paths) if path.suffix.lower() == PACKAGE_SUFFIX]


def _is_launch(folder: Path) -> bool:
    """A launch may have lost any one of its folders, or have none for archive files.

    Logs and indexes alone prove nothing: a Browsertrix collection and an unpacked WACZ have them too.
    """
    parts = {name for name in ("logs", "warcs", "arcs", "indexes", "kw3", "mirror") if (folder / name).is_dir()}
    return len(parts) > 1 and bool(parts & {"warcs", "arcs"} or (folder / CRAWL_LOG).exists())


def _launch(folder: Path) -> Holding:
    warcs, arcs = _files_under(folder / "warcs"), _files_under(folder / "arcs")
    logs = sorted((folder / "logs").glob("crawl*.log*"))
    holding = Holding(folder, warcs or arcs, arcs if warcs else [], logs=logs, is_launch=True)
    index = folder / INDEX
    holding.is_being_written = (folder / UNSORTED_INDEX).exists() or any(file.is_open for file in warcs + arcs)
    if index.is_file() and not holding.is_being_written:
        holding.index = ArchiveFile.at(index)
    return holding


def _files_under(folder: Path) -> list[ArchiveFile]:
    return _archive_files(folder, (Path(parent, name) for parent, _, names in os.walk(folder) for name in names))


def _archive_files(folder: Path, paths: Iterable[Path]) -> list[ArchiveFile]:
    files = [ArchiveFile.at(path) for path in sorted(paths) if ARCHIVE_NAME.fullmatch(path.name)]
    namesakes = Counter(file.name for file in files)
    for file in files:
        if namesakes[file.name] > 1:
            file.name = str(file.path.relative_to(folder))
    return files
