"""The whole crawl, without Scrapy or sockets: a function answers each turn."""

import asyncio
import time

from scrapy_archival.extract import DEFAULT_EXTRACTORS, LinkFinder
from scrapy_archival.formats.http import HeadReader
from scrapy_archival.job import launching
from scrapy_archival.job.admission import Wish
from scrapy_archival.job.crawl import Crawl, Surroundings
from scrapy_archival.job.directory import Job
from scrapy_archival.job.intake import first_seeds
from scrapy_archival.job.steps import NamedWriter
from scrapy_archival.model import Body, Capture, Status
from scrapy_archival.pipelines import PIPELINES
from scrapy_archival.settings import Config
from tests.support.web import Reply, page

SITE = "http://example.test"


def capture_of(turn, routes):
    """*routes* is as for a Web, by path or by whole URL, and its functions are given the request's headers."""
    url = turn.candidate.url
    reply = routes.get(url.removeprefix(SITE))
    reply = reply(dict(turn.headers)) if callable(reply) else reply
    if isinstance(reply, Exception):
        return Capture(turn.candidate, time.time(), status=Status.CONNECTION_LOST, error=str(reply))
    reply = reply if isinstance(reply, Reply) else page(reply) if reply else page("", status=404)
    reader = HeadReader()
    body = Body(reader.feed(reply.parts))
    fields = {"status": reader.status, "head": reader.head, "headers": reader.headers, "body": body, "payload": body}
    return Capture(turn.candidate, time.time(), request=b"GET / HTTP/1.1\r\n\r\n", **fields)


def crawl(folder, routes, seeds=f"{SITE}/", *, stop_after=None, each_round=None, wish=None, writers=(), **settings):
    """One run, which commits after every few fetches. Returns the URLs asked for."""
    config = Config.read({"ARCHIVE_DELAY_FACTOR": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 3} | settings)
    wish, asked, errors = Wish(seeds, **wish or {}), [], []
    pipelines = [PIPELINES[name]() for name in config.writers]
    for pipeline in pipelines:
        pipeline.configure(config)
    around = Surroundings(
        writers=[*(NamedWriter(pipeline.name, pipeline.process_capture) for pipeline in pipelines), *writers],
        finder=LinkFinder(DEFAULT_EXTRACTORS),
        looks_up=lambda url: False,
        wake=lambda: None,
        fail=errors.append,
    )

    async def run(job, launch):
        running = Crawl(launching.open_ledger(job, launch, config), config, wish, around)
        try:
            await running.intake.start(config, wish, first_seeds(seeds) if seeds else (), launch.number)
            running.feeding, running.started = 0, True
            deadline = time.monotonic() + 60
            while running.has_work and not errors and not (stop_after and len(asked) >= stop_after):
                assert time.monotonic() < deadline
                for turn in list(iter(running.next_turn, None)):
                    asked.append(turn.candidate.url.removeprefix(SITE))
                    running.fetched(turn, capture_of(turn, routes))
                while running.recorder.is_busy and not errors:  # noqa: ASYNC110
                    await asyncio.sleep(0.001)
                await running.recorder.commit()
                if each_round:
                    await each_round(running, asked)
        finally:
            await running.close(patient=True)
        return not errors and not running.frontier.has_work

    with Job(folder) as job:
        job.lock()
        launch, _ = launching.begin(job, config)
        finished = asyncio.run(run(job, launch))
        launching.end(job, launch, "Finished" if finished else "Stopped", finished=finished)
    if errors:
        raise errors[0]
    return asked
