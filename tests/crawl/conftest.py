import pytest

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
def resolve(job, tmp_path):
    """Make the job's crawls resolve these names, and no others."""

    def install(names):
        (tmp_path / "sitecustomize.py").write_text(STUB_RESOLVER.format(names=names))
        job.environment["PYTHONPATH"] = str(tmp_path)

    return install
