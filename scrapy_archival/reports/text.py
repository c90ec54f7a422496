"""Heritrix's text reports. Scripts read these, so every value is one word."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from scrapy_archival.formats.fields import one_line, one_word
from scrapy_archival.formats.stamps import iso_seconds
from scrapy_archival.reports.data import HostRow, QueueRow, ReportData, SeedRow
from scrapy_archival.reports.summary import Summary
from scrapy_archival.reports.words import duration_text, short_decimal, size_text

_HOST_COLUMNS = (
    "[#urls] [#bytes] [host] [#robots] [#remaining] [#novel-urls] [#novel-bytes] "
    "[#dup-by-hash-urls] [#dup-by-hash-bytes] [#not-modified-urls] [#not-modified-bytes]"
)
_QUEUE_COLUMNS = "[queue] [state] [#urls] [precedence] [spent] [wake-time]"


def text_reports(data: ReportData, summary: Summary) -> dict[str, Iterator[str]]:
    """The lines of each report by its file's name. They are made as they are read."""
    return {
        "crawl-report.txt": _crawl(data, summary),
        "seeds-report.txt": _table("[code] [status] [seed] [redirect]", (_seed(seed) for seed in data.seeds)),
        "hosts-report.txt": _table(_HOST_COLUMNS, (_host(host) for host in data.hosts)),
        "mimetype-report.txt": _table(
            "[#urls] [#bytes] [mime-types]",
            (f"{urls} {size} {one_word(mime) or 'unknown'}" for mime, urls, size in data.mime_types),
        ),
        "responsecode-report.txt": _table("[#urls] [rescode]", (f"{urls} {code:d}" for code, urls in data.statuses)),
        "source-report.txt": _table(
            "[source] [host] [#urls]", (f"{_word(seed)} {_word(host)} {urls}" for seed, host, urls in data.sources)
        ),
        "frontier-summary-report.txt": _frontier(data, summary),
        "frontier-nonempty-report.txt": _table(_QUEUE_COLUMNS, (_queue(queue) for queue in data.queues if queue.size)),
    }


def _table(header: str, lines: Iterable[str]) -> Iterator[str]:
    yield header
    yield from lines


def _word(text: str) -> str:
    return one_word(text) or "-"


def _seed(seed: SeedRow) -> str:
    fate = "CRAWLED" if seed.status > 0 else "NOTCRAWLED"
    return f"{seed.status:d} {fate} {_word(seed.url)} {one_word(seed.redirect)}".rstrip()


def _host(host: HostRow) -> str:
    return (
        f"{host.successes} {host.size} {_word(host.host)} {host.robots_denied} {host.queued} {host.novel} "
        f"{host.novel_bytes} {host.duplicate} {host.duplicate_bytes} {host.not_modified} {host.not_modified_bytes}"
    )


def _queue(queue: QueueRow) -> str:
    wake_time = iso_seconds(queue.wake_time) if queue.wake_time else "-"
    return f"{_word(queue.key)} {_word(queue.state)} {queue.size} {queue.precedence} {queue.spent} {wake_time}"


def _crawl(data: ReportData, summary: Summary) -> Iterator[str]:
    totals = data.totals
    outcomes = [("novel", totals.novel, totals.novel_bytes)]
    if totals.duplicate:
        outcomes.append(("duplicate-by-hash", totals.duplicate, totals.duplicate_bytes))
    if totals.not_modified:
        outcomes.append(("not-modified", totals.not_modified, totals.not_modified_bytes))
    per_second = 1 / data.duration if data.duration > 0 else 0
    yield f"crawl name: {one_line(data.name)}"
    yield f"crawl status: {one_line(data.status)}"
    yield f"duration: {duration_text(data.duration)}\n"
    yield f"seeds crawled: {summary.seeds_crawled}"
    yield f"seeds uncrawled: {summary.seeds.count - summary.seeds_crawled}\n"
    yield f"hosts visited: {summary.hosts_visited}\n"
    yield f"URIs processed: {totals.processed}"
    yield f"URI successes: {totals.successes}"
    yield f"URI failures: {totals.failed}"
    yield f"URI disregards: {totals.disregarded}\n"
    yield from (f"{outcome} URIs: {urls}" for outcome, urls, _ in outcomes)
    yield f"\ntotal crawled bytes: {totals.size} ({size_text(totals.size)})"
    yield from (f"{outcome} crawled bytes: {size} ({size_text(size)})" for outcome, _, size in outcomes)
    yield f"\nURIs/sec: {short_decimal(totals.successes * per_second)}"
    yield f"KB/sec: {int(totals.size * per_second / 1024)}"


def _frontier(data: ReportData, summary: Summary) -> Iterator[str]:
    totals = data.totals
    yield f"Job being crawled: {one_line(data.name)}\n"
    yield " -----===== STATS =====-----"
    yield f" Discovered: {totals.processed + totals.queued}"
    yield f"     Queued: {totals.queued}"
    yield f"   Finished: {totals.processed}"
    yield f"    Successfully: {totals.successes}"
    yield f"          Failed: {totals.failed}"
    yield f"     Disregarded: {totals.disregarded}\n"
    yield " -----===== QUEUES =====-----"
    yield f" All queues: {summary.queues.count}"
    yield from (f" {_word(state)}: {count}" for state, count in summary.queue_states.most_common())
    yield f"\n -----===== {len(summary.queues.rows)} LONGEST QUEUES =====-----"
    yield from _table(_QUEUE_COLUMNS, map(_queue, summary.queues.rows))
