import pytest

from tests.support.crawl import Job
from tests.support.web import Web

STUB_RESOLVER = """
import socket
real = socket.getaddrinfo
def stub(host, *arguments, **options):
    if host.replace(".", "").isdigit():
        return real(host, *arguments, **options)
    if host not in {names!r}:
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return real({names!r}[host], *arguments, **options)
socket.getaddrinfo = stub
"""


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


@pytest.fixture
def resolve(job, tmp_path):
    """Make the job's crawls resolve these names, and no others."""

    def install(names):
        (tmp_path / "sitecustomize.py").write_text(STUB_RESOLVER.format(names=names))
        job.environment["PYTHONPATH"] = str(tmp_path)

    return install
