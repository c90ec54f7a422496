"""Making a crawl's parts from a crawler's settings and components."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING
from urllib.request import getproxies, proxy_bypass

from scrapy.crawler import Crawler
from scrapy.utils.misc import load_object

from scrapy_archival.errors import ArchiveError
from scrapy_archival.job.steps import NamedWriter
from scrapy_archival.model import Capture
from scrapy_archival.pipelines import FormatPipeline
from scrapy_archival.settings import Config
from scrapy_archival.urls import hostname

if TYPE_CHECKING:
    from scrapy_archival.extract import LinkFinder


def name_of_spider(crawler: Crawler) -> str:
    """As the name of one folder."""
    assert crawler.spider
    return re.sub(r"^\.|[/\\\x00-\x1f]", "_", crawler.spider.name)[:100]


def takes_items(crawler: Crawler) -> bool:
    return bool(crawler.settings.getdict("FEEDS")) or any(
        hasattr(each, "process_item") for each in pipelines_of(crawler)
    )


def pipelines_of(crawler: Crawler) -> tuple[object, ...]:
    return tuple(crawler.engine.scraper.itemproc.middlewares)


def writers_of(crawler: Crawler, config: Config) -> list[NamedWriter]:
    writers = []
    for pipeline in pipelines_of(crawler):
        if isinstance(pipeline, FormatPipeline):
            pipeline.configure(config)
        if write := getattr(pipeline, "process_capture", None):
            name = getattr(pipeline, "name", type(pipeline).__name__)
            writers.append(NamedWriter(name, write, config.writer_rules.get(name)))
    if not writers:
        raise ArchiveError("No writer is on, so nothing would be kept. Set ARCHIVE_WRITERS=warc.")
    _check_names("ARCHIVE_WRITER_RULES", config.writer_rules, [writer.name for writer in writers])
    return writers


def link_finder(config: Config) -> LinkFinder:
    from scrapy_archival.extract import DEFAULT_EXTRACTORS, LinkFinder  # Recording alone needs none.

    extractors = dict(DEFAULT_EXTRACTORS)
    _check_names("ARCHIVE_EXTRACTORS", {name: None for name, path in config.extractors.items() if not path}, extractors)
    for name, path in config.extractors.items():
        try:
            if path:
                extractors[name] = load_object(path)
            else:
                del extractors[name]
        except (ImportError, NameError, TypeError, ValueError) as error:
            raise ArchiveError(
                f"ARCHIVE_EXTRACTORS: cannot load {path!r} ({error}). Give a function's import path."
            ) from None
    rules = config.extractor_rules
    _check_names("ARCHIVE_EXTRACTOR_RULES", rules, extractors)

    def applies(name: str, capture: Capture) -> bool:
        return name not in rules or rules[name](capture)

    return LinkFinder(
        extractors, guess=config.guess_links, obey_meta_robots=config.meta_robots, applies=applies if rules else None
    )


def name_lookup_test(crawler: Crawler) -> Callable[[str], bool]:
    """Whether we resolve a URL's host. Behind a proxy we may not be able to."""
    proxies = getproxies() if crawler.settings.getbool("HTTPPROXY_ENABLED") else {}
    return lambda url: url.partition(":")[0] not in proxies or bool(proxy_bypass(hostname(url)))


def _check_names(setting: str, given: Mapping[str, object], known: Collection[str]) -> None:
    for name in given.keys() - set(known):
        raise ArchiveError(f"{setting} names {name!r}, which is not on. Choose from: {', '.join(known)}.")
