"""Several processes give the user what one would."""

import base64
import json
import shutil
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import pytest

from scrapy_archival.control.remote import Remote
from scrapy_archival.job.directory import Job
from scrapy_archival.scope.seeds import Seed
from tests.control.steer import control, look, wait_until
from tests.job.checks import assert_exact
from tests.support.crawl import read_records
from tests.support.programs import ROOT, run, wait_for
from tests.support.scrapyd import Scrapyd
from tests.support.web import links, page, redirect
from tests.workers.sites import Chains, wait_for_workers, workers_in_log, workers_of

COMPONENTS = "tests.workers.components"


def test_steering_secrets_redirects_and_a_recrawl(job, serve):
    def others(hit):
        if hit.target == "/secret":
            if hit.header("Authorization") == f"Basic {base64.b64encode(b'ann:hunter2').decode()}":
                return f"for Ann on {hit.host}"
            return page(status=401, headers={"WWW-Authenticate": 'Basic realm="x"'})
        if hit.host.endswith(".6"):
            return {"/rules": "User-agent: *\nDisallow: /new/denied", "/new/": links("page", "denied")}.get(hit.target)
        if hit.target == "/robots.txt":
            return redirect(web.url("/rules", 6)) if hit.host.endswith(".5") else None
        return redirect(web.url("/new/", 6)) if hit.target == "/old" else None

    chains = Chains(serve, others=others)
    web = chains.web
    seeds = f"{chains.seeds.replace('//', '//ann:hunter2@')},{web.url('/old', 5)},{web.url('/new/denied', 5)}"
    with job.running(seeds, ARCHIVE_WORKERS=2, ARCHIVE_START_PAUSED=1, DEPTH_LIMIT=0, DOWNLOAD_DELAY=0.05) as parent:
        wait_until(job.folder, state="PAUSED")
        with Job.existing(job.folder) as state:
            remote = Remote(state)
            wait_for(lambda: state.db.value("SELECT count(*) FROM owners") == 2)
            assert not web.hits
            assert b"hunter2" not in Path(f"/proc/{workers_of(parent)[0]}/cmdline").read_bytes()
            remote.unpause()
            wait_for_workers(job)
            remote.pause()
            wait_until(job.folder, state="PAUSED")
            requests = len(web.hits)
            remote.checkpoint("half")
            assert not list(job.launch.rglob("*.open"))
            assert len(web.hits) == requests
            remote.exclude("/unwanted")
            remote.add_seeds([Seed(web.url("/secret", 5), ("ann", "hunter2"))])
            chains.end('<a href="/secret"></a><a href="/unwanted"></a>')
            remote.unpause()
        assert parent.wait(60) == 0, job.output_so_far()

    statuses = job.statuses()
    assert [statuses[web.url("/secret", host)] for host in range(1, 6)] == [200] * 5
    assert (statuses[web.url("/new/page", 6)], statuses[web.url("/new/denied", 5)]) == (404, -9998)
    assert "/unwanted" not in web.targets()
    assert not [path for path in job.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    by_host = defaultdict(list)
    for hit in web.hits:
        by_host[hit.host].append(hit)
    assert min(b.start - a.end for hits in by_host.values() for a, b in pairwise(hits)) > 0.045

    job.run(chains.seeds, ARCHIVE_WORKERS=2, DEPTH_LIMIT=0, exclude="/(secret|unwanted)")
    assert {record.url for record in job.records("revisit")} == set(chains.urls())


def test_orders_reach_the_queues_of_every_process(job, serve):
    web, hosts = serve({}, hosts=4), range(1, 5)
    seeds = ",".join(web.url(path, host) for host in hosts for path in ("/kept", "/trap"))
    options = {"ARCHIVE_WORKERS": 2, "DOWNLOAD_DELAY": 3600}
    with job.running(seeds, **options) as parent:
        wait_until(job.folder, archived=4)
        with Job.existing(job.folder) as state:
            wait_for(lambda: state.db.value("SELECT count(DISTINCT owner) FROM queues") == 2)
            workers_host = state.db.value("SELECT name FROM queues ORDER BY owner DESC")
        assert control(job.folder, "exclude", "/trap")["queued"] == 4
        control(job.folder, "retire", workers_host)
        for site in dict.fromkeys([f"http://{workers_host}/", *(web.url(host=host) for host in hosts)]):
            control(job.folder, "site", site, "delay=0")  # The retired one first, since the crawl can end without it
        assert parent.wait(60) == 0
    kept = {web.url("/kept", host) for host in hosts} - {f"http://{workers_host}/kept"}
    assert {url for url in job.stored() if not url.endswith("robots.txt")} == kept
    assert [job.statuses()[web.url("/trap", host)] for host in hosts] == [-5001] * 4


def test_an_exclusion_is_carried_out_in_a_crawl_that_began_paused(job, serve):
    web = serve({}, hosts=2)
    with job.running(f"{web.url('/trap')},{web.url(host=2)}", ARCHIVE_WORKERS=2, ARCHIVE_START_PAUSED=1):
        wait_until(job.folder, state="PAUSED")
        with Job.existing(job.folder) as state:
            wait_for(lambda: state.db.value("SELECT count(*) FROM owners WHERE leasing") == 2)
        control(job.folder, "exclude", "/trap")
        wait_until(job.folder, queued=1, disregarded=1)


def test_a_limit_is_exact(job, serve):
    job.run(Chains(serve).seeds, ARCHIVE_WORKERS=2, ARCHIVE_MAX_DOCUMENTS=70)
    assert len([url for url in job.stored() if not url.endswith("robots.txt")]) == 70
    assert "Stopped at the limit ARCHIVE_MAX_DOCUMENTS" in job.output


def test_workers_leave_the_end_before_a_limit_to_the_parent(job, serve):
    chains = Chains(serve)
    chains.delay = 0.4  # So that the limit is still far off when a slow worker has started
    with job.running(chains.seeds, ARCHIVE_WORKERS=2, DEPTH_LIMIT=0, ARCHIVE_MAX_DOCUMENTS=20_200) as parent:
        wait_for_workers(job)
        chains.delay = 0.002
        wait_for(lambda: not workers_of(parent))
        assert look(job.folder)["archived"] >= 200
        chains.end()
        assert parent.wait(60) == 0
    assert_exact(job.launch, chains.urls())
    assert job.output.count("goes on without workers") == 1


def test_a_write_error_in_a_worker_fails_the_crawl(job, serve):
    job.environment["PYTHONPATH"] = str(ROOT)
    pipelines = {f"{COMPONENTS}.FailingWriter": 1}
    job.run(Chains(serve).seeds, status=1, ARCHIVE_WORKERS=2, DEPTH_LIMIT=0, ITEM_PIPELINES=pipelines)
    assert "ERROR: Worker 2: Stopping" in job.output
    assert "Input/output error" in job.output
    assert "Stopped by an error" in job.output


@pytest.mark.parametrize(
    ("spider", "workers", "words"), [("scraper", 2, "callbacks cannot be split"), ("archive", 1000, "cannot be above")]
)
def test_refusals(job, spider, workers, words):
    script = f"""
from scrapy.crawler import AsyncCrawlerProcess
from scrapy_archival import ArchiveSpider as archive
from {COMPONENTS} import Scraper as scraper
process = AsyncCrawlerProcess({json.dumps({"ARCHIVE_WORKERS": workers, "ARCHIVE_DIR": str(job.folder)})})
process.crawl({spider}, seeds="http://127.0.0.1:1/")
process.start()
"""
    assert words in run(sys.executable, "-c", script, cwd=ROOT).stderr
    assert not job.folder.exists()


def test_scrapyd_runs_workers_from_an_egg_with_a_lambda_in_its_settings_until_they_are_terminated(job, serve, tmp_path):
    project, chains = tmp_path / "project", Chains(serve)
    assert run("scrapy-archival", "init", project).returncode == 0
    shutil.copy(ROOT / "tests/workers/components.py", project / "archive_project")
    with (project / "archive_project/settings.py").open("a") as settings:
        settings.write('DOWNLOADER_MIDDLEWARES = {"archive_project.components.Warner": 1}\nOWN = lambda: 1\n')
    with Scrapyd(tmp_path / "daemon") as scrapyd:
        scrapyd.deploy(project)
        run_id = scrapyd.schedule(chains.seeds, ARCHIVE_WORKERS=2, ARCHIVE_DIR=job.folder, DEPTH_LIMIT=0)
        wait_for_workers(job)
        control(job.folder, "terminate")
        assert not list(job.launch.rglob("*.open"))
        log = scrapyd.wait(run_id)
    assert "Stopped (terminated) after" in log
    assert "WARNING: Worker 2: A project's warning: 100%" in log
    assert len(workers_in_log(job)) == 2
    assert len(read_records(job.folder, "response", "revisit")) == len(job.log())
