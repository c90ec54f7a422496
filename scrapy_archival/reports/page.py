"""report.html: one file that can be sent to anyone, since it runs nothing and loads nothing."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise

from scrapy_archival.formats.outputs import SOFTWARE
from scrapy_archival.model import Status
from scrapy_archival.reports.charts import Line, Share, bar, stacked_bar, time_chart
from scrapy_archival.reports.data import ReportData, SeedRow, Totals
from scrapy_archival.reports.markup import (
    Content,
    Html,
    badge,
    clipped,
    figure_card,
    note,
    render,
    table,
    tag,
    url_link,
)
from scrapy_archival.reports.style import CSS
from scrapy_archival.reports.summary import Summary, thinned, top
from scrapy_archival.reports.words import counted, duration_text, short_decimal, size_text, status_meaning

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_CHART_ROWS = 12
_TABLE_ROWS = 25
_EXAMPLES = 3


def report_page(data: ReportData, summary: Summary) -> Html:
    sections = [(title, content) for title, content in _sections(data, summary) if content]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", http_equiv="x-dns-prefetch-control", content="off"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", f"Crawl report: {clipped(data.name)}"),
        tag("style", CSS),
    )
    body = tag(
        "body",
        _header(data),
        tag("nav", (tag("a", title, href=f"#part-{i}") for i, (title, _) in enumerate(sections))),
        tag(
            "main",
            _cards(data, summary),
            (tag("section", tag("h2", title), content, id=f"part-{i}") for i, (title, content) in enumerate(sections)),
        ),
        tag(
            "footer", f"Made by {SOFTWARE} on {date_text(time.time())}. Links lead to the live web, not to the archive."
        ),
    )
    return render([Html("<!DOCTYPE html>\n"), tag("html", head, body, lang="en")])


def _sections(data: ReportData, summary: Summary) -> Iterator[tuple[str, Content]]:
    yield "Outcome", _outcome(data.totals)
    yield "Seeds", _seeds(summary)
    yield "Progress", _progress(data)
    yield "Media types", _types(data)
    yield "Statuses", _statuses(data)
    yield "Hosts", _hosts(summary)
    yield "What failed", _failures(data)
    yield "What was left out", _left_out(data)
    yield "Suspected traps", _traps(data)
    yield from data.sections
    yield "Archive files", _archives(data)


def _header(data: ReportData) -> Html:
    facts = [
        f"Started {date_text(data.started)}" if data.started else "",
        data.launch and f"Launch {clipped(data.launch)}",
    ]
    status = [badge(clipped(data.status), "warn" if data.totals.queued else "good"), " "] if data.status else None
    return tag(
        "header",
        tag("p", "Web archive crawl report", class_="kicker"),
        tag("h1", clipped(data.name)),
        note(status, " · ".join(filter(None, facts))),
    )


def _cards(data: ReportData, summary: Summary) -> Html:
    totals = data.totals
    rate = f"{short_decimal(totals.successes / data.duration)} URLs a second" if data.duration > 0 else ""
    return tag(
        "div",
        figure_card(f"{totals.successes:,}", "URLs archived", f"from {counted(summary.hosts_visited, 'host')}"),
        figure_card(size_text(totals.size), "Downloaded", f"{size_text(totals.novel_bytes)} of it new"),
        figure_card(f"{summary.seeds_crawled:,}", "Seeds that answered", f"of {counted(summary.seeds.count, 'seed')}"),
        figure_card(f"{totals.failed:,}", "URLs failed", f"{_percent(totals.failed, totals.processed)} of all"),
        figure_card(duration_text(data.duration, 2, " "), "Time crawling", rate),
        class_="cards",
    )


def _outcome(totals: Totals) -> Content:
    if not totals.processed + totals.queued:
        return note("No URL has been queued.")
    shares = [
        Share("new", "good", totals.novel),
        Share("repeating stored content", "info", totals.duplicate),
        Share("not modified", "other", totals.not_modified),
        Share("failed", "bad", totals.failed),
        Share("disregarded", "warn", totals.disregarded),
        Share("still queued", "quiet", totals.queued),
    ]
    ending = "The crawl has not reached them all." if totals.queued else "None is left to fetch."
    return [
        note(f"The crawl took on {counted(totals.processed + totals.queued, 'URL')}. {ending}"),
        stacked_bar(shares),
    ]


def _seeds(summary: Summary) -> Content:
    seeds = summary.seeds
    rows = [(url_link(seed.url), status_badge(seed.status), seed_detail(seed)) for seed in seeds.rows]
    return rows and [
        note("The URLs that the crawl started from, with any that need attention first."),
        table(("Seed", "Result", "Detail"), rows),
        _more(seeds.omitted, "seeds-report.txt"),
    ]


def seed_detail(seed: SeedRow) -> Content:
    return [[tag("small", "Redirects to"), url_link(seed.redirect)] if seed.redirect else None, _text(seed.note)]


def _progress(data: ReportData) -> Content:
    samples = sorted(thinned(data.progress))
    if len(samples) < 2 or samples[0].time == samples[-1].time:
        return None
    start = samples[0].time
    counts = [
        Line("Archived", "good", [(sample.time - start, sample.downloaded) for sample in samples]),
        Line("Queued", "quiet", [(sample.time - start, sample.queued) for sample in samples]),
        Line("Failed", "bad", [(sample.time - start, sample.failures) for sample in samples]),
    ]
    # Steps, worked out from the totals, stay true across a pause and however many samples were skipped.
    rates = [
        (sample.time - start, max(0, later.downloaded - earlier.downloaded) / (later.time - earlier.time))
        for earlier, later in pairwise(samples)
        if later.time > earlier.time
        for sample in (earlier, later)
    ]
    charts = time_chart("URLs so far", counts), time_chart("URLs a second", [Line("Archived", "good", rates)])
    return tag("div", charts, class_="columns")


def _types(data: ReportData) -> Content:
    types = top(data.mime_types, _CHART_ROWS, lambda row: row.urls)
    largest = max((row.size for row in types.rows), default=0)
    rows = [
        (_text(mime or "unknown"), urls, bar(urls, types.rows[0].urls), size_text(size), bar(size, largest, "other"))
        for mime, urls, size in types.rows
    ]
    return rows and [
        table(("Type, as declared", "URLs", "", "Size", ""), rows, numeric=(1, 3)),
        _more(types.omitted, "mimetype-report.txt"),
    ]


def _statuses(data: ReportData) -> Content:
    statuses = top(data.statuses, _CHART_ROWS, lambda row: row.urls)
    rows = [
        (status_badge(status), _percent(urls, statuses.total), urls, bar(urls, statuses.rows[0].urls, _tone(status)))
        for status, urls in statuses.rows
    ]
    return rows and [
        note("Every response is archived, error pages included."),
        table(("Status", "Share", "URLs", ""), rows, numeric=(1, 2)),
        _more(statuses.omitted, "responsecode-report.txt"),
    ]


def _hosts(summary: Summary) -> Content:
    hosts = summary.hosts.rows
    rows = [
        (
            _text(row.host),
            row.successes,
            bar(row.successes, hosts[0].successes),
            size_text(row.size),
            row.robots_denied,
            row.queued,
        )
        for row in hosts
    ]
    return rows and [
        table(("Host", "URLs", "", "Size", "Denied by robots.txt", "Still queued"), rows, numeric=(1, 3, 4, 5)),
        _more(summary.hosts.omitted, "hosts-report.txt"),
    ]


def _failures(data: ReportData) -> Content:
    failures = top(data.failures, _TABLE_ROWS, lambda row: row.urls)
    rows = [([status_badge(row.status), _text(row.note)], row.urls, _examples(row.examples)) for row in failures.rows]
    if not rows:
        return note("See logs/crawl.log." if data.totals.failed else "No fetch failed.")
    return [table(("Cause", "URLs", "Examples"), rows, numeric=(1,)), _more(failures.omitted, "logs/crawl.log")]


def _left_out(data: ReportData) -> Content:
    reasons = top(data.left_out, _TABLE_ROWS, lambda row: row.urls)
    rows = [(_text(row.reason), row.urls, _examples(row.examples)) for row in reasons.rows]
    return rows and [
        note("URLs that the crawl found and chose not to fetch."),
        table(("Reason", "URLs", "Examples"), rows, numeric=(1,)),
        _more(reasons.omitted),
    ]


def _traps(data: ReportData) -> Content:
    traps = top(data.traps, _TABLE_ROWS, lambda row: row.urls)
    rows = [(_text(row.host), _text(row.reason), row.urls, url_link(row.example)) for row in traps.rows]
    return rows and [
        note("Places that seem to make up URLs without end, such as calendars. Check that no real page lies there."),
        table(("Host", "Sign", "URLs", "Example"), rows, numeric=(2,)),
        _more(traps.omitted),
    ]


def _archives(data: ReportData) -> Content:
    files = top(data.archives, _TABLE_ROWS, lambda _: 1)
    size = sum(file.size for file in data.archives)
    rows = [([_text(file.path.name), tag("code", file.sha256)], size_text(file.size)) for file in files.rows]
    return rows and [
        note(f"{counted(files.count, 'file')}, {size_text(size)} in all."),
        table(("File and SHA-256", "Size"), rows, numeric=(1,)),
        _more(files.omitted, "crawl-manifest.txt"),
    ]


def status_badge(status: int) -> Html:
    meaning = status_meaning(status)
    text = f"{status:d} {meaning}" if status > 0 else f"{meaning} ({status:d})" if status else meaning
    return badge(text.strip(), _tone(status))


def _tone(status: int) -> str:
    if status == Status.NOT_TRIED:
        return "quiet"
    if Status.is_disregard(status) or 400 <= status < 500:
        return "warn"
    if status < 0 or 500 <= status < 600:
        return "bad"
    return "info" if 300 <= status < 400 else "good"


def _examples(urls: Iterable[str]) -> Sequence[Html]:
    return [url_link(url) for url in islice(urls, _EXAMPLES)]


def _text(text: str) -> Html | None:
    return tag("span", clipped(text), class_="text") if text else None


def _more(count: int, file: str = "") -> Html | None:
    return note(f"{count:,} more {f'in {file}' if file else 'not shown'}.") if count else None


def _percent(part: int, whole: int) -> str:
    if 0 < part < whole / 1000:
        return "<0.1%"
    return f"{part / whole:.1%}" if part else "0%"


def date_text(when: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(when))
