"""Pauses, robots.txt and retries."""

import gzip
import signal
import time
from itertools import pairwise

from tests.fetch.servers import refusing_port
from tests.support.programs import ROOT, wait_for
from tests.support.web import Reply, links, page, redirect

SLACK = 0.005


def gaps(web, host=1):
    hits = [hit for hit in web.hits if hit.host == f"127.0.0.{host}"]
    return {later.target: later.start - earlier.end for earlier, later in pairwise(hits)}


def test_the_pause_follows_the_delay_the_fetch_time_crawl_delay_bandwidth_and_site_settings(job, serve):
    def site(hit):
        if hit.target == "/robots.txt":
            return page("User-agent: *\nCrawl-delay: 0.45" if hit.host.endswith(".2") else "", "text/plain")
        return {"/": page("<a href=next>", delay=0.2 if hit.host.endswith(".3") else 0)}.get(hit.target, "x" * 1000)

    web = serve(site, hosts=5)
    sites = {web.url("/", 4): {"delay": 0.35}, web.url("/", 5): {"bandwidth": 2000}}

    job.run(
        ",".join(web.url("/", host) for host in range(1, 6)),
        DOWNLOAD_DELAY=0.1,
        ARCHIVE_DELAY_FACTOR=3,
        ARCHIVE_DELAY_MAX=0.5,
        ARCHIVE_SITES=sites,
    )

    for host, least in (1, 0.1), (2, 0.45), (4, 0.35):
        assert min(gaps(web, host).values()) > least - SLACK
    assert gaps(web, 3)[web.targets(3)[2]] > 0.5 - SLACK
    assert gaps(web, 5)[web.targets(5)[3]] > 0.4


def test_robots_txt_is_archived_once_and_obeyed_through_redirects(job, serve):
    def site(hit):
        if hit.target != "/robots.txt":
            return links("/private/a", "/open", "/robots.txt")
        if hit.host.endswith(".1"):
            return redirect(web.url("/robots.txt", 2))
        return page("\ufeffUser-agent: *\nDisallow: /private\nSitemap: /map.xml", "text/plain")

    web = serve(site, hosts=2)

    job.run(f"{web.url()},{web.url('/', 2)}")

    assert web.targets().count("/robots.txt") == 2
    assert "/private/a" not in web.targets()
    assert "/map.xml" in web.targets(2)
    assert job.statuses()[web.url("/private/a")] == job.statuses()[web.url("/private/a", 2)] == -9998
    assert job.stored().count(web.url("/robots.txt", 2)) == 1


def test_an_unreachable_robots_txt_is_retried_and_then_closes_the_host_unless_told_otherwise(job, serve):
    web = serve(
        lambda hit: page(status=503) if (hit.host, hit.target) == ("127.0.0.1", "/robots.txt") else "hi", hosts=2
    )
    seeds = f"{web.url()},{web.url('/', 2)}"

    job.run(seeds, RETRY_TIMES=1)
    assert web.targets(1) == ["/robots.txt", "/robots.txt"]
    assert job.statuses()[web.url()] == -61
    assert f"Seed failed: {web.url()} (-61" in job.output

    for options in {"ARCHIVE_ROBOTS_UNREACHABLE": "allow"}, {"ROBOTSTXT_OBEY": False, "RETRY_TIMES": 9}:
        assert job.run(seeds, **options).statuses()[web.url()] == 200


