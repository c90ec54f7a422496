"""Real crawls as nodes of one job, on a real Redis."""

import itertools
import shutil
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from scrapy_archival.control.locating import straight_to
from scrapy_archival.job.explain import explain
from scrapy_archival.job.merging import merge
from tests.job.checks import places, tool
from tests.support.crawl import Job
from tests.support.programs import ROOT, wait_for
from tests.support.redis import Redis
from tests.support.scrapyd import Scrapyd
from tests.support.web import links, page, redirect

HOSTS = 4
DELAY = 0.1
PASSWORD = "pa55word"


class Chains:
    """On each host a chain of pages that goes on until :meth:`end`. Each also links to a leaf on the next host."""

    def __init__(self, serve):
        self._ended = threading.Event()
        self.web = serve(self._reply, hosts=HOSTS)
        self.seeds = ",".join(self.web.url("/0", host) for host in range(1, HOSTS + 1))
        self.linked = set(self.seeds.split(","))

    def end(self):
        self._ended.set()

    def hits(self, agent, since=0.0):
        return [hit for hit in self.web.hits if hit.header("User-Agent") == agent and hit.start > since]

    def wait_for_hosts(self, agent, hosts):
        since = time.monotonic()
        wait_for(lambda: len({hit.host for hit in self.hits(agent, since) if hit.target != "/0"}) >= hosts)

    def least_gap(self):
        hits = sorted(self.web.hits, key=lambda hit: (hit.host, hit.start))
        return min(b.start - a.end for a, b in itertools.pairwise(hits) if a.host == b.host)

    def _reply(self, hit):
        if hit.target[1:].isdecimal():
            host, number = int(hit.host.rpartition(".")[2]), int(hit.target[1:])
            targets = self.web.url(f"/{number + 1}", host), self.web.url(f"/leaf{number}", host % HOSTS + 1)
            if not self._ended.is_set() or targets[0] in self.linked:  # A page that is fetched again has not changed.
                self.linked.update(targets)
                return links(*targets)
        return page(f"{hit.host}{hit.target}", "text/plain")


@pytest.fixture
def server(tmp_path):
    with Redis(tmp_path / "redis", password=PASSWORD) as running:
        yield running


@pytest.fixture
def nodes(tmp_path):
    return Job(tmp_path / "one"), Job(tmp_path / "two")


def shared(server, agent="node", lease=15, **settings):
    named = {"ARCHIVE_FRONTIER_URL": f"{server.url}?lease={lease}", "ARCHIVE_NAME": "shared", "USER_AGENT": agent}
    return named | {"DOWNLOAD_DELAY": DELAY, "DEPTH_LIMIT": 0} | settings


def documents(*nodes):
    return Counter(url for node in nodes for url in node.stored() if not url.endswith(("/robots.txt", "/favicon.ico")))


