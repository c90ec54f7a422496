from contextlib import closing

import pytest

from tests.frontier.owners import RedisWorld, SqliteWorld
from tests.support.redis import Redis


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(params=["sqlite", "redis"])
def world(request, tmp_path):
    is_shared = request.param == "redis"
    made = RedisWorld(tmp_path, request.getfixturevalue("redis_url")) if is_shared else SqliteWorld(tmp_path)
    with closing(made):
        yield made
