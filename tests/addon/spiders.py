"""Spiders such as a project has. Each takes the argument `site`."""

import asyncio
import datetime
from dataclasses import dataclass
from pathlib import Path

import scrapy

from scrapy_archival import ArchiveSpider


class Scraping:
    def shop_requests(self):
        def request(path, **options):
            return scrapy.Request(self.site + path, self.item, errback=self.failed, **options)

        yield from map(request, ("/moved", "/zipped", "/zipped", "/gone", "/private"))
        yield request("/private/anyway", meta={"dont_obey_robotstxt": True})
        yield request("/unrecorded", meta={"dont_archive": True})
        headers = {"Authorization": "Bearer s3cret", "Content-Type": "application/x-www-form-urlencoded"}
        yield request(
            "/login?password=hunter2", method="POST", body="q=tea&pwd=hunter2", headers=headers, cb_kwargs={"how": 1}
        )
        yield scrapy.Request("data:text/html,<h1>local</h1>", self.item, meta={"allow_offsite": True})

    def item(self, response, how=None):
        item = {"url": response.url, "how": how, "title": response.css("h1::text").get()}
        if getattr(self, "cite", False):
            item["source"] = response.meta.get("archive_record")
        if response.url.endswith("/zipped"):
            item["file_urls"] = [f"{self.site}/file.bin", f"{self.site}/private.bin"]
        yield item

    def failed(self, failure):
        yield {"url": failure.request.url, "error": failure.type.__name__}


class Shop(Scraping, scrapy.Spider):
    name = "shop"
    custom_settings = {
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        "FILES_STORE": "files",
        "ROBOTSTXT_OBEY": True,
    }

    async def start(self):
        for request in self.shop_requests():
            yield request


class Twice(Scraping, scrapy.Spider):
    name = "twice"

    async def start(self):
        yield scrapy.Request(self.site)

    def parse(self, response):
        yield from self.item(response)
        yield response.request.replace(callback=self.item, dont_filter=True)


class ArchivingShop(Scraping, ArchiveSpider):
    name = "archiving_shop"
    allowed_domains = ("127.0.0.1",)

    def parse(self, response):
        yield {
            "parsed": response.url,
            "title": response.css("h1::text").get(),
            "id": response.meta["archive_record"]["id"],
        }
        if response.url.endswith("/home"):
            for request in self.shop_requests():
                yield request.replace(cookies={"given": "yes"})


@dataclass
class Product:
    name: str
    seen: datetime.date


class Pages(scrapy.Spider):
    """Follows /1, /2 and so on from /0."""

    name = "pages"
    count = "4"

    async def start(self):
        yield scrapy.Request(f"{self.site}/0")

    def parse(self, response):
        for number in range(1, int(self.count)):
            product = Product(f"n{number}", datetime.date(2020, 1, number))
            yield response.follow(
                f"/{number}", self.page, priority=number, cb_kwargs={"product": product}, meta={"pair": (number, b"x")}
            )
        yield response.follow("/unstorable", lambda response: [{"name": "unstorable"}], priority=-1)

    async def page(self, response, product):
        while product.name == "n2" and Path("hang").exists():  # noqa: ASYNC110, ASYNC240
            await asyncio.sleep(0.05)
        yield {"name": product.name, "day": product.seen.day, "pair": repr(response.meta["pair"])}
