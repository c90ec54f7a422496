"""Finding the archive files, and what describes them, in whatever a user names."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.layout import INDEX, UNSORTED_INDEX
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
    """Each of *paths* is a job, a launch, another folder, a WACZ, or a WARC or ARC file."""
    holdings = []
    for path in paths:
        if not path.exists():
            raise ArchiveError(f"{path} does not exist. Name a job, a launch, or a WARC, ARC or WACZ file.")
        found = [holding for holding in _holdings_at(path) if holding.files or holding.index]
        if not found:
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


def _holdings_at(path: Path) -> list[Holding]:
    if not path.is_dir():
        if path.suffix.lower() == PACKAGE_SUFFIX:
            from scrapy_archival.formats.wacz_reading import packaged_files

            files, index = packaged_files(path)
            return [Holding(path, files, index=index, is_package=True)]
        return [Holding(path, [ArchiveFile.at(path)])]
    folders = [path] if _is_launch(path) else launches(path)
    return [_launch(folder) for folder in folders] or [Holding(path, _files_under(path))]


def _is_launch(folder: Path) -> bool:
    """A launch may have lost any one of its folders, or have none for archive files yet."""
    return sum((folder / name).is_dir() for name in ("logs", "warcs", "arcs", "indexes")) > 1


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
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    files = [ArchiveFile.at(path) for path in sorted(paths) if ARCHIVE_NAME.fullmatch(path.name)]
    namesakes = Counter(file.name for file in files)
    for file in files:
        if namesakes[file.name] > 1:
            file.name = str(file.path.relative_to(folder))
    return files
