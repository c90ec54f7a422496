import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest
from parsel import Selector

from scrapy_archival.model import Status
from scrapy_archival.reports.data import (
    ArchiveFile,
    Failure,
    HostRow,
    LeftOut,
    MimeRow,
    ProgressSample,
    QueueRow,
    ReportData,
    Rows,
    Section,
    SeedRow,
    SourceRow,
    StatusRow,
    Totals,
    Trap,
)
from scrapy_archival.reports.files import write_reports
from scrapy_archival.reports.markup import tag
from scrapy_archival.reports.progress import progress_header, progress_line, read_progress
from scrapy_archival.reports.summary import thinned
from scrapy_archival.reports.words import duration_text, size_text

START = 1772357404
DATA = ReportData(
    name="basic",
    status="Finished",
    started=START,
    duration=4.1,
    totals=Totals(novel=11, novel_bytes=3000, duplicate=2, duplicate_bytes=115, failed=1, disregarded=1, queued=3),
    seeds=[SeedRow("http://a.example/", 301, "http://b.example/"), SeedRow("http://c.example/", Status.DNS_FAILED)],
    hosts=[HostRow(10, 2950, 2, 115, robots_denied=1, queued=3, host="a.example"), HostRow(1, 50, host="dns:")],
    mime_types=[MimeRow("text/html", 12, 3065), MimeRow("", 1, 50)],
    statuses=[StatusRow(200, 12), StatusRow(Status.DNS_RESOLVED, 1)],
    sources=[SourceRow("http://a.example/", "a.example", 12)],
    queues=[QueueRow("c.example", "exhausted", 0), QueueRow("a.example", "snoozed", 3, 1, 12, START)],
    left_out=[LeftOut("out of scope", 1200, ["http://me:secret@d.example/"])],
    failures=[Failure(Status.DNS_FAILED, "no such name", 1, ["http://c.example/"])],
    progress=[ProgressSample(START), ProgressSample(START + 4, 18, 3, 13)],
)


def page_of(data, folder):
    write_reports(data, folder)
    return Selector((folder / "reports/report.html").read_text())


def rows_under(page, title):
    rows = page.xpath("//section[h2=$title]//tbody/tr", title=title)
    return [[text for text in row.xpath("td").xpath("string()").getall() if text] for row in rows]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "crawl",
            "crawl name: basic\ncrawl status: Finished\nduration: 4s100ms\n\nseeds crawled: 1\nseeds uncrawled: 1\n\n"
            "hosts visited: 1\n\nURIs processed: 15\nURI successes: 13\nURI failures: 1\nURI disregards: 1\n\n"
            "novel URIs: 11\nduplicate-by-hash URIs: 2\n\ntotal crawled bytes: 3115 (3.0 KiB)\n"
            "novel crawled bytes: 3000 (2.9 KiB)\nduplicate-by-hash crawled bytes: 115 (115 B)\n\n"
            "URIs/sec: 3.17\nKB/sec: 0\n",
        ),
        ("seeds", "[redirect]\n301 CRAWLED http://a.example/ http://b.example/\n-1 NOTCRAWLED http://c.example/\n"),
        ("hosts", "[#not-modified-bytes]\n12 3065 a.example 1 3 10 2950 2 115 0 0\n1 50 dns: 0 0 1 50 0 0 0 0\n"),
        ("mimetype", "[#urls] [#bytes] [mime-types]\n12 3065 text/html\n1 50 unknown\n"),
        ("responsecode", "[#urls] [rescode]\n12 200\n1 1\n"),
        ("source", "[source] [host] [#urls]\nhttp://a.example/ a.example 12\n"),
        ("frontier-summary", "a.example snoozed 3 1 12 2026-03-01T09:30:04Z\nc.example exhausted 0 0 0 -\n"),
        ("frontier-nonempty", "[wake-time]\na.example snoozed 3 1 12 2026-03-01T09:30:04Z\n"),
    ],
)
def test_text_reports(tmp_path, name, text):
    write_reports(DATA, tmp_path)

    assert (tmp_path / f"reports/{name}-report.txt").read_text().endswith(text)


def test_the_page_tells_what_happened(tmp_path):
    page = page_of(replace(DATA, sections=[Section("Replay", tag("p", "All is well."))]), tmp_path)

    assert rows_under(page, "Seeds")[0] == ["http://c.example/", "Name not found (-1)"]
    assert rows_under(page, "Statuses")[0] == ["200 OK", "92.3%", "12"]
    assert rows_under(page, "Hosts")[0] == ["a.example", "12", "3.0 KiB", "1", "3"]
    assert rows_under(page, "What was left out") == [["out of scope", "1,200", "http://d.example/"]]
    assert "secret" not in page.get()
    assert page.xpath("//section[h2='Replay']/p/text()").get() == "All is well."
    assert page.css("figure svg::attr(aria-label)").getall() == ["URLs so far", "URLs a second"]


