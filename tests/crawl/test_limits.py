"""Budgets, quotas and limits. A crawl that they stop can be continued."""

from itertools import pairwise

import pytest

from tests.support.web import links, page


def wide(hit):
    """Each folder has ten pages of a kilobyte."""
    if hit.target.endswith("/"):
        return links(*range(10))
    return page(f"{hit.host}{hit.target}".ljust(1000), "text/plain") if hit.target[-1].isdigit() else None


def documents(web, host=None):
    return [target for target in web.targets(host) if target != "/robots.txt"]


@pytest.mark.parametrize(
    ("limit", "first"),
    [
        ({"ARCHIVE_MAX_DOCUMENTS": 5}, range(5, 6)),
        ({"ARCHIVE_MAX_BYTES": "3kB", "DOWNLOAD_DELAY": 0.1}, range(4, 11)),
        ({"ARCHIVE_MAX_TIME": 0.5, "DOWNLOAD_DELAY": 0.3}, range(20)),
    ],
    ids=["documents", "bytes", "time"],
)
def test_a_crawl_stops_at_its_limit_says_so_and_goes_on_with_a_higher_one(job, serve, limit, first):
    web = serve(wide, hosts=2)
    seeds = f"{web.url()},{web.url('/', 2)}"

    job.run(seeds, **limit)
    launch = job.launch
    assert len(documents(web)) in first
    assert f"Stopped at the limit {next(iter(limit))}" in job.output

    job.run(seeds)
    assert job.launch == launch
    assert len(job.stored()) == len(set(job.stored())) == 2 * 13


@pytest.mark.parametrize(
    ("budget", "taken"),
    [
        ({"ARCHIVE_QUEUE_BUDGET": 5}, [5, 5]),
        ({"ARCHIVE_QUOTAS": {"host_urls": 4}}, [4, 4]),
        ({"ARCHIVE_QUOTAS": {"seed_urls": 3}}, [6, 3]),
    ],
    ids=["budget", "host", "seed"],
)
def test_what_is_over_a_quota_is_held_back_for_a_run_with_a_higher_one(job, serve, budget, taken):
    web = serve(wide, hosts=2)
    seeds = ",".join([web.url("/a/"), web.url("/b/"), web.url("/c/", 2)])

    job.run(seeds, **budget)
    launch = job.launch
    assert [len(documents(web, host)) for host in (1, 2)] == taken
    assert "Held back" in job.output

    job.run(seeds)
    assert job.launch == launch
    assert len(job.stored()) == len(set(job.stored())) == 3 * 11 + 4


@pytest.mark.parametrize("queue_by", ["domain", "ip"])
def test_hosts_that_share_a_queue_share_its_pause_and_a_domain_quota(job, serve, resolve, queue_by):
    resolve({"a.site.test": "127.0.0.1", "b.site.test": "127.0.0.1"})
    web = serve(wide)
    seeds = ",".join(f"http://{name}.site.test:{web.port}/" for name in "ab")

    job.run(seeds, ARCHIVE_QUEUE_BY=queue_by, DOWNLOAD_DELAY=0.1, ARCHIVE_QUOTAS={"domain_urls": 6})

    assert len({hit.header("Host") for hit in web.hits}) == 2
    assert min(later.start - earlier.end for earlier, later in pairwise(web.hits)) > 0.095
    assert len(documents(web)) == 6


def test_a_queue_of_lower_precedence_goes_first(job, serve):
    web = serve(wide, hosts=2)
    seeds = ",".join(web.url(f"/{number}", host) for host in (1, 2) for number in range(10))

    job.run(seeds, CONCURRENT_REQUESTS=1, ARCHIVE_SITES={web.url("/", 2): {"precedence": 1}})

    order = [hit.host for hit in web.hits if hit.target != "/robots.txt"]
    assert order[-5:] == ["127.0.0.1"] * 5


def test_scrapys_page_count_cuts_a_launch_into_slices(job, serve):
    web = serve(wide)

    job.run(web.url(), CLOSESPIDER_PAGECOUNT=5, DOWNLOAD_DELAY=0.1)
    assert len(job.stored()) == 5

    job.run(web.url())
    assert len(web.hits) == len(job.stored()) == 13
