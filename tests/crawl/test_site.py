"""Copying a site: what is fetched, and what is written."""

import gzip
import re
from collections import Counter

from tests.fetch.servers import server_tls, write_certificate
from tests.support.programs import run
from tests.support.web import Reply, links, page, redirect


def test_a_site_is_stored_byte_for_byte_with_its_embeds_from_other_hosts(job, serve):
    odd = b"HTTP/1.1 200\nx-a:1\nContent-Type: text/html\nTransfer-Encoding: chunked\n\n5\r\nhello\r\n0\r\n\r\n"
    web = serve({}, hosts=2)
    web.routes = {
        "/site/": f'<a href="a|b?">1</a><a href="/outside">2</a><a href="{web.url("/far", 2)}">3</a><a href=old>4</a>'
        f'<link rel=stylesheet href="{web.url("/s.css", 2)}"><a href="file:///etc/passwd">5</a><a href="http://[x]/">',
        "/site/a|b?": Reply(odd),
        "/site/old": redirect("/site/zipped"),
        "/site/zipped": page(gzip.compress(b"<a href=last>"), headers={"Content-Encoding": "gzip"}),
        "/s.css": page("p { background: url(dot.gif) }", "text/css"),
        "/dot.gif": page(b"GIF89a", "image/gif"),
    }

    job.run(web.url("/site/"))

    first = {"/robots.txt", "/favicon.ico", "/site/", "/site/a|b?", "/site/old", "/site/zipped", "/site/last"}
    assert Counter(web.targets(1)) == Counter(first)
    assert web.targets(2) == ["/robots.txt", "/s.css", "/dot.gif"]
    assert {record.block for record in job.records("request")} == {hit.request for hit in web.hits}
    assert {record.url: record.block for record in job.records("response")}[web.url("/site/a|b?")] == odd
    metadata = {record.url: record.block.decode() for record in job.records("metadata")}
    assert f"via: {web.url('/s.css', 2)}\r\nhopsFromSeed: EE\r\n" in metadata[web.url("/dot.gif", 2)]
    assert f"outlink: {web.url('/outside')} L a/@href\r\n" in metadata[web.url("/site/")]
    line = next(line for line in job.log() if line[3] == web.url("/site/zipped"))
    assert line[1:2] + line[4:7] + line[10:] == ["200", "LR", web.url("/site/old"), "text/html", web.url("/site/"), "-"]
    assert "http://[x]/" in (job.launch / "logs/uri-errors.log").read_text()
    assert "URIs processed: 10\n" in (job.launch / "reports/crawl-report.txt").read_text()
    assert not list(job.folder.rglob("*.open"))


def test_rotated_version_1_0_files_pass_an_independent_check(job, serve):
    web = serve({"/": links("a", "b", "c"), "/a": "same", "/b": "same", "/c": page(bytes(5 << 20), "video/mp4")})

    job.run(web.url(), ARCHIVE_WARC_VERSION="1.0", WARC_MAX_SIZE=1, WARC_PREFIX="TEST", WARC_OPERATOR="A library")

    paths = list(job.launch.glob("warcs/TEST-*.warc.gz"))
    assert len(paths) == len(job.stored()) == 6
    assert all(gzip.decompress(path.read_bytes()).startswith(b"WARC/1.0\r\nWARC-Type: warcinfo") for path in paths)
    assert all(b"operator: A library\r\n" in record.block for record in job.records("warcinfo"))
    whole = job.folder / "all.warc.gz"
    whole.write_bytes(b"".join(path.read_bytes() for path in paths))
    assert run("fastwarc", "check", "-p", whole).returncode == 0


def test_embeds_and_redirects_go_before_links_and_similar_urls_stay_apart(job, serve):
    web = serve(
        {"/": '<a href=old></a><a href=A></a><a href=a></a><img src=i.png><a href="a?">', "/old": redirect("/new")}
    )

    job.run(web.url(), DOWNLOAD_DELAY=0.15)

    assert [target for target in web.targets() if target != "/favicon.ico"] == [
        "/robots.txt", "/", "/i.png", "/old", "/new", "/A", "/a", "/a?",
    ]  # fmt: skip


