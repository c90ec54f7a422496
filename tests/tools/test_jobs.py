"""The tools on what real crawls wrote."""

import gzip
import json
import shutil
import zipfile

import pytest

from scrapy_archival.job.directory import Job as JobFolder
from scrapy_archival.reader import Archive
from tests.support.crawl import Job
from tests.support.programs import run, wait_for
from tests.support.web import Reply, Web, page, redirect
from tests.tools.archives import response, save
from tests.tools.test_index import reference_index

HOME = """<title>Caf&eacute; "home"</title><img src=a.gif><img src=b.gif><img src=private/c.gif><img src=moved.gif>
    <a href=chunked>1</a> <a href=flaky>2</a> <a href=old>3</a> <a href=lost>4</a> <a href=cut>5</a>"""
CHUNKED = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n"


def site():
    attempts = iter([page("wait", status=503)])
    return {
        "/robots.txt": page("User-agent: *\nDisallow: /private/", "text/plain"),
        "/": lambda hit: page(status=304) if hit.header("If-None-Match") else page(HOME, headers={"ETag": '"1"'}),
        "/a.gif": page(b"GIF89a" * 200, "image/gif"),
        "/b.gif": page(b"GIF89a" * 200, "image/gif"),
        "/moved.gif": redirect("/private/d.gif"),
        "/chunked": Reply(CHUNKED + b"7\r\n<title>\r\n9\r\nC</title>\r\n0\r\n\r\n"),
        "/flaky": lambda hit: next(attempts, page("at last", "text/plain")),
        "/old": redirect("/chunked"),
        "/cut": Reply(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nonly this", close=True),
    }


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """A job of two launches, the second of revisits mostly, and the site's address."""
    web = Web(site())
    job = Job(tmp_path_factory.mktemp("tools") / "job")
    for _ in range(2):
        job.run(web.url(), ARCHIVE_WRITERS="warc,arc", RETRY_TIMES=1)
    web.close()
    return job.folder, web.url()


@pytest.fixture
def first(crawled, tmp_path):
    """The first launch, in a copy of the job that a test may damage."""
    return min(shutil.copytree(crawled[0], tmp_path / "job", symlinks=True).glob("2*"))


def test_the_crawls_index_is_that_of_cdxj_indexer_and_of_the_command(crawled, tool):
    for launch in crawled[0].glob("2*"):
        lines = (launch / "indexes/index.cdxj").read_text().splitlines()
        assert lines == reference_index(*launch.glob("warcs/*")) == tool("index", launch).lines


def test_a_sound_job_passes_with_its_missing_embeds_listed(crawled, tool):
    folder, home = crawled

    for path in folder, folder / "latest":
        result = tool("verify", path)
        assert (result.status, result.lines[-1][:3]) == (0, "OK:"), result
    assert tool("verify", folder).lines[:-1] == [
        f"missing embed: {home}private/c.gif of {home} (-9998, robots denied)",
        f"missing embed: {home}private/d.gif of {home}moved.gif (-9998, robots denied)",
    ]
    assert tool("verify", *folder.glob("latest/warcs/*")).status == 0


def flip_middle(data):
    return data[: len(data) // 2] + b"damage" + data[len(data) // 2 + 6 :]


def without(word):
    return lambda data: b"".join(line for line in data.splitlines(keepends=True) if word not in line)


@pytest.mark.parametrize(
    ("pattern", "harm", "message"),
    [
        ("warcs/*", flip_middle, "the gzip data is corrupt"),
        ("warcs/*", lambda data: data[:-20], "the file ends inside a gzip member"),
        ("warcs/*", lambda data: data[: data.index(b"\x1f\x8b\x08", 1)], "no record agrees with the line for"),
        ("warcs/*", lambda data: data[: data.rindex(b"\x1f\x8b\x08")], "does not have the checksum"),
        ("arcs/*", None, "is listed but missing"),
        ("warcs/*", None, "lacks its original"),
        ("arcs/*", flip_middle, ".arc.gz: offset"),
        ("logs/crawl.log", without(b"/lost "), "/lost has no line in"),
        ("logs/crawl.log", lambda data: data.replace(b" 404 ", b" 200 "), "no record agrees"),
        ("logs/crawl.log", lambda data: data.replace(b"sha1:", b"sha1:A", 1), "no record agrees"),
        ("logs/crawl.log", None, "crawl.log is missing"),
        ("indexes/index.cdxj", without(b"/lost "), "/lost has no line, or a wrong one"),
        ("indexes/index.cdxj", lambda data: data.replace(b'"offset": "', b'"offset": "1', 1), "matches no record"),
        ("indexes/index.cdxj", lambda data: b"".join(reversed(data.splitlines(keepends=True))), "out of order"),
        ("indexes/index.cdxj", lambda data: data + b"zzz\n", "is not a line of an index"),
    ],
)
def test_each_kind_of_damage_fails(first, tool, pattern, harm, message):
    [path] = first.glob(pattern)
    if harm:
        path.write_bytes(harm(path.read_bytes()))
    else:
        path.unlink()

    result = tool("verify", first.parent)

    assert result.status == 1
    assert message in result.data.decode()


def test_a_launch_whose_files_are_all_gone_fails(first, tool):
    latest = (first.parent / "latest").resolve()
    shutil.rmtree(latest / "warcs")
    shutil.rmtree(latest / "arcs")

    assert "matches no record" in tool("verify", first.parent).data.decode()


def test_a_wacz_is_valid_and_whole_without_the_earlier_launch(crawled, tool, tmp_path):
    folder, home = crawled
    path = tmp_path / "site.wacz"

    assert tool("wacz", folder, "-o", path).status == 0

    assert "the passed WACZ is valid" in run("wacz", "validate", "-f", path).stdout
    assert tool("verify", path).status == 0
    assert Archive(path).get(f"{home}b.gif").payload.data == b"GIF89a" * 200
    with zipfile.ZipFile(path) as package:
        package.extractall(tmp_path)
    pages = list(map(json.loads, (tmp_path / "pages/pages.jsonl").read_text().splitlines()))[1:]
    assert [(page["url"], page["title"]) for page in pages] == [(home, 'Café "home"'), (f"{home}chunked", "C")]
    index = gzip.decompress((tmp_path / "indexes/index.cdx.gz").read_bytes()).decode().splitlines()
    assert index == reference_index(tmp_path / "archive")
    with zipfile.ZipFile(path, "a") as package:
        package.writestr("pages/foreign.txt", "")
    assert "foreign.txt is not listed" in tool("verify", path).data.decode()


@pytest.mark.parametrize("part", ["", "latest", "latest/warcs", "latest/arcs"])
def test_the_reader_gets_what_was_served(crawled, part):
    folder, home = crawled
    archive = Archive(folder / part, on_damage=pytest.fail)

    assert archive.get(f"{home}b.gif").payload.data == b"GIF89a" * 200
    assert archive.get(f"{home}chunked").payload.data == b"<title>C</title>"
    assert archive.get(f"{home}flaky").payload.data == b"at last"
    assert {capture.url for capture in archive} == {entry.url for entry in archive.entries()}


def test_a_jobs_history_spans_its_launches(crawled):
    folder, home = crawled
    archive = Archive(folder)

    assert [entry.status for entry in archive.history(f"{home}flaky")] == [503, 200, 200]
    assert archive.get(home).payload.data == HOME.encode()
    assert archive.get(f"{home}chunked", "2000").candidate.via == home


def test_a_job_that_writes_only_arc_has_a_true_index(serve, tmp_path, tool):
    job = Job(tmp_path / "job").run(serve(site()).url(), ARCHIVE_WRITERS="arc")

    assert (job.launch / "indexes/index.cdxj").read_text().splitlines() == reference_index(job.launch / "arcs")
    assert tool("verify", job.folder).status == 0
    assert "scrapy-archival convert" in tool("wacz", job.folder).err


def test_a_running_job_is_read_but_not_packed(serve, tmp_path, tool):
    web = serve({"/": "<a href=slow>slow</a>", "/slow": page(delay=60)})
    job = Job(tmp_path / "job")

    with job.running(web.url()):
        wait_for(lambda: web.url() in job.statuses())

        assert Archive(job.folder).get(web.url()).status == 200
        assert "is being written" in tool("verify", job.folder).data.decode()
        assert "is unfinished" in tool("wacz", job.folder).err


def test_each_job_in_a_folder_of_jobs_is_verified_as_a_job(first, tool, tmp_path):
    save(first / "mirror/example.org/a.warc", [b"a file of the site"])
    save(tmp_path / "loose/a.warc", [response("http://a.org/")])
    assert tool("verify", tmp_path).lines[-1].startswith("OK: 5 files")

    (first / "logs/crawl.log").unlink()

    assert "crawl.log is missing" in tool("verify", tmp_path).data.decode()


def test_a_launch_with_only_a_mirror_is_no_damage(first, tool):
    latest = (first.parent / "latest").resolve()
    for name in "warcs", "arcs", "indexes", "reports":
        shutil.rmtree(latest / name)
    save(latest / "mirror/example.org/a.warc", [b"a file of the site"])

    assert tool("verify", first.parent).status == 0
    assert "holds no WARC" in tool("wacz", first.parent).err


@pytest.mark.parametrize(("note", "status"), [("mirror", 1), ("arc", 1), ("warc", 0), ("status", 0)])
def test_only_a_skipped_write_of_the_warc_excuses_a_missing_record(first, tool, note, status):
    with (first / "logs/crawl.log").open("a") as log:
        log.write(f"2026-03-01T09:30:05.120Z 200 1 http://a.org/ - - text/html #000 - - - unwritten:{note}\n")

    assert tool("verify", first).status == status


def test_a_patch_is_packed_and_traced_with_the_launch_that_it_patches(first, crawled, tool, monkeypatch):
    monkeypatch.chdir(first.parent.parent)
    with JobFolder(first.parent) as job, job.db.transaction():
        patch = job.launch_folder(job.add_launch(results_from=job.launches()[-1].results_from))
    save(patch / "warcs/patch.warc", [response("http://a.org/")])
    (patch / "logs").mkdir()

    assert tool("wacz", "job").status == 0

    archive = Archive(f"job-{patch.name}.wacz")
    assert archive.get("http://a.org/").status == 200
    assert archive.get(f"{crawled[1]}b.gif").payload.data == b"GIF89a" * 200
    assert len(tool("hoppath", "job", f"{crawled[1]}b.gif").lines) == 2
