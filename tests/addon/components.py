"""Components such as a project has."""

import asyncio
import json
from pathlib import Path

from scrapy import Request, signals
from scrapy.http import HtmlResponse
from scrapy.http.request import NO_CALLBACK

from scrapy_archival import ArchiveSpider
from scrapy_archival.scrapy_internals import use_bundled_suffix_list
from scrapy_archival.signals import capture_stored, file_closed, launch_closed


def note(name, value):
    with Path("heard.jsonl").open("a") as file:
        file.write(json.dumps([name, value], default=str) + "\n")


class Listener:
    def __init__(self, crawler):
        self.crawler = crawler
        if not issubclass(crawler.spidercls, ArchiveSpider):  # That one has to see to it by itself.
            use_bundled_suffix_list()
        crawler.signals.connect(self.item, signals.item_scraped)
        crawler.signals.connect(self.stopped, signals.engine_stopped)
        crawler.signals.connect(self.stored, capture_stored)
        crawler.signals.connect(self.closed, file_closed)
        crawler.signals.connect(self.ended, launch_closed)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def item(self, item):
        note("item", dict(item))

    def stopped(self):
        note("stats", self.crawler.stats.get_stats())

    def stored(self, capture):
        log = "".join(path.read_text() for path in self.crawler_folder().glob("2*/logs/crawl.log"))
        note("capture_stored", {"id": capture.record_id, "is_logged": capture.url in log})

    def closed(self, path):
        note("file_closed", path if path.exists() else None)

    async def ended(self, folder):
        note("launch_closed", folder)

    def crawler_folder(self):
        return Path(self.crawler.settings["ARCHIVE_DIR"])


class Browser:
    """A download handler that, like a browser's, has only a rendered page to show."""

    lazy = True

    async def download_request(self, request):
        headers = {"Content-Type": "text/html", "Transfer-Encoding": "chunked", "Set-Cookie": "a=1\nb=2"}
        return HtmlResponse(request.url.replace("/moved", "/here"), body=b"<h1>rendered</h1>", headers=headers)

    async def close(self):
        pass


class Token:
    """A downloader middleware that needs a download of its own first, from the same host."""

    def __init__(self, crawler):
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    async def process_request(self, request):
        if request.url.endswith("/1"):
            await self.crawler.engine.download_async(Request(f"{request.url}/token", NO_CALLBACK))


class Forger:
    """A downloader middleware that answers /1 itself, and /2 once it has failed."""

    def process_request(self, request):
        if request.url.endswith("/2"):
            raise KeyError("two")
        return self.process_exception(request, None) if request.url.endswith("/1") else None

    def process_exception(self, request, exception):
        return HtmlResponse(request.url, body=b"made up")


class Login(Token):
    """An item pipeline that downloads as it opens."""

    async def open_spider(self):
        response = await self.crawler.engine.download_async(Request(f"{self.crawler.spider.site}/login"))
        note("login", [response.text, response.meta["archive_record"]])


class Slow:
    async def process_item(self, item):
        await asyncio.sleep(0.05)
        return item | {"checked": True}


def broken_rule(capture):
    raise KeyError(capture.url)