def test_a_seeds_redirect_moves_the_scope_and_other_redirects_are_followed_once(job, serve):
    web = serve({}, hosts=2)
    web.routes = {"/start/": redirect(web.url("/moved/", 2)), "/moved/": links("1", "2", "3", "/elsewhere")}
    web.routes |= {f"/moved/{number}": redirect("/moved/target") for number in (1, 2, 3)}

    job.run(web.url("/start/"))

    assert web.targets(2).count("/moved/target") == 1
    assert "/elsewhere" not in web.targets()
    assert (
        f"302 CRAWLED {web.url('/start/')} {web.url('/moved/', 2)}"
        in (job.launch / "reports/seeds-report.txt").read_text()
    )


def test_a_redirect_that_tests_for_cookies_is_passed_and_a_loop_ends(job, serve):
    web = serve(
        {
            "/": links("a", "b", "loop", "plain"),
            "/a": lambda hit: (
                "in" if "a=1" in (hit.header("Cookie") or "") else redirect("/a", headers={"Set-Cookie": "a=1"})
            ),
            "/b": lambda hit: "in" if "b=1" in (hit.header("Cookie") or "") else redirect("/set"),
            "/set": redirect("/b", headers={"Set-Cookie": "b=1"}),
            "/loop": redirect("/loop"),
        }
    )

    job.run(web.url())

    assert job.statuses()[web.url("/a")] == job.statuses()[web.url("/b")] == 200
    assert web.targets().count("/loop") == 3


def test_traps_are_cut_and_named_in_the_summary(job, serve):
    def site(hit):
        if match := re.fullmatch(r"/step\?n=(\d+)", hit.target):
            return links(f"/step?n={int(match[1]) + 1}")
        return links("/step?n=1", "x/y/") if hit.target.endswith("/") else None

    web = serve(site)

    job.run(web.url())

    assert "/step?n=20" in web.targets()
    assert "/step?n=21" not in web.targets()
    assert "/x/y/x/y/x/y/" not in web.targets()
    assert "too-many-hops" in job.output
    assert "repeating-path" in job.output


def test_a_changed_scope_applies_to_what_is_queued_and_to_what_was_dropped(job, serve):
    web = serve({"/in/": links("keep", "drop", "/out/page"), "/new/": links("more")})
    job.run(web.url("/in/"), ARCHIVE_MAX_DOCUMENTS=1)

    job.run(f"{web.url('/in/')},{web.url('/new/')}", include="/out/", exclude="drop")

    statuses = job.statuses()
    assert [statuses[web.url(path)] for path in ("/in/keep", "/in/drop", "/out/page", "/new/more")] == [
        404,
        -5000,
        404,
        404,
    ]
    assert web.targets().count("/in/") == 1


def test_rules_end_downloads_skip_writers_and_turn_extractors_off(job, serve):
    web = serve(
        {
            "/": links("film", "a.pdf", "a.css"),
            "/film": Reply(
                [b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\nContent-Length: 9\r\n\r\n", 100, b"123456789"]
            ),
            "/a.pdf": page("%PDF-", "application/pdf"),
            "/a.css": page("@import 'b.css';", "text/css"),
        }
    )

    job.run(
        web.url(),
        ARCHIVE_WRITERS="warc,mirror",
        ARCHIVE_FETCH_RULE={"reject": {"content_type": "video/*"}},
        ARCHIVE_WRITER_RULES={"mirror": {"content_type": "application/pdf"}},
        ARCHIVE_EXTRACTOR_RULES={"css": {"regex": "never"}},
    )

    assert [path.name for path in (job.launch / "mirror").rglob("*") if path.is_file()] == ["a.pdf"]
    assert "/b.css" not in web.targets()
    notes = {line[3]: line[11] for line in job.log()}
    assert notes[web.url("/film")] == "midFetchAbort,unwritten:mirror"


def test_a_site_with_a_bad_certificate_is_archived_and_the_record_says_so(job, serve, tmp_path):
    web = serve({"/": "secure"}, tls=server_tls(write_certificate(tmp_path / "site.pem")))

    job.run(web.url())

    line = next(line for line in job.log() if line[3] == web.url())
    assert line[1] == "200"
    assert "cert" in line[11].lower()
