"""The first page: every job, and its state."""

from __future__ import annotations

from scrapy_archival.console.folder import JobFolder, Jobs
from scrapy_archival.console.lifecycle import ConsoleJob
from scrapy_archival.console.pages import layout
from scrapy_archival.console.pages.widgets import live
from scrapy_archival.console.web import Reply, link
from scrapy_archival.reports.markup import Content, note, table, tag
from scrapy_archival.reports.page import date_text
from scrapy_archival.reports.words import size_text


def page(jobs: Jobs, notice: layout.Notice | None) -> Reply:
    rows = list(map(_row, jobs.all()))
    if rows:
        headings = ("Job", "State", "Archived", "Queued", "Downloaded", "Last launch")
        content = tag("section", table(headings, rows, numeric=(2, 3, 4)))
    else:
        words = note("A job is a list of sites, and how to crawl them. Make one to begin.")
        content = tag("section", tag("h2", "No jobs yet"), words, class_="empty")
    new = tag("a", "New job", href=link("new"), class_="button primary")
    heading = tag("header", tag("h1", "Jobs"), new, class_="heading")
    return layout.page("Jobs", heading, layout.notice_box(notice), live("jobs", content))


def _row(folder: JobFolder) -> list[Content]:
    with ConsoleJob(folder) as job:
        cells: list[Content] = [tag("a", job.name, href=link("job", job.name)), layout.state_badge(job)]
        if not job.remote:
            return [*cells, "", "", "", ""]
        totals, started = job.remote.figures.totals(), date_text(job.remote.launch.started)
        return [*cells, totals.successes, totals.queued, size_text(totals.size), tag("span", started, class_="nowrap")]
