"""A project's own spider as a node."""

import threading

from tests.addon.project import FRONTIER, Project
from tests.support.programs import wait_for
from tests.support.redis import Redis
from tests.support.web import Reply, links


def test_requests_that_are_made_while_redis_is_away_are_neither_lost_nor_doubled(tmp_path, serve):
    is_away, project = threading.Event(), Project(tmp_path)

    def once_redis_is_away():
        while not is_away.is_set():
            yield 0.02
        yield links("/", "/slow", "/new", "/new").parts

    web = serve({"/": links("/slow"), "/slow": Reply(once_redis_is_away()), "/new": links("/slow")})
    with Redis(tmp_path / "redis") as server:
        options = {"ARCHIVE_FRONTIER_URL": server.url, "SPIDER_MODULES": "tests.control.spiders", "DOWNLOAD_DELAY": 0}
        with project.running("gallery", site=web.url(), **FRONTIER, **options) as process:
            wait_for(lambda: "/slow" in web.targets())
            server.kill()
            is_away.set()
            wait_for(lambda: len(project.items) == 2)
            server.start()
            assert process.wait(60) == 0
    assert web.targets() == ["/", "/slow", "/new"]
