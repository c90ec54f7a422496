"""The form that makes a job, and later changes it."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from scrapy_archival.console.folder import BEANS, SEEDS, SETTINGS, JobFolder, Jobs
from scrapy_archival.console.lifecycle import ConsoleJob
from scrapy_archival.console.pages.layout import Notice, notice_box, page
from scrapy_archival.console.pages.widgets import action_form, button, choice, fault_lines, field, section
from scrapy_archival.console.plan import check, read_settings
from scrapy_archival.console.web import Call, Reply, file_link, link, see_other
from scrapy_archival.errors import ArchiveError
from scrapy_archival.reports.markup import Content, Html, note, tag
from scrapy_archival.scope.conditions import as_list
from scrapy_archival.scope.seed_lines import BadLine, Seed, SeedReader

#: By the name of their field.
Faults = dict[str, list[str]]

_BAD_LINES_SHOWN = 8
_LARGEST_SHOWN_SEEDS = 1 << 20
_SCOPES = {
    "page": ("Only these pages", "With their images, styles and scripts, as in every scope."),
    "prefix": ("Each seed's folder", "example.org/news/ takes in all that is below /news/."),
    "host": ("Each seed's whole host", "All of www.example.org."),
    "domain": ("Each seed's domain", "example.org and all of its subdomains."),
}
_FORMATS = {
    "warc": ("WARC", "The standard for web archives."),
    "arc": ("ARC", "Its predecessor, for older systems."),
    "kw3": ("Kw3", "The Swedish national library's format."),
    "mirror": ("Mirror", "Plain files, in folders named after their URLs."),
}
# The label, the hint, and what holds if the box is left empty.
_BOXES = {
    "DEPTH_LIMIT": ("Most links from a seed", "0 for no limit.", "20"),
    "DOWNLOAD_DELAY": ("Delay", "The least pause between requests to a host, in seconds.", "1"),
    "ARCHIVE_DELAY_FACTOR": ("Delay factor", "After a slow response, pause this many times as long as it took.", "5"),
    "USER_AGENT": ("User agent", "Include a URL that tells site owners who you are.", ""),
    "ARCHIVE_MAX_DOCUMENTS": ("Most URLs", "", "No limit"),
    "ARCHIVE_MAX_BYTES": ("Most data", "Such as 500MB or 20GB.", "No limit"),
    "ARCHIVE_MAX_TIME": ("Most time", "In seconds.", "No limit"),
    "WARC_OPERATOR": ("Operator", "The person or institution, as written into the archive.", ""),
    "WARC_DESCRIPTION": ("Description", "", ""),
}
_MISTAKES = Notice("Nothing was saved. Please mend what is marked below.", is_refusal=True)


def new_job(call: Call, jobs: Jobs) -> Reply:
    name, settings, faults = call.field("name"), dict[str, Any](), Faults()
    if call.method == "POST":
        settings = _submitted(call)
        faults = _faults(settings, call.field("seeds"), needs_seeds=True)
        try:
            jobs.check_new_name(name)
        except ArchiveError as error:
            faults["name"] = [str(error)]
        if not faults:
            _write(call, jobs.create(name), settings)
            return see_other(call, link("job", name))
    first = field("name", "Name", name, "It also names the job's folder.", faults.get("name", ()))
    form = _form(link("new"), first, call.field("seeds"), settings, faults, "Create the job")
    return page("New job", tag("header", tag("h1", "New job"), class_="heading"), form, status=400 if faults else 200)


def save(call: Call, folder: JobFolder) -> Faults:
    settings = _submitted(call)
    faults = _faults(settings, call.field("seeds"), needs_seeds=False)
    if not faults:
        _write(call, folder, settings)
    return faults


def settings_tab(call: Call, job: ConsoleJob, faults: Faults | None = None) -> Content:
    folder = job.folder
    if not folder.has_plan:
        return [section("Settings", note("This job was started by a command, which holds its settings.")), _manage(job)]
    if faults:
        settings, seeds = _submitted(call), call.field("seeds") if "seeds" in call.fields else None
    else:
        try:
            settings = folder.plan().settings
        except ArchiveError as error:
            return [notice_box(Notice(str(error), is_refusal=True)), _manage(job)]
        is_long = folder.file(SEEDS).exists() and folder.file(SEEDS).stat().st_size > _LARGEST_SHOWN_SEEDS
        seeds = None if is_long else folder.read_text(SEEDS)
    return [_form(link("job", job.name, "settings"), None, seeds, settings, faults or {}, "Save"), _manage(job)]


def _submitted(call: Call) -> dict[str, Any]:
    """An empty box gives ``None``."""
    return {
        **{name: call.field(name) or None for name in ("scope", *_BOXES)},
        "exclude": [line.strip() for line in call.field("exclude").splitlines() if line.strip()] or None,
        "ROBOTSTXT_OBEY": "ROBOTSTXT_OBEY" in call.fields,
        "ARCHIVE_WRITERS": ",".join(call.fields.get("ARCHIVE_WRITERS", ())),
    }


def _faults(settings: dict[str, Any], seeds: str, *, needs_seeds: bool) -> Faults:
    faults: Faults = defaultdict(list)
    for name, value in settings.items():
        try:
            check({name: value})
        except ArchiveError as error:
            label = _BOXES[name][0] if name in _BOXES else name
            faults[name].append(str(error).removeprefix(f"{name}: ").replace(name, label, 1))
    if not settings["ARCHIVE_WRITERS"]:
        faults["ARCHIVE_WRITERS"].append("Choose at least one format.")
    has_seed = False
    for line in SeedReader(iter(seeds.splitlines()), False):
        has_seed = has_seed or isinstance(line, Seed)
        if isinstance(line, BadLine) and len(faults["seeds"]) < _BAD_LINES_SHOWN:
            faults["seeds"].append(f"Line {line.number}, “{line.text}”: {line.reason}.")
    if needs_seeds and not has_seed:
        faults.setdefault("seeds", ["Give at least one URL, such as https://example.org/"])
    return dict(faults)


def _write(call: Call, folder: JobFolder, settings: dict[str, Any]) -> None:
    """Settings that the form does not show are kept. An empty box undoes what crawler-beans.cxml sets."""
    settings, from_beans = read_settings(folder.read(SETTINGS)) | settings, folder.beans_plan().settings
    folder.write_settings({name: value for name, value in settings.items() if value is not None or name in from_beans})
    if "seeds" in call.fields:
        folder.write(SEEDS, "".join(f"{line}\n" for line in call.field("seeds").splitlines()).encode())


def _form(
    target: str, first: Content, seeds: str | None, settings: dict[str, Any], faults: Faults, submit: str
) -> Html:
    def boxes(*names: str) -> Html:
        fields = []
        for name in names:
            label, hint, default = _BOXES[name]
            value = "" if settings.get(name) is None else str(settings[name])
            fields.append(field(name, label, value, hint, faults.get(name, ()), example=default))
        return tag("div", fields, class_="fields")

    def choices(kind: str, name: str, legend: str, options: dict[str, tuple[str, str]], default: str) -> Html:
        chosen = ",".join(map(str, as_list(settings.get(name, default)))).replace(" ", "").split(",")
        inputs = [choice(kind, name, value, *words, checked=value in chosen) for value, words in options.items()]
        return tag("fieldset", tag("legend", legend), inputs, fault_lines(faults.get(name, ())))

    hint = "One URL or host on each line. A column pasted from a spreadsheet will do."
    seeds_box = note(f"{SEEDS} is too long to show here.")
    if seeds is not None:
        seeds_box = field(
            "seeds", "Seeds", seeds, hint, faults.get("seeds", ()), rows=6, example="https://example.org/"
        )
    patterns = "\n".join(as_list(settings.get("exclude")))
    hint = "One regular expression on each line. A URL in which one is found is left out."
    obeys = str(settings.get("ROBOTSTXT_OBEY", True)).lower() in ("true", "1")
    parts = [
        section("What to archive", first, seeds_box),
        section(
            "Scope",
            choices("radio", "scope", "Follow links within", _SCOPES, "prefix"),
            field("exclude", "Exclude", patterns, hint, faults.get("exclude", ()), rows=2, example="/calendar/"),
            boxes("DEPTH_LIMIT"),
        ),
        section(
            "Politeness",
            boxes("DOWNLOAD_DELAY", "ARCHIVE_DELAY_FACTOR"),
            boxes("USER_AGENT"),
            choice("checkbox", "ROBOTSTXT_OBEY", "on", "Obey robots.txt", checked=obeys),
        ),
        section("Limits", boxes("ARCHIVE_MAX_DOCUMENTS", "ARCHIVE_MAX_BYTES", "ARCHIVE_MAX_TIME")),
        section(
            "Archive files",
            choices("checkbox", "ARCHIVE_WRITERS", "Formats", _FORMATS, "warc"),
            boxes("WARC_OPERATOR", "WARC_DESCRIPTION"),
        ),
        tag("p", tag("button", submit, class_="primary"), class_="row"),
    ]
    return tag("form", notice_box(_MISTAKES) if faults else None, parts, method="post", action=target, class_="narrow")


def _manage(job: ConsoleJob) -> Html:
    names = [name for name in (SEEDS, SETTINGS, BEANS) if (job.folder.path / name).exists()]
    name_box = tag("input", name="copyTo", required=True, placeholder="Name of the copy", aria_label="Name of the copy")
    sure = choice("checkbox", "teardown", "on", "Yes, delete this job and all of its archives", required=True)
    copying = action_form(job, "settings", name_box, tag("button", "Copy the job"), style="row")
    deleting = action_form(job, "settings", sure, button("Delete", "delete", "danger"), style="row")
    content = section(
        "Manage",
        tag("p", (tag("a", name, href=file_link(job.name, name)) for name in names), class_="links"),
        copying if job.folder.has_plan else None,
        note("Stop the crawl before deleting it.") if job.is_active else deleting,
    )
    return tag("div", content, class_="narrow")
