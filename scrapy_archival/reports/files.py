"""Putting the reports into a launch's folder."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from scrapy_archival.formats.layout import CRAWL_MANIFEST
from scrapy_archival.formats.manifest import Entry
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.reports.data import ArchiveFile, ReportData
from scrapy_archival.reports.page import report_page
from scrapy_archival.reports.summary import Summary
from scrapy_archival.reports.text import text_reports


def write_reports(data: ReportData, launch_folder: Path) -> None:
    """Write every report into the launch's ``reports`` folder. Each replaces its old self at one stroke."""
    launch_folder = launch_folder.resolve()
    folder = launch_folder / "reports"
    folder.mkdir(parents=True, exist_ok=True)
    summary = Summary.of(data)
    for name, lines in text_reports(data, summary).items():
        _write(folder / name, lines)
    _write(folder / "report.html", [report_page(data, summary)])
    _write(launch_folder / CRAWL_MANIFEST, [entry.line() for entry in _manifest(data.archives, launch_folder)])


def _write(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode(errors="replace") for line in lines)


def _manifest(archives: Iterable[ArchiveFile], launch_folder: Path) -> Iterator[Entry]:
    manifest = launch_folder / CRAWL_MANIFEST
    for kind, folder, bundled in ("C", "", True), ("L", "logs", True), ("R", "reports", True), ("I", "indexes", False):
        for path in sorted((launch_folder / folder).glob("*")):
            if path.is_file() and path != manifest and path.suffix != ".part" and not path.name.startswith("."):
                yield Entry(kind, bundled, path)
    yield Entry("R", True, manifest)
    for archive in archives:
        yield Entry("A", False, launch_folder / archive.path, archive.sha256)
