"""A job directory as one node of a job that is shared through Redis."""

from __future__ import annotations

import logging
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from scrapy_archival.errors import ArchiveError
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.frontier.store import Store
from scrapy_archival.job.directory import Job, Launch
from scrapy_archival.settings import Config

if TYPE_CHECKING:
    from scrapy_archival.frontier.redis_server import RedisServer

logger = logging.getLogger(__name__)

NO_CHECKPOINTS = "the job's queues are in Redis. Back that up instead, while the nodes are stopped."

_SHARED_LAUNCH = ("node", "shared launch")


def shared_launch_of(job: Job) -> str:
    """The name in Redis of the launch that the job's newest is a part of. Empty if it is a launch of its own."""
    return SqliteStore(job.db, owner=0).fact(*_SHARED_LAUNCH) or ""


def set_shared_launch(job: Job, name: str) -> None:
    SqliteStore(job.db, owner=0).save_facts({_SHARED_LAUNCH: name})


def choose_shared_launch(job: Job, last: Launch | None, config: Config) -> str:
    """The name of the launch in Redis that this node is to join."""
    for setting, is_set, advice in (
        ("ARCHIVE_WORKERS", config.workers > 1, "start a node for each core, each with an ARCHIVE_DIR of its own."),
        ("ARCHIVE_CHECKPOINT", config.checkpoint, NO_CHECKPOINTS),
        ("ARCHIVE_CHECKPOINT_INTERVAL", config.checkpoint_interval, NO_CHECKPOINTS),
    ):
        if is_set:
            raise ArchiveError(f"{setting} does not go with ARCHIVE_FRONTIER_URL. Leave it out: {advice}")
    with closing(_server(config.frontier_url, config.name)) as server, server.needed():
        server.check()
        if last and not last.finished and not config.new_launch:
            if not shared_launch_of(job):
                raise ArchiveError(
                    f"The unfinished launch in {job.folder} is not a shared one. Finish it without "
                    "ARCHIVE_FRONTIER_URL, name another ARCHIVE_DIR, or abandon it with ARCHIVE_NEW_LAUNCH=1."
                )
            if not server.has_job():
                raise ArchiveError(
                    f"Redis at {server.address} does not have the job {config.name}, which this node has not finished. "
                    "Check ARCHIVE_NAME, restore Redis's data, or begin again with ARCHIVE_NEW_LAUNCH=1."
                )
        return server.choose_launch(new=config.new_launch)


def join(job: Job, config: Config, *, revive: bool) -> Store:
    from scrapy_archival.frontier.redis_store import RedisStore  # Only a node needs redis-py.

    if not job.note("node"):
        job.set_note("node", secrets.token_hex(8))
    store = RedisStore(
        _server(config.frontier_url, config.name),
        shared_launch_of(job),
        job.db,
        job.note("node"),
        config.delay,
        dedup=config.dedup,
    )
    if not store.join(time.time(), revive=revive):
        logger.info("The shared job %s is finished. To crawl it again, set ARCHIVE_NEW_LAUNCH=1.", config.name)
    return store


def locate(job: Job, frontier_url: str, likely: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """See :meth:`~scrapy_archival.frontier.redis_search.Search.locate`."""
    with closing(_server(frontier_url, job.note("name"))) as server, server.needed():
        from scrapy_archival.frontier.redis_search import Search

        return Search(server, shared_launch_of(job)).locate(likely)


def _server(url: str, job_name: str) -> RedisServer:
    try:
        from scrapy_archival.frontier.redis_server import RedisServer
    except ModuleNotFoundError:
        raise ArchiveError("ARCHIVE_FRONTIER_URL needs redis-py. Run: pip install 'scrapy-archival[redis]'") from None
    return RedisServer(url, job_name)
