"""How much a crawl does at once follows from what the process may have open."""

import time

import pytest

from scrapy_archival.fetch.capacity import connection_limit, memory_for_body
from tests.support.web import Reply, links, page


@pytest.mark.parametrize(("hard_limit", "at_once"), [(4096, 300), (256, 64)])
def test_downloads_at_once_follow_the_hard_limit_on_open_files(job, serve, hard_limit, at_once):
    under_way, most, give_up = set(), set(), time.monotonic() + 30

    def once_enough_are_under_way(target):
        under_way.add(target)
        most.add(len(under_way))
        while max(most) < at_once and time.monotonic() < give_up:
            yield 0.1
        under_way.remove(target)
        yield page(target).parts

    pages = {f"/{number}": Reply(once_enough_are_under_way(f"/{number}")) for number in range(300)}
    web = serve({"/": links(*pages), **pages})
    job.program = ["sh", "-c", f'ulimit -Sn 128 && ulimit -Hn {hard_limit} && exec "$@"', "sh", *job.program]

    job.run(web.url(), CONCURRENT_REQUESTS_PER_DOMAIN=1000)

    assert max(most) == at_once
    assert {job.statuses()[web.url(target)] for target in pages} == {200}


@pytest.mark.parametrize(
    ("concurrency", "files", "limit"), [(256, 1024, 384), (16, 1024, 528), (256, 256, 256), (256, -1, 768)]
)
def test_connections_leave_files_for_spools(concurrency, files, limit):
    assert connection_limit(concurrency, files) == limit


def test_many_downloads_share_the_memory_that_a_few_may_each_have():
    assert [memory_for_body(downloads) >> 10 for downloads in (1, 256, 1024)] == [512, 512, 128]
