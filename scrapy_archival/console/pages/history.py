"""A job's launches, with their reports and files."""

from __future__ import annotations

import shlex
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from scrapy_archival.console.documents import REPORTS
from scrapy_archival.console.jobdir import listing
from scrapy_archival.console.lifecycle import ConsoleJob
from scrapy_archival.console.pages.widgets import NOT_LAUNCHED, action_form, button, live, section
from scrapy_archival.console.web import Call, file_link, link
from scrapy_archival.job.checkpoints import checkpoint_names
from scrapy_archival.job.directory import Launch
from scrapy_archival.reports import audit
from scrapy_archival.reports.markup import Content, Html, badge, clipped, note, table, tag
from scrapy_archival.reports.page import date_text
from scrapy_archival.reports.words import size_text

_ARCHIVES_SHOWN = 25
_FILES_SHOWN = 1000


def launches_tab(call: Call, job: ConsoleJob) -> Content:
    if not job.remote:
        return NOT_LAUNCHED
    launches = job.job.launches()[::-1]
    chosen = next((launch for launch in launches if launch.name == call.field("launch")), launches[0])
    rows = [
        (
            tag("a", launch.name, href=link("job", job.name, "launches", launch=launch.name)),
            date_text(launch.started),
            _status(job, launch),
            launch.checkpoint,
        )
        for launch in launches
    ]
    history = table(("Launch", "Started", "Result", "From checkpoint"), rows)
    parts = _launch(job, chosen), _audit(job, chosen), section("Launch history", history)
    return [live("launch", *parts), _relaunch(job)]


def folder_listing(job: ConsoleJob, names: list[str]) -> Html:
    paths = listing(job.folder, job.folder.file("/".join(names)), _FILES_SHOWN + 1)
    trail = [
        [tag("a", clipped(name), href=file_link(job.name, "/".join(names[:depth]))), " / "]
        for depth, name in enumerate([job.name, *names])
    ]
    more = note(f"These are the first {_FILES_SHOWN}.") if paths[_FILES_SHOWN:] else None
    return section("Files", tag("p", trail), _files(job, "/".join(names), paths[:_FILES_SHOWN]), more)


def _status(job: ConsoleJob, launch: Launch) -> Html:
    if launch.status:
        return badge(launch.status, "info" if launch.status == "Finished" else "quiet")
    return badge("Under way", "good") if job.is_active else badge("Interrupted", "bad")


def _launch(job: ConsoleJob, launch: Launch) -> Html:
    folder = job.folder.file(launch.name)
    if launch.status:
        files = {
            path.name: file_link(job.name, f"{launch.name}/reports/{path.name}") for path in folder.glob("reports/*.*")
        }
    else:
        files = {file: link("job", job.name, "report", name) for name, file in REPORTS.items()}
        files["report.html"] = link("job", job.name, "report", "report.html")
    main = files.pop("report.html", None)
    everything = tag("a", "All files and logs", href=file_link(job.name, f"{launch.name}/"), class_="button")
    return section(
        f"Launch of {date_text(launch.started)}",
        tag("p", main and tag("a", "Open the report", href=main, class_="button primary"), everything, class_="row"),
        tag("p", (tag("a", name, href=href) for name, href in sorted(files.items())), class_="links"),
        [_archives(job, launch, kind) for kind in ("warc", "arc") if (folder / f"{kind}s").is_dir()],
    )


def _audit(job: ConsoleJob, launch: Launch) -> Html | None:
    """A page is shown as a picture, so nothing of it runs here."""
    findings = job.folder.file(f"{launch.name}/{audit.FILE}")
    if findings.exists():
        return section(audit.TITLE, _audit_summary(job.folder.file(launch.name), findings.stat().st_mtime_ns))
    if job.is_active or not launch.status:
        return None
    command = tag("code", shlex.join(["scrapy-archival", "audit", str(job.folder.path)]))
    return section(audit.TITLE, note("To see how the job's pages replay, and what they lack, run ", command))


@lru_cache(8)
def _audit_summary(launch_folder: Path, _version: int) -> Html:
    """The file may be long, and the page asks again every few seconds."""
    return audit.summary(launch_folder)


def _archives(job: ConsoleJob, launch: Launch, kind: str) -> Content:
    relative = f"{launch.name}/{kind}s"
    paths = listing(job.folder, job.folder.file(relative))
    more = tag("a", f"All {len(paths):,} files", href=file_link(job.name, f"{relative}/"))
    return [
        tag("h3", f"{kind.upper()} files"),
        _files(job, relative, paths[:_ARCHIVES_SHOWN]),
        note(more) if paths[_ARCHIVES_SHOWN:] else None,
    ]


def _files(job: ConsoleJob, relative: str, paths: list[Path]) -> Html:
    rows = []
    for path in paths:
        with suppress(OSError):  # A running crawl renames files.
            name = path.name + "/" * path.is_dir()
            cell: Content = tag("a", clipped(name), href=file_link(job.name, f"{relative}/{name}".lstrip("/")))
            if path.suffix == ".open":
                cell = [
                    tag("span", clipped(name), class_="text"),
                    tag("small", "Being written. A checkpoint closes it."),
                ]
            rows.append((cell, "" if path.is_dir() else size_text(path.lstat().st_size)))
    return table(("File", "Size"), rows, numeric=(1,))


def _relaunch(job: ConsoleJob) -> Html | None:
    if not job.is_launchable:
        return None
    options = [tag("option", f"The checkpoint {name}", value=name) for name in reversed(checkpoint_names(job.job))]
    start = tag("select", tag("option", "The seeds", value=""), options, name="checkpoint", id="start")
    controls = [tag("label", "Start from", for_="start"), start, button("Begin a new launch", "launch")]
    return section(
        "New launch",
        note("Earlier launches keep their files. One that is unfinished can then no longer be resumed."),
        action_form(job, "", controls, style="row", afresh="on"),
    )
