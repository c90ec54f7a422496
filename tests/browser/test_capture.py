"""What a running page asks for goes through the crawl."""

import gzip
from collections import Counter
from itertools import pairwise

import pytest

from tests.browser.pages import data, outcomes, scripted
from tests.formats.test_replay import replay
from tests.support.web import links, page, redirect

SPACE = "<div style='height: 4000px'></div>"
PASSING = "addEventListener('scroll', () => scrollY > 1500 && scrollY < 3000 && fetch(at('lazy', 2)));"


def test_all_that_a_page_asks_for_is_archived_once_and_seen_as_it_was_served(job, serve, tmp_path):
    def application(_):
        script = """
        const other = 'http://127.0.0.2:' + location.port;
        const tell = name => value => fetch(at('saw', name, value));
        document.cookie = 'made=script';
        fetch(at('moved', 1)).then(r => tell('redirect')(r.url.split('/').pop()));
        fetch(at('packed', 1)).then(text).then(tell('gzip'));
        tell('cookie')(document.cookie.includes('given=server'));
        for (const n of [1, 2, 2]) {
            const options = {method: 'POST', headers: {'content-type': 'application/json'}, body: `{"n": ${n}}`};
            fetch(at('api', 1), options).then(text).then(tell('post'));
        }
        fetch(other + at('open', 1), {headers: {'x-key': 'k'}}).then(text).then(tell('cors'));
        fetch(other + at('shut', 1)).catch(() => tell('cors')('refused'));
        fetch(at('ranged', 1), {headers: {range: 'bytes=0-1'}});
        fetch(at('ranged', 1), {method: 'HEAD'});
        fetch(at('private', 1)); fetch(at('excluded', 1));
        navigator.sendBeacon(at('beacon', 1), new Blob([new Uint8Array([0, 255])]));
        new Worker(at('worker', 1));
        frame.src = other + at('frame', 1);
        host.attachShadow({mode: 'open'}).innerHTML = `<a href=${at('shadow', 1)}>x</a>`;
        new IntersectionObserver(([seen]) => seen.isIntersecting && fetch(at('lazy', 1))).observe(middle);
        const busy = () => { for (const until = Date.now() + 600; Date.now() < until;); };
        button.addEventListener('click', () => setTimeout(() => { busy(); setTimeout(fetch, 50, at('late', 1)) }));
        button.onclick = () => fetch(at('clicked', 1));
        """
        markup = f"""<img src=shared.gif><a href=second>2</a><iframe id=frame></iframe><p id=host></p>
        <button id=button>more</button>{SPACE}<p id=middle>middle</p>{SPACE}"""
        return scripted(script, markup, headers={"Set-Cookie": "given=server"})

    site = {
        "/robots.txt": data("User-agent: *\nDisallow: /private"),
        "/": application,
        "/second": scripted(
            f"{PASSING} fetch(at('packed', 1)); location = at('left', 1)", f"<img src=shared.gif>{SPACE * 2}"
        ),
        "/moved/1": redirect("/target"),
        "/target": data(),
        "/packed/1": data(gzip.compress(b"unpacked"), headers={"Content-Encoding": "gzip"}),
        "/api/1": lambda hit: data(f"answer{hit.request[-2:-1].decode()}"),
        "/open/1": data("allowed", headers={"Access-Control-Allow-Origin": "*"}),
        "/shut/1": data("secret"),
        "/worker/1": page("fetch(['', 'from', 'worker'].join('/'))", "text/javascript"),
        "/frame/1": scripted("fetch(at('from', 'frame'))"),
    }
    web = serve(site, hosts=2)
    (tmp_path / "click.js").write_text("\ufeffdocument.querySelector('button')?.click(); // More")

    job.run(
        web.url(),
        exclude="/excluded/",
        ARCHIVE_BROWSER=1,
        ARCHIVE_BROWSER_SCRIPT=tmp_path / "click.js",
        ARCHIVE_BROWSER_SCREENSHOTS=1,
    )

    targets, hits = Counter(web.targets()), {hit.target: hit for hit in web.hits}
    assert {target.removeprefix("/saw/") for target in targets if target.startswith("/saw/")} == {
        *("redirect/target", "gzip/unpacked", "cookie/true", "post/answer1", "post/answer2"),
        *("cors/allowed", "cors/refused"),
    }
    found = {
        "/beacon/1",
        "/from/worker",
        "/from/frame",
        "/shadow/1",
        "/lazy/1",
        "/lazy/2",
        "/clicked/1",
        "/late/1",
        "/left/1",
    }
    assert found - set(targets) == set()
    repeated = {target: count for target, count in targets.items() if count > 1}
    assert repeated == {"/robots.txt": 2, "/favicon.ico": 2, "/api/1": 2}  # Two hosts, and two bodies
    assert not {"/private/1", "/excluded/1"} & set(targets)
    assert job.statuses()[web.url("/private/1")] == -9998
    assert hits["/api/1"].header("Cookie") == "given=server; made=script"
    assert hits["/open/1"].header("x-key") == "k"
    assert hits["/beacon/1"].request.endswith(b"\r\n\r\n\x00\xff")
    assert hits["/ranged/1"].request.startswith(b"GET ")
    assert not hits["/ranged/1"].header("Range")
    assert {hit.header("User-Agent") for hit in web.hits} == {web.hits[0].header("User-Agent")}
    assert sorted(record.block for record in job.records("request")) == sorted(hit.request for hit in web.hits)
    assert outcomes(job) == {web.url(): "rendered", web.url("/second"): "rendered"}
    pictures = {record.url: record.block[:4] for record in job.records("resource")}
    assert pictures == {f"urn:screenshot:{web.url(target)}": b"\x89PNG" for target in ("/", "/second")}
    paths = [f"2030id_/{web.url('/api/1')}?__wb_method=POST&n={number}" for number in (1, 2)]
    assert replay(tmp_path, next(job.launch.glob("warcs/*")), *paths) == [[200, "answer1"], [200, "answer2"]]


