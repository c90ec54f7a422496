"""A worker's crawler: the parent's, without what has to happen only once."""

from __future__ import annotations

import logging
import sys

from scrapy.crawler import AsyncCrawlerProcess
from scrapy.extensions.corestats import CoreStats
from scrapy.settings import BaseSettings, Settings
from scrapy.utils.misc import load_object

from scrapy_archival.engine.workers.messages import Briefing
from scrapy_archival.engine.workers.parent_line import ParentLine
from scrapy_archival.engine.workers.worker_archiver import WorkerArchiver, WorkerCrawler

_LAST = sys.maxsize
_KEPT_EXTENSIONS = ("scrapy_archival.engine.steering", "scrapy_archival.engine.browser_capture")


class _OnlyWhatFetchesAndWrites:
    """An add-on, so that it comes after those of the project."""

    def update_settings(self, settings: BaseSettings) -> None:
        pipelines = settings.get_component_priority_dict_with_base("ITEM_PIPELINES").items()
        extensions = {
            extension: priority
            for extension, priority in settings.getdict("EXTENSIONS").items()
            if isinstance(extension, type) and extension.__module__.startswith(_KEPT_EXTENSIONS)
        }
        kept = {
            "EXTENSIONS_BASE": {},
            "EXTENSIONS": {CoreStats: 0, WorkerArchiver: 0, **extensions},
            "ITEM_PIPELINES_BASE": {},
            "ITEM_PIPELINES": {
                name: priority
                for name, priority in pipelines
                if priority is not None and hasattr(load_object(name), "process_capture")
            },
        }
        settings.setdict(kept, _LAST)


def crawl(parent: ParentLine, briefing: Briefing, log: logging.Handler) -> bool:
    """Returns whether all went well."""
    spider_class = briefing.likeness.spider_class()
    settings = briefing.likeness.make_settings(spider_class)
    _leave_the_rest_to_the_parent(settings, briefing)
    log.setLevel(settings["LOG_LEVEL"])
    logging.root.setLevel(log.level)
    process = AsyncCrawlerProcess(settings)
    crawler = WorkerCrawler(spider_class, settings, parent, briefing)
    crawling = process.crawl(crawler)
    process.start(install_signal_handlers=False)
    crawling.result()
    return not crawler.stats.get_value("finish_reason_error")


def _leave_the_rest_to_the_parent(settings: Settings, briefing: Briefing) -> None:
    own = {
        "ARCHIVE_NAME": briefing.name,
        "ARCHIVE_WORKERS": 1,
        "LOG_INSTALL_ROOT_HANDLER": False,
        "SPIDER_MODULES": [],
        "STATS_CLASS": "scrapy.statscollectors.MemoryStatsCollector",
        "STATS_DUMP": False,
    }
    settings.setdict(own, _LAST)
    settings.set_in_component_priority_dict("ADDONS", _OnlyWhatFetchesAndWrites, _LAST)