@pytest.mark.parametrize("text", ['http://x/"><script>alert(1)</script>', "javascript:alert(1)", "a b\r\n\ud800\u202e"])
def test_crawled_text_stays_text(tmp_path, text):
    data = ReportData(
        name=text,
        launch=text,
        status=text,
        seeds=[SeedRow(text, 200, text, text)],
        hosts=[HostRow(1, host=text)],
        mime_types=[MimeRow(text, 1, 1)],
        left_out=[LeftOut(text, 1, [text])],
        traps=[Trap(text, text, 1, text)],
        failures=[Failure(-2, text, 1, [text])],
        sections=[Section(text, text)],
    )

    page = page_of(data, tmp_path)

    assert not page.xpath("//script | //@src | //@*[starts-with(name(), 'on')]")
    assert all(href.startswith(("#", "http://x/")) for href in page.css("a::attr(href)").getall())
    for name, columns in ("seeds", 4), ("hosts", 11), ("mimetype", 3):
        lines = (tmp_path / f"reports/{name}-report.txt").read_text().splitlines()
        assert [len(line.split()) for line in lines] == [columns, columns]


def test_a_launch_that_did_nothing(tmp_path):
    assert page_of(ReportData("empty"), tmp_path).css("h2::text").getall() == ["Outcome", "What failed"]


def test_long_tables_are_streamed_and_the_page_stays_small(tmp_path):
    count = 20_000
    data = replace(
        DATA,
        seeds=Rows(lambda: (SeedRow(f"http://{n}.example/", -2 if n == count - 1 else 200) for n in range(count))),
        hosts=Rows(lambda: (HostRow(1, n, host=f"{n}.example") for n in range(count))),
        progress=Rows(lambda: (ProgressSample(START + 600 * n, downloaded=n) for n in range(count))),
    )

    tracemalloc.start()
    write_reports(data, tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    html = (tmp_path / "reports/report.html").read_text()
    assert peak < 1 << 20
    assert len(html) < 80_000
    assert rows_under(Selector(html), "Seeds")[0] == ["http://19999.example/", "No response (-2)"]
    assert "19,950 more in seeds-report.txt." in html
    assert len((tmp_path / "reports/seeds-report.txt").read_text().splitlines()) == 1 + count


@pytest.mark.parametrize("count", [0, 1, 300, 301, 302, 5000])
def test_thinned_samples_keep_their_ends(count):
    samples = [ProgressSample(time) for time in range(count)]

    kept = thinned(samples)

    assert kept == sorted(set(kept))
    assert min(count, 150) <= len(kept) <= 301
    assert (kept[:1], kept[-1:]) == (samples[:1], samples[-1:])


def test_the_manifest_lists_each_file_once_and_the_archives_with_their_checksums(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/crawl.log").touch()
    archives = [ArchiveFile(Path("warcs/a b.warc.gz"), 4, "0" * 64)]

    for _ in range(2):
        write_reports(replace(DATA, archives=archives), tmp_path)

    lines = (tmp_path / "reports/crawl-manifest.txt").read_text().splitlines()
    assert lines[0] == f"L+ {tmp_path}/logs/crawl.log"
    assert sorted(lines[1:-1]) == sorted(f"R+ {path}" for path in (tmp_path / "reports").iterdir())
    assert lines[-1] == f"A- {tmp_path}/warcs/a b.warc.gz sha256:{'0' * 64}"


def test_a_report_that_fails_leaves_the_old_one(tmp_path):
    def sources():
        yield SourceRow("http://new.example/", "new.example", 1)
        raise OSError("disk full")

    write_reports(DATA, tmp_path)
    before = (tmp_path / "reports/source-report.txt").read_text()
    with pytest.raises(OSError, match="disk full"):
        write_reports(replace(DATA, sources=Rows(sources)), tmp_path)

    assert (tmp_path / "reports/source-report.txt").read_text() == before


def test_progress_lines_are_heritrixs_and_read_back(tmp_path):
    sample = ProgressSample(START, 14, 0, 13, 3.12, 3.17, 2048, 1024, 0, 0, 73846 << 10, 130048 << 10, 1.5, 7, 2)
    log = tmp_path / "progress-statistics.log"
    assert list(read_progress(log)) == []
    line = progress_line(sample)
    log.write_bytes(progress_header() + line + b"2026-03-01T09:30:05Z CRAWL ENDED - Finished\n\n" + line[:50])

    assert progress_header().startswith(b"           timestamp  discovered      queued   downloaded       doc/s(avg)")
    assert line.startswith(b"2026-03-01T09:30:04Z          14           0           13       3.12(3.17)       2(1) ")
    assert len(line) == len(progress_header())
    assert list(read_progress(log)) == [sample]


def test_sizes_and_durations():
    assert [size_text(size) for size in (0, 1023, 1024, 150 << 20)] == ["0 B", "1023 B", "1.0 KiB", "150 MiB"]
    assert [duration_text(seconds) for seconds in (0, 0.25, 60, 90061.5)] == ["0s", "250ms", "1m", "1d1h1m1s500ms"]
    assert duration_text(3601, 2, " ") == "1h"