def test_a_killed_nodes_hosts_are_taken_over_and_the_nodes_are_merged(serve, server, nodes, tmp_path, capsys):
    site, (one, two) = Chains(serve), nodes
    with one.running(site.seeds, **shared(server, "one")) as survivor:
        with two.running(site.seeds, **shared(server, "two", lease=3)):
            site.wait_for_hosts("two", HOSTS // 2)
            logged = len(wait_for(two.log))
            wait_for(lambda: len(two.log()) > logged)  # So the first lines are committed
        site.wait_for_hosts("one", HOSTS)
        site.end()
        assert survivor.wait(60) == 0
    merging = ("merge", "-o", merged := tmp_path / "merged", one.folder, two.folder)
    assert "has not closed its files" in tool(capsys, *merging, status=1)

    requests = len(site.web.hits)
    two.run(site.seeds, **shared(server, "two"))
    assert len(site.web.hits) == requests
    assert "is finished" in two.output
    assert not list(tmp_path.rglob("*.open"))
    assert site.least_gap() > DELAY - 0.005
    assert set(documents(one, two)) == site.linked

    tool(capsys, *merging)
    lines = (merged / "logs/crawl.log").read_text().splitlines()
    assert sorted(line.split() for line in lines) == sorted(one.log() + two.log())
    assert lines == sorted(lines)
    index = (merged / "indexes/index.cdxj").read_bytes().splitlines()
    assert (len(index), index) == (len(one.stored() + two.stored()), sorted(index))
    assert (merged / "reports/responsecode-report.txt").read_text().split()[-2:] == [str(len(lines)), "200"]
    assert len(list(merged.glob("warcs/*.warc.gz"))) == 2
    for url in map(max, (documents(one), documents(two))):
        answer = explain(merged, url)
        assert (url, Path(answer.visits[0].file).name, answer.visits[0].offset) in places(merged / "warcs")
        assert answer.path[0].url in site.seeds.split(",")
    for path in [*one.launch.rglob("*"), *two.launch.rglob("*"), *tmp_path.glob("*.output")]:
        assert path.is_dir() or PASSWORD.encode() not in path.read_bytes()
    assert not any(PASSWORD.encode() in record.block for record in one.records())


def test_a_node_frozen_past_its_lease_stays_off_the_hosts_that_it_has_lost(serve, server, nodes, tmp_path):
    site, (one, two) = Chains(serve), nodes
    with (
        one.running(site.seeds, **shared(server, "one")) as survivor,
        two.running(site.seeds, **shared(server, "two", lease=3)) as frozen,
    ):
        site.wait_for_hosts("one", 1)
        site.wait_for_hosts("two", 1)
        frozen.send_signal(signal.SIGSTOP)
        time.sleep(DELAY)
        site.wait_for_hosts("one", HOSTS)
        time.sleep(3 * DELAY)
        frozen.send_signal(signal.SIGCONT)
        wait_for(lambda: "its hosts have gone to others" in two.output_so_far())
        site.wait_for_hosts("two", HOSTS // 2)
        site.end()
        assert (survivor.wait(60), frozen.wait(60)) == (0, 0)

    assert site.least_gap() > DELAY - 0.005
    assert set(stored := documents(one, two)) == site.linked
    merge([one.folder, two.folder], tmp_path / "merged")
    named = (tmp_path / "merged/reports/stored-twice.txt").read_text().splitlines()
    assert Counter(line.split()[0] for line in named) == {url: count for url, count in stored.items() if count > 1}


def test_nodes_pause_while_redis_is_restarted_and_then_go_on(serve, server, nodes):
    site, (one, two) = Chains(serve), nodes
    settings = shared(server)
    with one.running(site.seeds, **settings) as first, two.running(site.seeds, **settings) as second:
        wait_for(lambda: one.log() and two.log())
        server.kill()
        wait_for(lambda: all("Pausing until Redis" in node.output_so_far() for node in nodes))
        time.sleep(3 * DELAY)
        requests = len(site.web.hits)
        time.sleep(5 * DELAY)
        assert len(site.web.hits) == requests
        site.end()
        server.start()
        assert (first.wait(60), second.wait(60)) == (0, 0)

    assert documents(one, two) == Counter(site.linked)
    assert site.least_gap() > DELAY - 0.005
    assert PASSWORD not in one.output + two.output


def test_one_job_on_two_scrapyd_daemons(serve, server, nodes, tmp_path):
    site = Chains(serve)
    project = shutil.copytree(
        ROOT / "project_template", tmp_path / "project", ignore=shutil.ignore_patterns("archives")
    )
    with ExitStack() as daemons:
        first = daemons.enter_context(Scrapyd(tmp_path / "first"))
        first.deploy(project)
        shutil.copytree(first.folder / "eggs", tmp_path / "second/eggs")  # Quicker than building it again
        second = daemons.enter_context(Scrapyd(tmp_path / "second"))
        jobs = {
            daemon: daemon.schedule(site.seeds, **shared(server, node.folder.name, ARCHIVE_DIR=node.folder))
            for daemon, node in zip((first, second), nodes, strict=True)
        }
        wait_for(lambda: site.hits("one") and site.hits("two"), 60)
        site.end()
        logs = [daemon.wait(job) for daemon, job in jobs.items()]

    assert set(documents(*nodes)) == site.linked
    assert all("Finished" in log and PASSWORD not in log for log in logs)


def test_nodes_share_scope_quotas_and_dedup_history(serve, server, nodes):
    one, two = nodes
    routes = {"/": redirect("/moved/"), "/moved/": links("a", "b", "c", "/moved/no")}
    web = serve(routes | {f"/moved/{name}": page("same", "text/plain") for name in "abc"})
    seeds = one.folder.with_name("seeds.txt")
    seeds.write_text(f"{web.url()}\n-{web.url('/moved/no')}\n")
    settings = shared(server, DOWNLOAD_DELAY=0)
    one.run(seeds, **settings, ARCHIVE_QUOTAS={"host_urls": 3})
    assert web.targets() == ["/robots.txt", "/", "/moved/", "/moved/a"]
    assert "queue retired" in (one.launch / "reports/report.html").read_text()
    held = explain(one.folder, web.url("/moved/c"), straight_to(server.url))
    assert (held.verdict, "host_urls" in held.reason, held.path[0].url) == ("held", True, web.url())

    one.run(seeds, **settings, ARCHIVE_MAX_DOCUMENTS=4)
    two.run(seeds, **settings)
    assert web.targets()[4:] == ["/moved/b", "/moved/c", "/favicon.ico"]
    originals = {record.url: record.fields["WARC-Refers-To-Target-URI"] for record in two.records("revisit")}
    assert originals[web.url("/moved/c")] == web.url("/moved/a")

    earlier = two.launch
    two.run(seeds, **settings, ARCHIVE_NEW_LAUNCH=1)
    assert two.launch != earlier
    assert web.targets()[7:] == web.targets()[:7]


def test_nodes_with_other_seeds_and_names_obey_each_others_lines_and_their_own_robots_rules(serve, server, nodes):
    site, (one, two) = Chains(serve), nodes
    robots = page("User-agent: one\nDisallow: /two\nUser-agent: two\nDisallow: /one", "text/plain")
    web = serve({"/robots.txt": robots, "/": links("/one", "/two", "/barred")}, hosts=HOSTS)
    seeds = two.folder.with_name("seeds.txt")
    seeds.write_text("".join(f"{web.url('/', host)}\n-{web.url('/barred', host)}\n" for host in range(1, HOSTS + 1)))
    with one.running(site.seeds, **shared(server, "one")) as first:
        site.wait_for_hosts("one", 1)
        with two.running(seeds, **shared(server, "two")) as second:
            wait_for(lambda: web.targets().count("/") == HOSTS)
            site.end()
            assert (first.wait(60), second.wait(60)) == (0, 0)

    assert set(documents(*nodes)) >= site.linked
    assert "/barred" not in web.targets()
    named = [(hit.target[1:], hit.header("User-Agent")) for hit in web.hits if hit.target in ("/one", "/two")]
    assert all(target == agent for target, agent in named)


def test_a_server_that_may_evict_keys_is_refused(serve, server, job):
    server.client.config_set("maxmemory-policy", "allkeys-lru")
    web = serve({})
    job.run(web.url(), status=1, **shared(server))

    assert "Set maxmemory-policy noeviction" in job.output
    assert PASSWORD not in job.output
    assert not web.hits
