"""Somebody's Scrapy project, with the spiders of spiders.py, and the site that they scrape."""

import contextlib
import gzip
import json
import shutil
import subprocess

from tests.support.crawl import read_records
from tests.support.programs import ENVIRONMENT, ROOT, need
from tests.support.web import page, redirect

ADDON = {"ADDONS": {"scrapy_archival.Addon": 100}}
FRONTIER = ADDON | {"SCHEDULER": "scrapy_archival.Scheduler", "ARCHIVE_DELAY_FACTOR": 0}
_SETTINGS = """
SPIDER_MODULES = ["tests.addon.spiders", "scrapy_archival.spiders"]
EXTENSIONS = {"tests.addon.components.Listener": 0}
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
LOG_LEVEL = "INFO"
"""


def shop_routes():
    attempts = []

    def flaky(hit):
        attempts.append(hit)
        return page("later", status=503) if len(attempts) % 2 else page("<h1>flaky</h1>")

    zipped = gzip.compress("<h1>thé</h1>".encode(), mtime=0)
    return {
        "/robots.txt": page("User-agent: *\nDisallow: /private", "text/plain"),
        "/moved": redirect("/flaky", 301, {"Set-Cookie": "basket=1; Path=/flaky"}),
        "/flaky": flaky,
        "/zipped": page(zipped, "text/html; charset=utf-8", headers={"Content-Encoding": "gzip"}),
        "/login?password=hunter2": "<h1>in</h1>",
        "/unrecorded": "<h1>unrecorded</h1>",
        "/private/anyway": "<h1>anyway</h1>",
        "/file.bin": page(b"\0\1\2", "application/octet-stream"),
    }


class Project:
    """Upper-case keywords are settings, the others arguments."""

    def __init__(self, folder):
        self.folder = folder
        self.job = folder / "job"
        self.output = ""
        self.environment = ENVIRONMENT | {"SCRAPY_SETTINGS_MODULE": "settings", "PYTHONPATH": f"{folder}:{ROOT}"}
        (folder / "scrapy.cfg").touch()
        (folder / "settings.py").write_text(_SETTINGS)

    def add_settings(self, text):
        with (self.folder / "settings.py").open("a") as settings:
            settings.write(text)

    @contextlib.contextmanager
    def running(self, spider, **options):
        """Crawl for the length of the block, then kill -9 what is left."""
        command = [need("scrapy"), "crawl", spider]
        for name, value in ({"ARCHIVE_DIR": self.job} | options).items():
            text = json.dumps(value) if isinstance(value, dict | list) else value
            command += ["-s" if name.isupper() else "-a", f"{name}={text}"]
        (self.folder / "heard.jsonl").write_text("")
        shutil.rmtree(self.folder / "files", ignore_errors=True)
        with (self.folder / "output").open("w+") as output:
            process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=output, stderr=output)
            try:
                yield process
            finally:
                process.kill()
                process.wait()
                self.output = (self.folder / "output").read_text()

    def run(self, spider, status=0, **options):
        with self.running(spider, **options) as process:
            process.wait(120)
        assert process.returncode == status, self.output
        assert "Traceback" not in self.output, self.output
        return self

    def heard(self, signal):
        """What the last run's listener wrote down."""
        lines = (self.folder / "heard.jsonl").read_text().split("\n")[:-1]
        return [value for name, value in map(json.loads, lines) if name == signal]

    @property
    def items(self):
        return sorted(self.heard("item"), key=json.dumps)

    @property
    def stats(self):
        return self.heard("stats")[0]

    def records(self, *kinds):
        return read_records(self.job, *kinds)
