"""Asking what a crawl did: its log, and why a URL was or was not archived."""

from __future__ import annotations

from scrapy_archival.console.lifecycle import ConsoleJob
from scrapy_archival.console.log_tail import tail
from scrapy_archival.console.pages.widgets import NOT_LAUNCHED, fault_lines, live, search_form, section, titled_table
from scrapy_archival.console.web import Call, file_link, link
from scrapy_archival.control.locating import through_the_node
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.crawl_log import parse_line
from scrapy_archival.formats.layout import CRAWL_LOG
from scrapy_archival.job.explain import explain
from scrapy_archival.job.explain_inquiry import Explanation, Verdict, Visit
from scrapy_archival.job.explain_text import HOP_NAMES, heading
from scrapy_archival.reports.markup import Content, Html, badge, clipped, note, table, tag, url_link
from scrapy_archival.reports.page import date_text, status_badge
from scrapy_archival.reports.words import size_text
from scrapy_archival.urls import escape_bytes

_LINES = 100
_TONES = {Verdict.ARCHIVED: "good", Verdict.FAILED: "bad", Verdict.QUEUED: "info", Verdict.UNKNOWN: "quiet"}


def log_tab(call: Call, job: ConsoleJob) -> Content:
    if not job.remote:
        return NOT_LAUNCHED
    text, before, log = call.field("q"), call.field("before")[:18], f"{job.remote.launch.name}/{CRAWL_LOG}"
    as_logged = escape_bytes(text.encode())
    lines, rest = tail(job.folder.file(log), _LINES, as_logged, int(before) if before.isdecimal() else None)
    nothing = "No line matches in this part of the log." if rest else "No line matches." if text else "It is empty."
    links = [
        tag("a", "Older lines", href=link("job", job.name, "log", q=text, before=rest)) if rest else None,
        tag("a", "Newest lines", href=link("job", job.name, "log", q=text)) if before else None,
        tag("a", "The whole crawl.log", href=file_link(job.name, log)),
    ]
    found = [log_table(job, lines) if lines else note(nothing), tag("p", links, class_="links")]
    return section(
        "Crawl log",
        search_form(job, "log", "q", text, "Text in a line: part of a URL, a status or a type"),
        live("lines", found) if job.is_active and not before else found,
    )


def log_table(job: ConsoleJob, lines: list[str]) -> Html:
    rows = [
        (
            tag("span", line.time[11:19], title=line.time),
            [status_badge(line.status), tag("small", "Cut short") if line.is_cut_short else None],
            url_link(line.url),
            clipped(line.mime),
            size_text(line.size) if line.size is not None else "",
            tag("a", "Why?", href=link("job", job.name, "why", url=line.url)),
        )
        for line in filter(None, map(parse_line, lines))
    ]
    return table(("Time", "Status", "URL", "Type", "Size", ""), rows, numeric=(4, 5))


def why_tab(call: Call, job: ConsoleJob) -> Content:
    if not job.remote:
        return NOT_LAUNCHED
    url = call.field("url")
    try:
        answer, faults = _answer(job, explain(job.job.folder, url, through_the_node)) if url else None, []
    except ArchiveError as error:
        answer, faults = None, [str(error)]
    box = search_form(job, "why", "url", url, "A URL", "Explain")
    return [section("Why was this URL (not) archived?", box, fault_lines(faults)), answer]


def _answer(job: ConsoleJob, answer: Explanation) -> Html:
    is_archived = answer.verdict == Verdict.ARCHIVED
    reason = answer.reason and f"{'But not by the newest launch' if is_archived else 'Why'}: {answer.reason}"
    hops = [(HOP_NAMES.get(letter, letter), url_link(url)) for letter, url in answer.path]
    similar = [
        (_verdict(verdict), tag("a", clipped(url), href=link("job", job.name, "why", url=url)))
        for url, verdict in answer.near_misses
    ]
    visits = [_visit(job, visit) for visit in answer.visits]
    return section(
        heading(answer),
        tag("p", _verdict(answer.verdict), " ", url_link(answer.url)),
        tag("p", reason, class_="text") if reason else None,
        note("It counts as the same URL as ", url_link(answer.same_as)) if answer.same_as else None,
        titled_table("Attempts", ("When", "Result", "Stored in"), visits),
        titled_table("How it was found", ("Step", "URL"), hops),
        titled_table("Similar URLs", ("Result", "URL"), similar),
    )


def _verdict(verdict: Verdict) -> Html:
    return badge(verdict.capitalize(), _TONES.get(verdict, "warn"))


def _visit(job: ConsoleJob, visit: Visit) -> list[Content]:
    name = visit.file.rpartition("/")[2]
    file = name if visit.moved else tag("a", name, href=file_link(job.name, visit.file))
    place = [file, tag("small", f"at offset {visit.offset}")] if visit.file else None
    return [date_text(visit.time), [status_badge(visit.status), tag("small", clipped(visit.note))], place]
