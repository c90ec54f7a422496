"""``scrapy crawl archive -a seeds=...``"""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from scrapy import Spider
from scrapy.settings import BaseSettings

from scrapy_archival import __version__
from scrapy_archival.errors import ArchiveError
from scrapy_archival.fetch.capacity import make_room_for_downloads

if TYPE_CHECKING:
    from scrapy_archival.job.admission import Wish

_ARGUMENTS = ("seeds", "scope", "include", "exclude")

#: Defaults that differ from Scrapy's. A project's own settings win.
DEFAULTS = {
    "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
    "DEFAULT_REQUEST_HEADERS": {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"},
    "DEPTH_LIMIT": 20,
    "DOWNLOAD_DELAY": 1,
    "DOWNLOAD_MAXSIZE": 0,
    "DOWNLOAD_TIMEOUT": 60,
    "LOG_LEVEL": "INFO",
    "LOG_VERSIONS": [],
    "REMOTE_CONTROL_ENABLED": False,
    "RETRY_TIMES": 3,
    "ROBOTSTXT_OBEY": True,
    "TELNETCONSOLE_ENABLED": False,
    "USER_AGENT": f"Mozilla/5.0 (compatible; scrapy-archival/{__version__})",
}
# Scrapy's components that stay on. The frontier does the work of the others, but not for a subclass's own requests.
_KEPT = {
    "DOWNLOADER_MIDDLEWARES_BASE": ("httpproxy",),
    "SPIDER_MIDDLEWARES_BASE": (),
    "EXTENSIONS_BASE": ("corestats", "logcount", "memusage", "closespider", "feedexport", "spiderstate"),
    "DOWNLOAD_HANDLERS_BASE": (),
}


class ArchiveSpider(Spider):
    """Archives the sites of its seeds. A subclass that defines ``parse`` is given each document."""

    name = "archive"
    seeds: str | list[str] = ""
    scope = "prefix"
    include: str | list[str] = ""
    exclude: str | list[str] = ""

    def __init__(self, name: str | None = None, **arguments: Any) -> None:
        # Scrapyd adds arguments that begin with an underscore.
        self._unknown = [key for key in arguments if not hasattr(self, key) and not key.startswith("_")]
        super().__init__(name, **arguments)

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        from scrapy_archival.addon import Addon

        for name, value in DEFAULTS.items():
            settings.set(name, value, "addon")
        settings.set("CONCURRENT_REQUESTS", make_room_for_downloads(), "addon")
        if settings["LOG_LEVEL"] != "DEBUG":
            settings.set("LOG_LEVELS", {"scrapy": "WARNING"}, "addon")
        for name, kept in _KEPT.items():
            if cls.scrapes() and name != "EXTENSIONS_BASE":
                continue
            optional = {"telnet": "TELNETCONSOLE_ENABLED", "remote_control": "REMOTE_CONTROL_ENABLED"}
            wanted = {*kept, *(module for module, switch in optional.items() if settings.getbool(switch))}
            components = settings.getdict(name).items()
            settings.set(
                name, {key: value for key, value in components if wanted.intersection(key.split("."))}, "addon"
            )
        super().update_settings(settings)
        settings.set("SCHEDULER", "scrapy_archival.Scheduler", "spider")
        settings.set("ADDONS", settings.getdict("ADDONS"), "spider")  # At a lower priority, the process would reset it.
        settings.setdefault_in_component_priority_dict("ADDONS", Addon, 100)

    @classmethod
    def parses(cls) -> bool:
        return cls.parse is not Spider.parse

    @classmethod
    def has_own_start(cls) -> bool:
        return cls.start is not ArchiveSpider.start

    @classmethod
    def scrapes(cls) -> bool:
        return cls.parses() or cls.has_own_start()

    async def start(self) -> AsyncIterator[Any]:
        """Nothing, since the seeds go straight into the frontier."""
        nothing: tuple[Any, ...] = ()
        for request in nothing:
            yield request

    def wish(self) -> Wish:
        from scrapy_archival.job.admission import Wish

        if self._unknown and type(self) is ArchiveSpider:
            raise ArchiveError(
                f"The spider has no argument {self._unknown[0]!r}. "
                f"It takes {', '.join(_ARGUMENTS)}; settings are given with -s."
            )
        seeds = self.seeds or self.start_urls
        return Wish(
            seeds if isinstance(seeds, str) else ",".join(seeds), self.scope, self.include or (), self.exclude or ()
        )
