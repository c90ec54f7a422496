"""A page gets out by no side door, costs only itself, and does not outlive the crawl."""

import os
import select
import signal
import socket
from collections import Counter
from pathlib import Path

from scrapy_archival.job.directory import Job
from tests.browser.pages import data, outcomes, scripted
from tests.support.programs import wait_for
from tests.support.web import Reply, links, page, redirect


def test_no_side_door_reaches_the_network_or_the_disk(job, serve, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        door, stun = (f"127.0.0.1:{listener.getsockname()[1]}" for listener in (tcp, udp))
        (tmp_path / "secret.js").write_text("fetch(['', 'read', 'file'].join('/'))")
        script = f"""
        const door = ['http:', '', '{door}', ''].join('/');
        const add = (name, values) => document.body.appendChild(Object.assign(document.createElement(name), values));
        const attempts = [
            () => new WebSocket(door.replace('http', 'ws')),
            () => new Worker(URL.createObjectURL(new Blob([
                `new WebSocket('${{door.replace('http', 'ws')}}'); new WebTransport('https:/' + '/{stun}')`]))),
            () => new EventSource(door),
            () => navigator.serviceWorker.register(at('service', 1)),
            () => new SharedWorker(at('service', 1)),
            () => add('link', {{rel: 'preconnect', href: door}}),
            () => add('link', {{rel: 'dns-prefetch', href: door}}),
            () => add('link', {{rel: 'prefetch', href: door}}),
            () => add('script', {{type: 'speculationrules', text: JSON.stringify(
                {{prefetch: [{{urls: [door]}}], prerender: [{{urls: [door]}}]}})}}),
            () => open(door),
            () => add('a', {{href: door, target: '_blank'}}).click(),
            () => add('a', {{href: door, download: 'x'}}).click(),
            () => navigator.sendBeacon(door),
            () => fetch(door),
            () => add('script', {{src: ['file:', '', '{tmp_path}', 'secret.js'].join('/')}}),
            async () => {{
                const servers = [
                    {{urls: 'stun:{stun}'}}, {{urls: 'turn:{door}?transport=tcp', username: 'u', credential: 'c'}}];
                const peer = new (add('iframe').contentWindow.RTCPeerConnection)({{iceServers: servers}});
                peer.createDataChannel('x');
                await peer.setLocalDescription();
            }},
        ];
        for (const attempt of attempts) (async () => attempt())().catch(() => {{}});
        setTimeout(() => fetch(at('done', 1)), 300);
        """
        web = serve({"/": scripted(script), "/done/1": data(delay=1)})

        job.run(web.url(), exclude=f"{door}|{stun}", ARCHIVE_BROWSER=1)

        assert "/done/1" in web.targets()
        assert not {"/service/1", "/read/file"} & set(web.targets())
        assert select.select([tcp, udp], [], [], 0)[0] == []


def test_a_page_of_a_named_seed_reaches_no_other_private_address(job, serve, resolve):
    resolve({"site.test": "127.0.0.1", "inner.test": "127.0.0.2"})
    web = serve({}, hosts=2)
    script = f"""for (const host of ['inner.test', '127.0.0.2'])
        fetch(['http:', '', host + ':{web.port}', 'admin'].join('/'), {{method: 'POST'}}).catch(() => {{}});
        fetch(at('go', 1)).catch(() => {{}});"""
    web.routes = {"/": scripted(script), "/go/1": redirect(web.url("/moved", 2))}

    job.run(f"http://site.test:{web.port}/", ARCHIVE_BROWSER=1)

    assert web.targets(host=2) == []
    refused = {url for url, status in job.statuses().items() if status == -5002}
    assert refused >= {f"http://inner.test:{web.port}/admin", web.url("/admin", 2), web.url("/moved", 2)}


def test_a_page_in_trouble_costs_only_itself(job, serve, watched):
    site = {
        "/loop": scripted("for (;;);"),
        "/greedy": scripted("for (const all = [];;) all.push(new Array(1e5).fill(0.5))"),
        "/dialogs": scripted("alert(1); confirm(2); prompt(3); print(); onbeforeunload = () => 1; fetch(at('on', 1))"),
        "/polls": scripted("setInterval(() => fetch(at('poll', 1) + '?' + Math.random()), 5)"),
        "/odd": scripted("fetch(at('odd', 1)).finally(() => fetch(at('on', 2)))"),
        "/odd/1": Reply(b"HTTP/1.1 299\r\nBad Name: \xff\r\nContent-Encoding: gzip\r\n\r\nnot gzip", close=True),
        "/sandboxed": scripted("for (;;);", headers={"Content-Security-Policy": "sandbox"}),
        "/fine": scripted("fetch(at('on', 3))"),
    }
    web = serve(site | {"/": links(*(target for target in site if target != "/odd/1"))})

    job.run(web.url(), ARCHIVE_BROWSER=1, ARCHIVE_BROWSER_TIMEOUT=6, ARCHIVE_BROWSER_PATH=watched.path)

    troubled = {url: outcome for url, outcome in outcomes(job).items() if outcome != "rendered"}
    assert troubled == {web.url("/loop"): "hung", web.url("/greedy"): "crashed", web.url("/polls"): "timed out"}
    assert {"/on/1", "/on/2", "/on/3"} <= set(web.targets())
    assert sum(target.startswith("/poll/") for target in web.targets()) <= 50


def descendants(pid):
    children = [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in path.read_text().split()]
    return [*children, *(further for child in children for further in descendants(child))]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def is_committed(job, url):
    with Job.existing(job.folder) as state:
        return state.db.row("SELECT 1 FROM results WHERE url = ?", url)


def test_kill_9_leaves_no_browser_and_the_page_is_rendered_again_but_not_fetched_again(job, serve, watched):
    script = "fetch(at('first', 1)).then(() => fetch(at('slow', 1))).then(text).then(t => go.href = at(t, 1))"
    site = {"/": scripted(script, "<a id=go>x</a>"), "/first/1": data(), "/slow/1": data(delay=60), "/next/1": page()}
    web = serve(site)

    with job.running(web.url(), ARCHIVE_BROWSER=1) as process:
        wait_for(lambda: "/slow/1" in web.targets())
        wait_for(lambda: is_committed(job, web.url("/first/1")))
        browser = descendants(process.pid)
        os.kill(process.pid, signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, browser)))
    site["/slow/1"] = lambda _: os.kill(watched.started[0], signal.SIGKILL) or data("next")  # Now Chromium's turn
    job.run(web.url(), ARCHIVE_BROWSER=1, ARCHIVE_BROWSER_PATH=watched.path)

    assert len(watched.started) == 2
    assert len(browser) > 2
    assert [web.targets().count(target) for target in ("/", "/first/1", "/next/1")] == [1, 1, 1]
    assert set(Counter(job.stored()).values()) == {1}
