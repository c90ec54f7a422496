"""A real Scrapyd on a free loopback port."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from tests.support.crawl import FAST
from tests.support.programs import ENVIRONMENT, need, run, wait_for

PROJECT = "archive_project"
_CONFIG = "[scrapyd]\nbind_address = 127.0.0.1\nhttp_port = {port}\npoll_interval = 0.1\nmax_proc = 4\n"


class Scrapyd:
    """`with Scrapyd(folder) as scrapyd:` runs one in *folder*, and then kills it and its jobs."""

    def __init__(self, folder):
        self.folder = folder
        self.url = ""

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:  # Scrapyd does not take port 0.
            port = probe.getsockname()[1]
        (self.folder / "scrapyd.conf").write_text(_CONFIG.format(port=port))
        output = self.folder / "scrapyd.output"
        with output.open("wb") as file:
            self._process = subprocess.Popen(
                [need("scrapyd")], cwd=self.folder, env=ENVIRONMENT, stdout=file, stderr=file, start_new_session=True
            )
        try:
            wait_for(lambda: "Site starting on" in output.read_text() or self._process.poll() is not None)
            assert self._process.poll() is None, output.read_text()
        except BaseException:
            self.__exit__()
            raise
        self.url = f"http://127.0.0.1:{port}/"
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def deploy(self, project):
        """Point the copy of the template in *project* at this Scrapyd, and run scrapyd-deploy there."""
        config = project / "scrapy.cfg"
        config.write_text(re.sub(r"(?m)^url = .*", f"url = {self.url}", config.read_text()))
        result = run("scrapyd-deploy", cwd=project)
        assert result.returncode == 0, result.stdout + result.stderr

    def get(self, action, **fields):
        return self._call(f"{action}.json?{urlencode({'project': PROJECT} | fields)}")

    def post(self, action, **fields):
        return self._call(f"{action}.json", urlencode({"project": PROJECT} | fields, doseq=True).encode())

    def schedule(self, seeds, spider="archive", **options):
        """The new job's ID. Upper-case keywords are settings, the others arguments."""
        options = FAST | options
        settings = [f"{name}={value}" for name, value in options.items() if name.isupper()]
        arguments = {name: value for name, value in options.items() if not name.isupper()}
        return self.post("schedule", spider=spider, seeds=seeds, setting=settings, **arguments)["jobid"]

    def cancel(self, job):
        return self.post("cancel", job=job)

    def state(self, job):
        """pending, running or finished"""
        return self.get("status", job=job)["currstate"]

    def wait(self, job, seconds=60):
        """The job's log, once it has finished."""
        wait_for(lambda: self.state(job) == "finished", seconds)
        return self.log(job)

    def log(self, job):
        return "".join(path.read_text() for path in self.folder.glob(f"logs/*/*/{job}.log"))

    def _call(self, target, data=None):
        with build_opener(ProxyHandler({})).open(self.url + target, data, timeout=60) as response:
            answer = json.load(response)
        assert answer["status"] == "ok", answer
        return answer