def test_requests_wait_their_turn_ahead_of_links_without_using_up_the_pages_time(job, serve):
    chain = "(async () => { for (let n = 0; n < 12; n++) await fetch(at('step', n)) })()"
    markup = "".join(f"<a href=link{number}>x</a>" for number in range(3))
    web = serve({"/": scripted(chain, markup)}, hosts=2)

    sites = {web.url(): {"browser": True, "delay": 0.4}}
    job.run(f"{web.url()},{web.url('/', 2)}", ARCHIVE_SITES=sites, ARCHIVE_BROWSER_TIMEOUT=3.5)

    hits = [hit for hit in web.hits if hit.host == "127.0.0.1"]
    assert outcomes(job) == {web.url(): "rendered"}
    assert "/step/11" in web.targets(1)
    assert "/step/0" not in web.targets(2)
    assert min(later.start - earlier.end for earlier, later in pairwise(hits)) > 0.395


def test_a_quota_holds_for_the_browser_and_does_not_keep_the_page_waiting(job, serve):
    web = serve({"/": scripted("for (let n = 0; n < 9; n++) fetch(at('part', n))")})

    job.run(web.url(), ARCHIVE_BROWSER=1, ARCHIVE_QUOTAS={"host_urls": 4})

    assert len(web.hits) == 1 + 4
    assert outcomes(job) == {web.url(): "rendered"}


def test_workers_share_what_they_have_fetched(job, serve, watched):
    script = """const [, host] = location.hostname.match(/(\\d+)$/);
    fetch(`http://127.0.0.${3 - host}:${location.port}` + at('shared', 1)).then(text).then(t => fetch(at('saw', t)));
    fetch(at('shared', 1))"""
    shared = data("it", headers={"Access-Control-Allow-Origin": "*"})
    web = serve({"/": scripted(script), "/shared/1": shared}, hosts=2)

    job.run(f"{web.url()},{web.url('/', 2)}", ARCHIVE_BROWSER=1, ARCHIVE_WORKERS=2, ARCHIVE_BROWSER_PATH=watched.path)

    assert len(watched.started) == 2
    for host in 1, 2:
        assert sorted(web.targets(host)) == ["/", "/favicon.ico", "/robots.txt", "/saw/it", "/shared/1"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ARCHIVE_BROWSER_PATH": "/no/chromium"}, "ARCHIVE_BROWSER_PATH is '/no/chromium', which is not a program"),
        ({"ARCHIVE_BROWSER_PATH": "false"}, "false does not start"),
        ({"ARCHIVE_BROWSER_SCRIPT": "/no/script.js"}, "cannot read /no/script.js"),
    ],
)
def test_what_the_browser_lacks_is_said_before_any_request(job, serve, settings, message):
    web = serve({"/": links()})

    job.run(web.url(), status=1, ARCHIVE_BROWSER=1, **settings)

    assert message in job.output
    assert "Traceback" not in job.output
    assert not web.hits
    assert job.folder.exists() == ("does not start" in message)
