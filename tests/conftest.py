import pytest

from tests.support.crawl import Job
from tests.support.web import Web


@pytest.fixture
def serve():
    """Start a Web, which is stopped when the test ends."""
    webs = []

    def start(routes, **options):
        webs.append(Web(routes, **options))
        return webs[-1]

    yield start
    for web in webs:
        web.close()


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path / "job")
