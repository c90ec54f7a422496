"""Scrapy's robots.txt middleware, answered from what the frontier has fetched already."""

from __future__ import annotations

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.robotstxt import RobotParser
from scrapy.utils.python import to_unicode

from scrapy_archival.engine.job_archiver import job_archiver_of
from scrapy_archival.fetch.order import public_url
from scrapy_archival.job.crawl import now
from scrapy_archival.scope.robots import RobotsRules


class _KnownRules(RobotParser):
    def __init__(self, rules: RobotsRules) -> None:
        self._rules = rules

    @classmethod
    def from_crawler(cls, crawler: Crawler, robotstxt_body: bytes) -> Self:
        settings = crawler.settings
        return cls(RobotsRules.parse(robotstxt_body, settings["ROBOTSTXT_USER_AGENT"] or settings["USER_AGENT"]))

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        return not self._rules.denial(public_url(to_unicode(url)))


class FrontierRobotsMiddleware(RobotsTxtMiddleware):
    async def robot_parser(self, request: Request) -> RobotParser | None:
        archiver, url = job_archiver_of(self.crawler), public_url(request.url)
        if archiver.is_open:
            dispatcher = archiver.crawl.dispatcher
            terms = dispatcher.prerequisites.check(url, dispatcher.sites.for_url(url).obey_robots, now())
            if not isinstance(terms, str):
                return _KnownRules(terms.rules) if terms.rules else None
        return await super().robot_parser(request)  # For a download that bypasses the scheduler, to a new host
