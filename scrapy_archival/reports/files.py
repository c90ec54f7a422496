"""Putting the reports into a launch's folder."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from scrapy_archival.formats.manifest import Entry
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.reports.data import ArchiveFile, ReportData
from scrapy_archival.reports.page import report_page
from scrapy_archival.reports.summary import Summary
from scrapy_archival.reports.text import text_reports

MANIFEST = "crawl-manifest.txt"


def write_reports(data: ReportData, launch_folder: Path) -> None:
    """Write every report into the launch's ``reports`` folder. Each replaces its old self at one stroke."""
    launch_folder = launch_folder.resolve()
    folder = launch_folder / "reports"
    folder.mkdir(parents=True, exist_ok=True)
    data = replace(data, archives=list(_with_checksums(data.archives, launch_folder)))
    summary = Summary.of(data)
    for name, lines in text_reports(data, summary).items():
        _write(folder / name, lines)
    _write(folder / "report.html", [report_page(data, summary)])
    _write(folder / MANIFEST, [entry.line() for entry in _manifest(data.archives, launch_folder)])


def _write(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode(errors="replace") for line in lines)


def _with_checksums(archives: Iterable[ArchiveFile], launch_folder: Path) -> Iterator[ArchiveFile]:
    for archive in archives:
        path = launch_folder / archive.path
        yield ArchiveFile(path, archive.size, archive.sha256 or _sha256(path))


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:  # Finished files may be moved away while the crawl goes on.
        return ""


def _manifest(archives: Iterable[ArchiveFile], launch_folder: Path) -> Iterator[Entry]:
    for kind, folder, bundled in ("C", "", True), ("L", "logs", True), ("R", "reports", True), ("I", "indexes", False):
        for path in sorted((launch_folder / folder).glob("*")):
            if path.is_file() and path.name != MANIFEST and path.suffix != ".part" and not path.name.startswith("."):
                yield Entry(kind, bundled, path)
    yield Entry("R", True, launch_folder / "reports" / MANIFEST)
    for archive in archives:
        yield Entry("A", False, archive.path, archive.sha256)
