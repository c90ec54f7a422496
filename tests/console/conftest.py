import contextlib
import re
import subprocess

import pytest
import requests
from requests.auth import HTTPDigestAuth

from scrapy_archival.job.directory import Job
from tests.support.programs import ENVIRONMENT, need, run, wait_for

USER, PASSWORD = "admin", "s3cret:with a colon"
FAST = {"DOWNLOAD_DELAY": 0, "ARCHIVE_DELAY_FACTOR": 0, "RETRY_TIMES": 0}


class Console:
    """`scrapy-archival console` on a free port, and a client that is logged in."""

    def __init__(self, jobs, *options):
        self.jobs = jobs
        self._options = options
        self.start()

    def start(self):
        command = [need("scrapy-archival"), "console", "-j", self.jobs, "-p", "0", *self._options]
        self._process = subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)
        self.greeting = ""
        while not (match := re.search(r"https://127\.0\.0\.1:(\d+)/engine", self.greeting)):
            line = self._process.stdout.readline()
            assert line, self.greeting
            self.greeting += line
        self.url, self.port = match[0], int(match[1])
        self.certificate = str(self.jobs / ".console/certificate.pem")
        self.session = requests.Session()
        self.session.trust_env, self.session.verify = False, self.certificate
        self.session.auth = HTTPDigestAuth(USER, PASSWORD)
        self.session.headers["Accept"] = "application/json"

    def stop(self):
        self.session.close()
        self._process.terminate()
        self._process.communicate(timeout=30)

    def close(self):
        self.stop()
        for folder in self.jobs.iterdir():
            if folder.is_dir() and Job(folder).is_running:
                run("scrapy-archival", "control", folder, "terminate")

    def get(self, path="", **options):
        return self.session.get(self.url + path, timeout=30, **options)

    def page(self, path=""):
        return self.get(path, headers={"Accept": "text/html"})

    def put(self, job, name, data):
        return self.session.put(f"{self.url}/job/{job}/jobdir/{name}", data=data, timeout=30)

    def post(self, path="", **fields):
        return self.session.post(self.url + path, data=fields, timeout=30)

    def act(self, job, action, **fields):
        return self.post(f"/job/{job}", action=action, **fields).json()

    def wait_until(self, job, state):
        wait_for(lambda: self.get(f"/job/{job}").json().get("crawlControllerState") == state)


@pytest.fixture
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def console(tmp_path, no_proxy):
    with contextlib.closing(Console(tmp_path / "jobs", "-a", f"{USER}:{PASSWORD}")) as console:
        yield console
