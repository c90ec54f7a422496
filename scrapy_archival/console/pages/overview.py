"""A job at a glance."""

from __future__ import annotations

from itertools import pairwise

from scrapy_archival.console.folder import JOB_LOG
from scrapy_archival.console.lifecycle import ConsoleJob
from scrapy_archival.console.log_tail import tail
from scrapy_archival.console.pages.inquiry import log_table
from scrapy_archival.console.pages.steering import queues_table
from scrapy_archival.console.pages.widgets import live, section
from scrapy_archival.console.web import Call, file_link, link
from scrapy_archival.control.pulse import Sample
from scrapy_archival.control.remote import Remote
from scrapy_archival.formats.layout import CRAWL_LOG
from scrapy_archival.reports.charts import Line, time_chart
from scrapy_archival.reports.markup import Content, Html, figure_card, note, tag
from scrapy_archival.reports.words import counted, duration_text, short_decimal, size_text

_ROWS = 6
_WARNINGS_SHOWN = 50
_RATE_POINTS = 60
_LEAST_RATE_SECONDS = 3.0  # Totals move once a commit, so over less than this a steady rate would look jagged.


def overview_tab(call: Call, job: ConsoleJob) -> Content:
    return live("overview", _problems(job), _figures(job, job.remote) if job.remote else _before_launch(job))


def _problems(job: ConsoleJob) -> Content:
    boxes = [tag("p", job.fault, class_="notice bad")] if job.fault else []
    if job.has_failed:
        lines = tag("pre", "\n".join(reversed(tail(job.folder.file(JOB_LOG), 5).lines)))
        log = tag("a", "job.log", href=file_link(job.name, JOB_LOG))
        boxes.append(tag("div", tag("p", "The crawl did not end well. From ", log, ":"), lines, class_="notice bad"))
    if warnings := job.folder.warnings():
        items = tag("ul", (tag("li", warning) for warning in warnings[:_WARNINGS_SHOWN]))
        boxes.append(
            tag("div", f"The configuration has {counted(len(warnings), 'problem')}:", items, class_="notice warn")
        )
    return boxes


def _before_launch(job: ConsoleJob) -> Html:
    words = "A launch starts paused, so that you can look it over. Nothing is fetched until you unpause it."
    settings = tag("a", "Review the seeds and settings", href=link("job", job.name, "settings"))
    return tag("section", tag("h2", "Nothing has been crawled yet"), note(words), settings, class_="empty")


def _figures(job: ConsoleJob, remote: Remote) -> Content:
    lines = tail(job.folder.file(f"{remote.launch.name}/{CRAWL_LOG}"), _ROWS).lines
    queues = [queue for queue in remote.queues(limit=_ROWS) if queue.size]
    hosts = tag("a", "All hosts", href=link("job", job.name, "hosts"))
    log = tag("a", "Search the crawl log", href=link("job", job.name, "log"))
    return [
        _cards(remote),
        _charts(remote.pulse.samples),
        section("Longest queues", queues_table(job, queues, ""), note(hosts)) if queues else None,
        section("Latest URLs", log_table(job, lines), note(log)) if lines else None,
    ]


def _cards(remote: Remote) -> Html:
    totals, pulse, seconds = remote.figures.totals(), remote.pulse, remote.figures.seconds()
    if remote.is_running:
        rate, detail = pulse.urls_per_second, f"{size_text(pulse.bytes_per_second)} a second"
    else:
        rate, detail = totals.successes / seconds if seconds else 0, "on average"
    return tag(
        "div",
        figure_card(f"{totals.successes:,}", "URLs archived", f"{size_text(totals.size)} downloaded"),
        figure_card(f"{totals.queued:,}", "Queued", f"for {counted(remote.queues_in_use(), 'host')}"),
        figure_card(short_decimal(round(rate, 1)) or "0", "URLs a second", detail),
        figure_card(f"{totals.failed:,}", "Failed", f"{totals.disregarded:,} disregarded"),
        figure_card(duration_text(int(seconds), 2, " "), "Time", f"{size_text(remote.size_on_disk())} stored"),
        class_="cards",
    )


def _charts(samples: list[Sample]) -> Html | None:
    if len(samples) < 2:
        return None
    step, marks = max(_LEAST_RATE_SECONDS, samples[-1].seconds / _RATE_POINTS), samples[:1]
    for sample in samples:
        if sample.seconds >= marks[-1].seconds + step:
            marks.append(sample)
    spans = list(pairwise(marks)) or [(samples[0], samples[-1])]
    rates = [(b.seconds, max(0, b.archived - a.archived) / (b.seconds - a.seconds)) for a, b in spans]
    counts = [
        Line("Queued", "info", [(sample.seconds, sample.queued) for sample in samples]),
        Line("Archived", "good", [(sample.seconds, sample.archived) for sample in samples]),
    ]
    rate = Line("Archived", "good", [(samples[0].seconds, rates[0][1]), *rates])
    return tag("section", time_chart("URLs a second", [rate]), time_chart("Queue", counts), class_="columns")
