import gzip
import random

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.crawl_log import LogLine, log_line, parse_line, read_log
from scrapy_archival.model import Candidate, Capture, Status
from tests.formats.captures import STARTED, bare_capture, http_capture

NOW = STARTED + 0.3
LINE = (
    "2026-03-01T09:30:05.250Z   200          5 http://example.org/a LE http://example.org/via text/html #007 "
    "20260301093004950+162 sha1:ABC http://example.org/ 2t,lenTrunc\n"
)


def test_a_response():
    candidate = Candidate("http://example.org/a", "LE", "http://example.org/via", "http://example.org/")
    capture = http_capture(candidate=candidate, digest="sha1:ABC", annotations=["2t", "lenTrunc"])

    assert log_line(capture, NOW, 7).decode() == LINE


def test_a_url_that_was_not_tried():
    capture = Capture(Candidate("http://example.org/"), status=Status.ROBOTS_DENIED)

    assert (
        log_line(capture, NOW, 0)
        == b"2026-03-01T09:30:05.250Z -9998          - http://example.org/ - - unknown #000 - - - -\n"
    )


def test_no_text_adds_a_column_a_line_or_an_annotation():
    rng = random.Random(3)
    for _ in range(1000):
        url, via, seed, mime, note = (
            "".join(rng.choices("a, \t\r\n\x1b\x1c\x85\xa0\u2028\ud800é", k=4)) for _ in "12345"
        )
        capture = bare_capture(url, b"", mime, annotations=[note, note])
        capture.candidate = Candidate(url, "L", via, seed)

        [line] = log_line(capture, NOW, 1).decode().splitlines()

        assert line.isprintable()
        assert len(line.split()) == 12
        assert len(parse_line(line).annotations) == 2


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("crawl.log", LINE.encode()),
        ("crawl.log.gz", gzip.compress(LINE.encode())),
        ("saved.log", f"{LINE}\n".replace("\n", "\r\n").encode("utf-8-sig")),
        ("extra-info.log", f'{LINE[:-1]} {{"contentSize": 5}}\n'.encode()),
        ("damaged.log", b"a title\n\xff\0\n" + (LINE + LINE[:60]).encode()),
    ],
    ids=["plain", "gzipped", "saved on Windows", "extra info", "damaged"],
)
def test_reading(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)

    time, _, _, *columns, _ = LINE.split()
    assert list(read_log(tmp_path / name)) == [LogLine(time, 200, 5, *columns, ("2t", "lenTrunc"))]


def test_a_line_of_heritrix_1():
    line = parse_line("20040721232940438 -9998 - http://example.org/ - - no-type #001 - -")

    assert line == ("20040721232940438", -9998, None, "http://example.org/", "", "", "no-type", "#001", "", "", "", ())


def test_a_cut_gzip_file_is_named(tmp_path):
    (tmp_path / "crawl.log.gz").write_bytes(gzip.compress(LINE.encode())[:-20])

    with pytest.raises(ArchiveError, match=r"crawl\.log\.gz is not a whole gzip file"):
        list(read_log(tmp_path / "crawl.log.gz"))
