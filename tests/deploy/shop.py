"""A spider that does all that replay has to get right. Its site is in the environment, as SHOP."""

import json
import os
import sys
import uuid
from pathlib import Path

import scrapy
from scrapy import signals
from scrapy.exceptions import StopDownload

from scrapy_archival.spiders.archive import ArchiveSpider

SITE = os.environ.get("SHOP", "")

if os.environ.get("OFFLINE"):

    def refuse(event, arguments):
        if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
            print("NETWORK", arguments, file=sys.stderr)
            raise OSError("offline")

    sys.addaudithook(refuse)


class Shop(scrapy.Spider):
    name = "shop"

    async def start(self):
        self.crawler.signals.connect(self.stop_early, signals.headers_received)
        yield {"file_urls": [SITE + "/file.bin"]}
        for path in ("/moved", "/flaky", "/zipped", "/chunked", "/gone", "/private", "/cut", "/stop", "/Case", "/case"):
            yield self.ask(path)
        yield self.ask("/cut?kept", meta={"download_fail_on_dataloss": False})
        yield self.ask("/big", meta={"download_maxsize": 10})
        yield self.ask("/saved", meta={"body_file": True})
        yield self.ask("/count", meta={"again": 2})
        yield self.ask("/a|b?api_key=hush&x=1#part")
        for language in "de", "fr":
            yield self.ask("/language", headers={"Accept-Language": language})
        for method in "GET", "HEAD", "DELETE":
            yield self.ask("/echo", method=method)
        for method, body in ("POST", "q=tea"), ("POST", "q=milk"), ("PATCH", "a"), ("PATCH", "b"):
            yield self.ask("/echo", method=method, body=body)
        for kind, body in ("x-www-form-urlencoded", "me=a&password=hush"), ("json", '{"me": 1, "password": "hush"}'):
            yield self.ask("/login", method="POST", body=body, headers={"Content-Type": f"application/{kind}"})
        mark = uuid.uuid4().hex
        body = f'--{mark}\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n--{mark}--\r\n'
        headers = {"Content-Type": f"multipart/form-data; boundary={mark}"}
        yield self.ask("/form", method="POST", body=body, headers=headers)
        yield scrapy.Request("data:,inline")

    def ask(self, path, **options):
        return scrapy.Request(SITE + path, self.parse, errback=self.failed, dont_filter=True, **options)

    def stop_early(self, request):
        if request.url.endswith("/stop"):
            raise StopDownload(fail=False)

    def parse(self, response):
        meta = response.meta
        if file := meta.get("body_file"):
            body = Path(file).read_bytes()
            Path(file).unlink()
        else:
            body = response.body
        yield {
            "request": [response.request.method, response.request.headers.get("Accept-Language").decode()],
            "response": [response.url, response.status, type(response).__name__, response.flags, response.protocol],
            "headers": dict(response.headers.to_unicode_dict()),
            "address": str(response.ip_address),
            "body": body.decode(),
            "source": meta.get("archive_record"),
            "history": [meta.get("retry_times"), meta.get("redirect_urls"), meta.get("again")],
        }
        if meta.get("again"):
            yield self.ask("/count", meta={"again": meta["again"] - 1})

    def failed(self, failure):
        yield {"url": failure.request.url, "error": failure.type.__name__}


class Asker(Shop):
    """Makes the requests in its argument, a list of keyword arguments in JSON."""

    name = "asker"
    custom_settings = {"ITEM_PIPELINES": {}}

    async def start(self):
        for options in json.loads(self.requests):
            yield scrapy.Request(errback=self.failed, dont_filter=True, **options)

    def parse(self, response):
        yield {"url": response.url, "body": response.text}


class Scraper(ArchiveSpider):
    name = "scraper"
    custom_settings = {"ITEM_PIPELINES": {}}

    def parse(self, response):
        yield {"url": response.url, "body": response.text, "source": response.meta["archive_record"]}
