import gzip

import pytest

from scrapy_archival.cli import main

LOG = "".join(
    f"2026-03-01T09:30:0{second}.120Z   200  5 {url} {hops} {via} text/html #001 - - - -\n"
    for second, (url, hops, via) in enumerate(
        [
            ("http://example.org/robots.txt", "P", "http://example.org/"),
            ("http://example.org/", "-", "-"),
            ("http://example.org/a?x=(1)", "L", "http://example.org/"),
            ("http://example.org/caf%C3%A9.png", "LE", "http://example.org/a?x=(1)"),
            ("http://example.org/", "LL", "http://example.org/a?x=(1)"),
            ("http://loop.example/1", "L", "http://loop.example/2"),
            ("http://loop.example/2", "R", "http://loop.example/1"),
            ("http://orphan.example/", "L", "http://earlier.example/"),
        ]
    )
)
PATH = """\
2026-03-01-09-30-01 - http://example.org/
2026-03-01-09-30-02  L http://example.org/a?x=(1)
2026-03-01-09-30-03   E http://example.org/caf%C3%A9.png
"""


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "latest/logs/crawl.log"
    path.parent.mkdir(parents=True)
    path.write_text(LOG)
    return path


@pytest.mark.parametrize(
    ("url", "output"),
    [
        ("http://example.org/caf%C3%A9.png", PATH),
        ("http://example.org/c", PATH),
        ("http://EXAMPLE.org/café.png#top", PATH),
        ("http://example.org/a?x=(", "".join(PATH.splitlines(keepends=True)[:2])),
        ("http://example.org/r", f"{PATH.splitlines()[0]}\n2026-03-01-09-30-00  P http://example.org/robots.txt\n"),
        ("http://loop", "2026-03-01-09-30-06 R http://loop.example/2\n2026-03-01-09-30-05  L http://loop.example/1\n"),
    ],
)
def test_the_path_from_the_seed(log, capsys, url, output):
    assert main(["hoppath", str(log), url]) == 0
    assert capsys.readouterr() == (output, "")


def test_a_job_folder_or_a_gzipped_log(log, tmp_path, capsys):
    (tmp_path / "old.gz").write_bytes(gzip.compress(LOG.encode()))

    for path in tmp_path, tmp_path / "old.gz":
        assert main(["hoppath", str(path), "http://example.org/c"]) == 0
        assert capsys.readouterr().out == PATH


def test_a_referrer_that_is_not_in_the_log(log, capsys):
    assert main(["hoppath", str(log), "http://orphan.example/"]) == 0
    assert capsys.readouterr().err.endswith("http://earlier.example/\n")


@pytest.mark.parametrize(
    ("text", "message"), [(LOG, "URL prefix not found: http://example.org/.*"), ("words\n", "has no crawl.log lines")]
)
def test_failures(log, capsys, text, message):
    log.write_text(text)

    assert main(["hoppath", str(log), "http://example.org/.*"]) == 1
    assert message in capsys.readouterr().err