def test_every_attempt_is_archived_the_last_is_logged_and_retry_after_holds_the_host(job, serve):
    def flaky(first):
        return lambda hit: "well" if hit.target in web.targets() else first

    cut = Reply(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\npart", close=True)
    web = serve({"/busy": flaky(page(status=429, headers={"Retry-After": 2})), "/cut": flaky(cut)}, hosts=2)

    job.run(f"{web.url('/busy')},{web.url('/cut', 2)}", RETRY_TIMES=1)

    assert gaps(web)["/busy"] > 2 - SLACK
    for url in web.url("/busy"), web.url("/cut", 2):
        assert job.stored().count(url) == 2
        assert [(line[1], line[11].split(",")[0]) for line in job.log() if line[3] == url] == [("200", "2t")]
    assert [r.fields.get("WARC-Truncated") for r in job.records("response") if r.body == b"part"] == ["disconnect"]


def test_a_host_that_dies_is_given_up_as_a_whole_but_a_few_dead_urls_are_not_the_host(job, serve):
    def site(hit):
        if hit.target == "/":
            return links(*range(200 if hit.host.endswith(".1") else 5))
        is_dead = "/" in web.targets(1) if hit.host.endswith(".1") else hit.target in ("/0", "/1", "/2")
        return Reply(b"", reset=True) if is_dead else "alive"

    web = serve(site, hosts=2)

    job.run(f"{web.url()},{web.url('/', 2)}")

    statuses = job.statuses()
    assert len(web.targets(1)) < 12
    assert statuses[web.url("/199")] == -61
    assert [statuses[web.url(f"/{number}", 2)] for number in range(5)] == [-3, -3, -3, 200, 200]


def test_a_crawl_in_which_no_seed_answers_fails(job, resolve):
    resolve({})

    with refusing_port() as port:
        job.run(f"http://127.0.0.1:{port}/,http://gone.test/", status=1)

    assert job.statuses()[f"http://127.0.0.1:{port}/"] == -61
    assert job.statuses()["dns:gone.test"] == -1
    assert job.statuses()["http://gone.test/"] == -6
    assert "No seed got a response" in job.output
    assert "Traceback" not in job.output


def test_hostile_hosts_cost_bounded_time_and_hold_up_no_other(job, serve):
    def endless(start, piece, pause):
        yield start
        while True:
            yield from (piece, pause)

    ok = b"HTTP/1.1 200 OK\r\n"
    hostile = {
        "/headers": lambda hit: Reply(endless(ok, b"X-More: " + b"a" * 50_000 + b"\r\n", 0)),
        "/stream": lambda hit: Reply(endless(ok + b"\r\n", b"a" * 1000, 0.01)),
        "/drip": lambda hit: Reply(endless(ok, b"a", 0.3)),
        "/silent": Reply([100, b""]),
    }
    chain = {f"/{number}": links(number + 1) for number in range(15)}
    web = serve(hostile | chain, hosts=5)
    seeds = [web.url(target, host) for host, target in enumerate(hostile, 2)]

    job.run(",".join([*seeds, web.url("/0")]), ARCHIVE_MAX_FETCH_TIME=3, DOWNLOAD_TIMEOUT=2)

    cuts = {record.url: record.fields.get("WARC-Truncated") for record in job.records("response")}
    assert [cuts.get(url) for url in seeds] == ["length", "time", "time", None]
    assert job.statuses()[seeds[3]] == -3
    order = [line[3] for line in job.log()]
    assert order.index(web.url("/15")) < order.index(seeds[1])


def test_a_page_that_stands_in_for_robots_txt_gives_no_links_and_is_still_crawled_as_a_page(job, serve):
    def site(hit):
        if hit.target == "/robots.txt":
            return redirect("/home") if hit.host.endswith(".1") else page("<img src=/logo>\nSitemap: /map.xml")
        return {"/": links("/home"), "/home": links("/news")}.get(hit.target)

    web = serve(site, hosts=2)

    job.run(f"{web.url()},{web.url('/', 2)}")

    hops = [(line[3], line[4]) for line in job.log()]
    assert [hop for url, hop in hops if url == web.url("/home")] == ["P", "L"]
    assert (web.url("/news"), "LL") in hops
    assert "/map.xml" in web.targets(2)
    assert "/logo" not in web.targets(2)


def stuck_on_the_bomb(document):
    if document.url.endswith("/bomb"):
        time.sleep(300)


def test_a_bomb_that_takes_long_to_read_holds_up_neither_other_hosts_nor_ctrl_c(job, serve):
    bomb = page(gzip.compress(bytes(50_000_000)), "text/javascript", headers={"Content-Encoding": "gzip"})
    web = serve({"/bomb": bomb} | {f"/{number}": links(number + 1) for number in range(5)}, hosts=2)
    job.environment["PYTHONPATH"] = str(ROOT)
    extractors = {"stuck": f"{__name__}.stuck_on_the_bomb"}

    with job.running(f"{web.url('/bomb', 2)},{web.url('/0')}", ARCHIVE_EXTRACTORS=extractors) as process:
        wait_for(lambda: "/5" in web.targets())
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0

    assert web.url("/4") in job.stored()
    assert web.url("/bomb", 2) not in job.stored()
