"""The baseline: a stock Scrapy spider that follows every link on its seeds' hosts and writes with scrapy-warc."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor
from scrapy_warc.warcio import ScrapyWarcIo, warc_date


class WarcMiddleware:
    """scrapy-warc's own middleware cannot be imported under Scrapy 2.20, so this calls its writer the same way."""

    def __init__(self) -> None:
        config = dict.fromkeys(ScrapyWarcIo.REQUIRED, "baseline") | {"WARC_MAX_SIZE": 10**9, "JOBDIR": ""}
        self.writer = ScrapyWarcIo(config)

    def process_response(self, request: Request, response: Response) -> Response:
        request.meta["WARC-Date"] = warc_date()
        self.writer.write(response, request)
        return response


class Baseline(Spider):
    name = "baseline"
    custom_settings = {  # noqa: RUF012
        "DOWNLOADER_MIDDLEWARES": {WarcMiddleware: 950},
        "LOG_LEVEL": "ERROR",
        "RETRY_TIMES": 0,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }

    def __init__(self, seeds: str) -> None:
        super().__init__()
        self.start_urls = Path(seeds).read_text().split()
        self.links = LinkExtractor(tags=("a", "link", "img", "script"), attrs=("href", "src"), deny_extensions=())

    def parse(self, response: Response) -> Iterator[Request]:
        if isinstance(response, HtmlResponse):
            host = urlsplit(response.url).netloc
            yield from (Request(link.url) for link in self.links.extract_links(response) if host in link.url)
