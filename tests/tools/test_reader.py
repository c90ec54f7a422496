import random
import zipfile
from datetime import UTC, datetime

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.lookup import SortedLines
from scrapy_archival.reader import Archive
from tests.tools.archives import exchange, response, revisit, save, warc
from tests.tools.test_index import BODIES, FORM

URL = "http://example.org/a"
CHUNKED = "Transfer-Encoding: chunked\r\n"


@pytest.fixture
def archive_of(tmp_path):
    def make(*records, **options):
        save(tmp_path / "a.warc.gz", records)
        return Archive(tmp_path / "a.warc.gz", **options)

    return make


def test_binary_search_agrees_with_a_scan():
    chance = random.Random(1)
    for count in range(40):
        lines = sorted(bytes(chance.choices(b"ab ", k=chance.randrange(5))) + b"\n" for _ in range(count))
        for prefix in b"", b"a", b"a ", b"ab", b"b ", b"bbb", b"c":
            assert list(SortedLines.of(lines).starting(prefix)) == [line for line in lines if line.startswith(prefix)]


@pytest.mark.parametrize(
    ("when", "body"),
    [
        (None, b"retry"),
        ("1999", b"2020"),
        ("20221231", b"2023"),
        ("2020-06-01T00:00:00+02:00", b"2020"),
        ("2021-07-02 01:00+02:00", b"2020"),
        ("2023-02", b"2023"),
        (datetime(2023, 2, 1, tzinfo=UTC), b"2023"),
        (1767225600.5, b"retry"),
    ],
)
def test_get_gives_the_nearest_capture(archive_of, when, body):
    years = [response(URL, b"%d" % year, f"{year}-01-01T00:00:00Z") for year in (2023, 2020, 2026)]
    archive = archive_of(*years, response(URL, b"retry", "2026-01-01T00:00:00Z"))

    assert archive.get(URL, when).payload.data == body
    assert [entry.timestamp[:4] for entry in archive.history(URL)] == ["2020", "2023", "2026", "2026"]
    assert archive.read(archive.history(URL)[0]).payload.data == b"2020"


def test_get_prefers_the_exact_url_and_never_gives_a_loop(archive_of):
    archive = archive_of(
        response("http://example.org/A", b"upper"),
        response("http://example.org/a", b"lower"),
        response("http://example.org/dir", b"", status=301, more="Location: /dir/\r\n"),
    )

    assert archive.get("HTTP://example.org/A#top").payload.data == b"upper"
    assert archive.get("https://www.example.org/a/").payload.data == b"lower"
    assert archive.get("http://example.org/dir").status == 301
    assert archive.get("http://example.org/dir/") is None
    assert archive.get("http://example.org/other") is None


def test_get_tells_requests_apart_by_method_and_body(archive_of):
    posts = [*BODIES, ("application/x-www-form-urlencoded", b"q=A"), ("application/x-www-form-urlencoded", b"q=a")]
    exchanges = [exchange(URL, b"page"), exchange(URL, b"", "HEAD"), exchange(URL, b"gone", "DELETE")]
    exchanges += [exchange(URL, body, "POST", body, mime) for mime, body in posts]
    archive = archive_of(*[record for pair in exchanges for record in pair])

    assert [archive.get(URL, method="post", body=body).payload.data for _, body in posts] == [body for _, body in posts]
    assert [archive.get(URL, method=method).payload.data for method in ("GET", "DELETE")] == [b"page", b"gone"]
    assert archive.get(URL, method="POST", body=b"q=other") is None
    assert archive.get(URL, method="POST", body=FORM.replace(b"--b", b"--other")).payload.data == FORM


@pytest.mark.parametrize(
    ("record", "body"),
    [
        (revisit(URL, b"hello", "http://example.org/first"), b"hello"),
        (revisit(URL, b"hello"), b"hello"),
        (revisit(URL, b"hello", "http://example.org/first", more=CHUNKED), b"5\r\nhello\r\n0\r\n\r\n"),
    ],
    ids=["named", "by digest alone", "chunked unlike its original"],
)
def test_a_revisit_has_its_originals_payload(archive_of, record, body):
    archive = archive_of(response("http://example.org/first"), record)

    for capture in archive.get(URL), list(archive)[-1]:
        assert (capture.url, capture.payload.data, capture.body.data) == (URL, b"hello", body)


def test_a_304_gives_the_response_that_it_confirmed(archive_of):
    unchanged = warc("revisit", URL, b"", "2026-04-01T00:00:00Z", Profile="http://x/revisit/server-not-modified")
    archive = archive_of(response(URL, b"then"), unchanged, response(URL, b"later", "2026-04-02T00:00:00Z"))

    capture = archive.get(URL, "20260401")

    assert (capture.status, capture.mime, capture.payload.data) == (200, "text/html", b"then")


def test_an_original_elsewhere_is_reported_or_found(archive_of, tmp_path):
    save(tmp_path / "old.warc", [response("http://example.org/first")])
    record, damage = revisit(URL, b"hello", "http://example.org/first"), []

    assert archive_of(record, on_damage=damage.append).get(URL).payload.size == 0
    assert [(found.file, found.offset) for found in damage] == [("a.warc.gz", 0)]
    assert archive_of(record, originals=[tmp_path / "old.warc"]).get(URL).payload.data == b"hello"


def test_a_file_that_was_gzipped_whole_can_be_searched(archive_of):
    assert archive_of(response("http://example.org/", b"no") + response(URL)).get(URL).payload.data == b"hello"


def test_namesakes_in_a_folder_are_told_apart(tmp_path):
    for name in "ab":
        save(tmp_path / name / "data.warc", [response(f"{URL}/{name}", name.encode())])

    assert [Archive(tmp_path).get(f"{URL}/{name}").payload.data for name in "ab"] == [b"a", b"b"]


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_wacz_without_an_index_is_read(tmp_path, compression):
    with zipfile.ZipFile(tmp_path / "a.wacz", "w", compression) as package:
        package.writestr("archive/data.warc", response("http://example.org/", b"no") + response(URL))

    assert Archive(tmp_path / "a.wacz").get(URL).payload.data == b"hello"


def test_bad_input_is_refused_with_its_cause(tmp_path, archive_of):
    (tmp_path / "bad.wacz").write_text("no")
    (tmp_path / "empty").mkdir()
    for name, message in ("x", "does not exist"), ("empty", "holds no"), ("bad.wacz", "sound"):
        with pytest.raises(ArchiveError, match=message):
            Archive(tmp_path / name)
    for when in "yesterday", "2026-1-1", "2026/03":
        with pytest.raises(ArchiveError, match="is not a time"):
            archive_of(response(URL)).get(URL, when)
