"""These fail when Scrapy moves a private name that we use."""

import sys

from tests.support.programs import run

_SCRIPT = """
import asyncio
from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.downloadermiddlewares import cookies
from scrapy_archival import scrapy_internals as internals

class Downloader(internals.UndelayedDownloader):
    async def after_last_download(self):
        print("hook", {slot.delay for slot in self.slots.values()})

class Pipeline:
    def close_spider(self):
        print("pipeline closed")

class Probe(Spider):
    name = "probe"
    start_urls = ["data:,"]

    async def parse(self, response):
        engine = self.crawler.engine
        print("in progress", response.request in internals.requests_in_progress(engine))
        await asyncio.sleep(0.05)
        asked = []
        engine.scheduler.next_request = lambda: asked.append(1)
        internals.wake_engine(engine)
        await asyncio.sleep(0.05)
        print("woken", bool(asked))

internals.use_bundled_suffix_list()
print("bundled", "_split_domain" in cookies._is_public_domain.__code__.co_names)
print("downloads", cookies._split_domain.suffix_list_urls)

process = AsyncCrawlerProcess(
    {"DOWNLOADER": Downloader, "DOWNLOAD_DELAY": 9, "ITEM_PIPELINES": {Pipeline: 1}, "EXTENSIONS_BASE": {}}
)
process.crawl(Probe)
process.start()
"""


def test_private_names_still_do_what_we_use_them_for(tmp_path):
    script = tmp_path / "probe.py"
    script.write_text(_SCRIPT)
    result = run(sys.executable, script, cwd=tmp_path)
    expected = ["bundled True", "downloads ()", "in progress True", "woken True", "hook {0.0}", "pipeline closed"]
    assert result.stdout.splitlines() == expected, result.stderr
