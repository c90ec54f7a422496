"""A robots.txt that was not read whole never opens a site."""

from tests.support.web import Reply, page, redirect

RULES = "User-agent: *\nDisallow: /private\n"


def test_a_file_that_is_refused_or_cut_closes_the_host(job, serve):
    start = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\ne\r\nUser-agent: *\n\r\n"
    cases = [
        (page(status=429), -61),
        (Reply([start, 60]), -61),
        (Reply(start + b"no size\r\n", close=True), -61),
        (Reply(b"HTTP/1.1 302 Found\r\nLocation: /rul", close=True), -61),
        (Reply(b"HTTP/1.1 404 No\r\nContent-Length: 9\r\n\r\nno", close=True), 200),
        (Reply(b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n" + RULES.encode() + b"#" * 600_000, True), -9998),
    ]
    robots = {f"127.0.0.{host}": reply for host, (reply, _) in enumerate(cases, 1)}
    web = serve({"/robots.txt": lambda hit: robots[hit.host], "/private": "secret"}, hosts=len(cases))
    seeds = [web.url("/private", host + 1) for host in range(len(cases))]

    statuses = job.run(",".join(seeds), DOWNLOAD_TIMEOUT=2).statuses()

    assert [statuses[seed] for seed in seeds] == [status for _, status in cases]


def test_limits_on_what_is_collected_do_not_hide_the_rules(job, serve):
    web = serve({"/robots.txt": redirect("/r\xe8gles"), "/r%E8gles": page(RULES, "text/plain"), "/": "x" * 100})

    job.run(
        f"{web.url()},{web.url('/private')}",
        DOWNLOAD_MAXSIZE=10,
        ARCHIVE_FETCH_RULE={"content_type": "text/html"},
        ARCHIVE_EXTRACTORS={"headers": None},
    )

    assert job.statuses()[web.url("/private")] == -9998
    assert [record.body for record in job.records("response") if record.url == web.url()] == [b"x" * 10]
