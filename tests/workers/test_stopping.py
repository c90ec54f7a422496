"""However any process ends, each URL is stored once and no process is left."""

import json
import os
import signal
import subprocess
from collections import Counter

import pytest

from scrapy_archival.job.directory import is_locked
from scrapy_archival.job.worker_lock import hold_worker_lock
from tests.job.checks import assert_exact
from tests.support.programs import ROOT, wait_for
from tests.workers.sites import Chains, processes, wait_for_workers, workers_of


def wait_for_news_of_a_worker(job):
    before = len(job.log())
    wait_for(lambda: any(line[7] != "#001" for line in job.log()[before:] if len(line) > 11))


def test_a_dead_workers_hosts_are_taken_over_and_all_is_told_once(job, serve, tmp_path):
    chains, feed, heard = Chains(serve, hosts=6), tmp_path / "feed.json", tmp_path / "heard.json"
    job.environment["PYTHONPATH"] = str(ROOT)
    settings = {"EXTENSIONS": {"tests.workers.components.Listener": 1}, "HEARD": heard, "DEPTH_LIMIT": 0}
    with job.running(chains.seeds, "-O", str(feed), ARCHIVE_WORKERS=3, **settings) as parent:
        wait_for_workers(job, 3)
        os.kill(workers_of(parent)[0], signal.SIGKILL)
        chains.end()
        assert parent.wait(60) == 0, job.output_so_far()
        assert not processes("--sid", parent.pid)

    urls, heard = Counter(chains.urls()), json.loads(heard.read_text())
    assert_exact(job.launch, urls)
    assert Counter(item["url"] for item in json.loads(feed.read_text())) == Counter(heard["captures"]) == urls
    assert sorted(heard["files"]) == sorted(path.name for path in job.launch.glob("warcs/*"))
    assert heard["stats"]["archive/captures"] == heard["stats"]["item_scraped_count"] == len(urls)
    assert job.output.count("has died") == job.output.count("Finished after") == 1


def test_every_way_of_stopping_with_other_numbers_of_workers(job, serve):
    chains = Chains(serve)
    for workers, stop in (2, lambda pid: os.killpg(pid, signal.SIGINT)), (3, lambda pid: os.kill(pid, signal.SIGTERM)):
        with job.running(chains.seeds, ARCHIVE_WORKERS=workers, DEPTH_LIMIT=0) as parent:
            wait_for_news_of_a_worker(job)
            stop(parent.pid)
            assert parent.wait(30) == 0, job.output_so_far()
            assert not processes("--sid", parent.pid)
        assert not list(job.launch.rglob("*.open"))
        assert job.output.count("Stopped") == 1
        assert not {"Traceback", "ERROR:", "WARNING:"} & set(job.output.split()), job.output

    with job.running(chains.seeds, ARCHIVE_WORKERS=2, DEPTH_LIMIT=0) as killed:
        wait_for_news_of_a_worker(job)
        killed.kill()
        chains.end()
        with job.running(chains.seeds, DEPTH_LIMIT=0) as parent:
            assert parent.wait(60) == 0, job.output_so_far()
        assert not processes("--sid", killed.pid)
    assert_exact(job.launch, chains.urls())


def test_recovery_waits_for_a_worker_that_outlives_its_parent(job, serve):
    web = serve({"/": "only"})
    (job.folder / "state").mkdir(parents=True)
    with hold_worker_lock(job.folder) as lock, job.running(web.url()) as parent:
        wait_for(lambda: is_locked(job.folder / "state/lock"))
        with pytest.raises(subprocess.TimeoutExpired):
            parent.wait(0.7)
        assert not job.launch.exists()
        lock.close()
        assert parent.wait(60) == 0
