"""Run as a script: download each case on standard input with Scrapy's handler and with ours, and print the outcomes."""

import asyncio
import json
import sys
from pathlib import Path

from scrapy import Request, Spider, signals
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.exceptions import StopDownload


def describe(response, meta):
    path = meta.get("body_file")
    return {
        "class": type(response).__name__,
        "url": response.url,
        "status": response.status,
        "headers": sorted(response.headers.to_string().decode("latin-1").splitlines()),
        "body": (Path(path).read_bytes() if path else response.body).decode("latin-1"),
        "flags": response.flags,
        "protocol": response.protocol,
        "address": str(response.ip_address),
        "certificate": type(response.certificate).__name__,
    }


class Both(Spider):
    name = "both"

    async def start(self):
        self.crawler.signals.connect(self.on_headers, signals.headers_received)
        self.crawler.signals.connect(self.on_bytes, signals.bytes_received)
        pairs = await asyncio.gather(*(self.compare(case) for case in self.cases.values()))
        print(json.dumps(dict(zip(self.cases, pairs, strict=True))))
        return
        yield

    async def compare(self, case):
        return [await self.download(case, {}), await self.download(case, {"download_handler": "ours"})]

    async def download(self, case, choice):
        heard = {"length": "", "bytes": ""}
        request = Request(**case | {"meta": case.get("meta", {}) | choice | {"heard": heard}})
        try:
            outcome = describe(await self.crawler.engine.download_async(request), request.meta)
            outcome |= {"heard": heard, "latency": "download_latency" in request.meta}
        except StopDownload as stop:
            outcome = {"error": "StopDownload", **describe(stop.response, request.meta)}
        except Exception as error:
            outcome = {"error": type(error).__name__}
        if choice:
            capture = request.meta["archive_capture"]
            outcome["capture"] = [capture.status, capture.truncated]
        return outcome

    def on_headers(self, request, body_length):
        request.meta["heard"]["length"] = str(body_length)
        if "stop_at_headers" in request.meta:
            raise StopDownload(fail=request.meta["stop_at_headers"])

    def on_bytes(self, request, data):
        request.meta["heard"]["bytes"] += data.decode("latin-1")
        if "stop_at_bytes" in request.meta:
            raise StopDownload(fail=request.meta["stop_at_bytes"])


if __name__ == "__main__":
    job = json.load(sys.stdin)
    settings = {
        "DOWNLOAD_HANDLERS_BY_NAME": {"ours": "scrapy_archival.fetch.handler.RecordingHandler"},
        "DOWNLOADER_MIDDLEWARES_BASE": {"scrapy.downloadermiddlewares.httpproxy.HttpProxyMiddleware": 750},
        "EXTENSIONS_BASE": {},
        "DOWNLOAD_DELAY": 0,
        "LOG_LEVEL": "ERROR",
    }
    process = AsyncCrawlerProcess(settings | job["settings"])
    process.crawl(Both, cases=job["cases"])
    process.start()
