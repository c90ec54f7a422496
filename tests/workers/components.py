"""A project's own components, for crawls with workers."""

import json
import logging
import os
from pathlib import Path

from scrapy import signals

import scrapy_archival
from scrapy_archival import signals as archive_signals


def in_worker():
    return os.getpid() != os.getsid(0)  # The tests give the parent a session of its own.


class Listener:
    """Writes all that it has heard to the file HEARD."""

    @classmethod
    def from_crawler(cls, crawler):
        self = cls()
        self.crawler, self.heard = crawler, {"captures": [], "files": []}
        crawler.signals.connect(self.stored, archive_signals.capture_stored)
        crawler.signals.connect(self.closed, archive_signals.file_closed)
        crawler.signals.connect(self.stopped, signals.engine_stopped)
        return self

    def stored(self, capture):
        self.heard["captures"].append(capture.url)

    def closed(self, path):
        self.heard["files"].append(path.name)

    def stopped(self):
        with Path(self.crawler.settings["HEARD"]).open("x") as file:
            json.dump(self.heard | {"stats": self.crawler.stats.get_stats()}, file, default=str)


class Warner:
    def process_request(self, request):
        if in_worker():
            logging.getLogger("project").warning("A project's warning: %s", "100%")


class FailingWriter:
    def process_capture(self, capture):
        if in_worker():
            raise OSError(5, "Input/output error")


class Scraper(scrapy_archival.ArchiveSpider):
    name = "scraper"

    def parse(self, response):
        yield {"url": response.url}
