"""What a node, or merging nodes, will not do."""

import asyncio

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.fetch.client import Client
from scrapy_archival.fetch.order import Order
from scrapy_archival.job import launching
from scrapy_archival.job.directory import Job
from scrapy_archival.job.merging import merge
from scrapy_archival.model import Candidate, Capture
from scrapy_archival.settings import Config
from tests.support.redis import Redis


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis"), password="secret") as server:
        yield server.url


def begin(folder, **settings):
    with Job(folder) as job:
        job.lock()
        launching.begin(job, Config(**{"name": folder.name} | settings))
    return folder


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ({"frontier_url": ""}, {}, "is not a shared one"),
        ({}, {"frontier_url": ""}, "are in Redis"),
        ({}, {"name": "misspelt"}, "does not have the job misspelt"),
        ({}, {"workers": 2}, "ARCHIVE_WORKERS does not go with"),
        ({}, {"checkpoint": "latest"}, "ARCHIVE_CHECKPOINT does not go with"),
    ],
)
def test_an_unfinished_launch_is_not_run_without_its_queues(url, tmp_path, before, after, message):
    begin(tmp_path / "job", **{"frontier_url": url} | before)
    with pytest.raises(ArchiveError, match=message):
        begin(tmp_path / "job", **{"frontier_url": url} | after)


def test_a_wrong_password_is_not_shown(url, tmp_path):
    with pytest.raises(ArchiveError, match=r"Cannot use Redis at 127\.0\.0\.1") as refusal:
        begin(tmp_path / "job", frontier_url=url.replace("secret", "mistyped"))
    assert "mistyped" not in str(refusal.value)


def test_only_the_nodes_of_one_launch_are_merged_and_only_into_a_new_folder(url, tmp_path):
    one, other = (begin(tmp_path / name, frontier_url=url) for name in ("one", "other"))
    for folders, target, message in [
        ([one, begin(tmp_path / "alone")], tmp_path / "merged", "is not a node"),
        ([one, other], tmp_path / "merged", "different launches"),
        ([one], other, "is not empty"),
    ]:
        with pytest.raises(ArchiveError, match=message):
            merge(folders, target)
    assert not (tmp_path / "merged").exists()


def test_a_request_is_withheld_if_its_lease_has_ended_by_the_time_it_could_be_sent(serve):
    web = serve({})
    capture = Capture(Candidate(web.url()))

    async def fetch():
        client = Client()
        await client.fetch(Order(web.url(), may_send=lambda: False), capture)
        await client.close()

    asyncio.run(fetch())
    assert (capture.annotations, capture.request, web.hits) == (["err=Withheld"], b"", [])
