"""The manual's examples for crawling, for a writer of one's own and for the reader. Other tests run the rest."""

import gzip
import sys

from scrapy_archival.reports.progress import read_progress
from tests.deploy.examples import example, run_example
from tests.support.crawl import FAST, read_records
from tests.support.programs import run
from tests.support.web import links, page
from tests.tools.archives import sha1

QUICKLY = " ".join(f"-s {name}={value}" for name, value in FAST.items())
SITE = "https://example.org/"


def test_a_crawl_with_no_project_is_read_from_python(serve, tmp_path):
    web = serve({"/": page(gzip.compress(b"<h1>home</h1>"), headers={"Content-Encoding": "gzip"})})
    run_example("crawling.rst", "scrapy-archival crawl", {SITE: web.url()}, extra=QUICKLY, cwd=tmp_path)

    [job] = (tmp_path / "archives").iterdir()
    code = example("tools.rst", "import Archive", {SITE: web.url(), "archives/example.org": str(job)})
    lines = run(sys.executable, "-c", f"{code}\nprint(html)").stdout.splitlines()
    assert f"{web.url()} 200 text/html " in lines
    assert lines[-1] == "b'<h1>home</h1>'"


def test_a_project_with_a_writer_of_its_own(serve, tmp_path):
    packed = gzip.compress(b"%PDF-1.4 b")
    web = serve(
        {
            "/": links("/a.pdf", "/again.pdf", "/b.pdf", "/gone.pdf", "/skipped.pdf"),
            "/a.pdf": page(b"%PDF-1.4 a", "application/pdf"),
            "/again.pdf": page(b"%PDF-1.4 a", "application/pdf"),
            "/b.pdf": page(packed, "application/pdf", headers={"Content-Encoding": "gzip"}),
            "/gone.pdf": page(b"gone", "application/pdf", 404),
            "/skipped.pdf": page(b"%PDF-1.4 c", "application/pdf"),
        }
    )
    (tmp_path / "writers.py").write_text(example("writers.rst", "class PdfWriter"))
    (tmp_path / "more").write_text(
        example("writers.rst", "ITEM_PIPELINES =") + '\nARCHIVE_WRITER_RULES = {"pdf": {"regex": ".*/[abg].*"}}\n'
    )
    edits = "cp ../writers.py archive_project\ncat ../more >> archive_project/settings.py"
    replacements = {SITE: web.url(), "scrapy crawl": f"{edits}\nscrapy crawl"}
    run_example("crawling.rst", "scrapy-archival init", replacements, extra=QUICKLY, cwd=tmp_path)

    [launch] = tmp_path.glob("my-archive/archives/*/2*")
    assert {path.name: path.read_bytes() for path in (launch / "pdfs").iterdir()} == {
        f"{sha1(b'%PDF-1.4 a')[5:]}.pdf": b"%PDF-1.4 a",
        f"{sha1(packed)[5:]}.pdf": b"%PDF-1.4 b",
    }
    assert web.url("/skipped.pdf") in [record.url for record in read_records(launch, "response")]
    [line] = [line for line in (launch / "logs/crawl.log").read_text().splitlines() if "skipped" in line]
    assert line.endswith("unwritten:pdf")
    *_, last = read_progress(launch / "logs/progress-statistics.log")
    assert (last.downloaded, last.queued) == (len(web.hits), 0)
