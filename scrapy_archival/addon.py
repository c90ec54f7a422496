"""The add-on, which puts our components into a crawler's settings."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Self

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings
from scrapy.utils.misc import load_object

from scrapy_archival.errors import ArchiveError, SettingError
from scrapy_archival.fetch.handler import RecordingHandler, tls_options
from scrapy_archival.middlewares.recorder import RecorderMiddleware
from scrapy_archival.pipelines import PIPELINES
from scrapy_archival.settings import Config
from scrapy_archival.spiders.archive import ArchiveSpider

if TYPE_CHECKING:
    from scrapy_archival.engine.workers.likeness import Likeness
    from scrapy_archival.engine.workers.spawning import Spawned

_MIDDLEWARES = "DOWNLOADER_MIDDLEWARES"
_RECORDER_PRIORITY = sys.maxsize  # A middleware that was nearer to the handler could pass for the site.
_WRITER_PRIORITY = 900
_ABOVE_ALL = 1000
# Settings that only Scrapy's own handler can honour, and the schemes that it keeps for their sake.
_TWISTED_ONLY = {
    "DOWNLOADER_CLIENTCONTEXTFACTORY": {"https"},
    "DOWNLOADER_CLIENT_TLS_METHOD": {"https"},
    "FTP_PASSIVE_MODE": {"ftp"},
    "DNS_RESOLVER": {"http", "https", "ftp"},
    "TWISTED_DNS_RESOLVER": {"http", "https", "ftp"},
}


class Addon:
    """``ADDONS = {"scrapy_archival.Addon": 100}``"""

    def __init__(self, crawler: Crawler) -> None:
        self.config = Config()
        #: Raised here, an error would be shown as a traceback. The extension reports it when the spider opens.
        self.error: ArchiveError | None = None
        self.workers: list[Spawned] = []
        self.likeness: Likeness | None = None  #: What the workers are made from
        self._crawler = crawler
        self._for_archive_spider = issubclass(crawler.spidercls, ArchiveSpider)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def update_settings(self, settings: BaseSettings) -> None:
        has_frontier = _is_our_scheduler(load_object(settings["SCHEDULER"]))
        if self._for_archive_spider and not has_frontier:
            self.error = ArchiveError("The archive spider needs its own scheduler. Do not set SCHEDULER for it.")
        self._read_config(settings, has_frontier)
        _retire_scrapy_warc(settings)
        if self.config.replay:
            load_object("scrapy_archival.middlewares.replay.configure")(settings)
            return
        if self.config.workers > 1 and not self.error and not self.config.frontier_url:  # A node refuses them later.
            try:
                self._start_workers()
            except ArchiveError as error:
                self.error = error
        settings.set("ARCHIVE_MAX_FETCH_TIME", self.config.max_fetch_time, "addon")
        settings.setdefault_in_component_priority_dict(_MIDDLEWARES, RecorderMiddleware, _RECORDER_PRIORITY)
        self._add_extensions(settings, has_frontier)
        self._add_handlers(settings)
        for offset, (name, pipeline) in enumerate(PIPELINES.items()):
            if name in self.config.writers:
                settings.setdefault_in_component_priority_dict("ITEM_PIPELINES", pipeline, _WRITER_PRIORITY + offset)
        if has_frontier:
            self._make_way_for_frontier(settings)

    def _read_config(self, settings: BaseSettings, has_frontier: bool) -> None:
        """A wrong value is put right, so that Scrapy's own components do not fail on it before it is reported."""
        while True:
            try:
                self.config = Config.read(settings if has_frontier else _recording_settings(settings))
                tls_options(settings)
            except SettingError as error:
                self.error = self.error or error
                settings.delete(error.name, _ABOVE_ALL)
                if hasattr(default_settings, error.name):
                    settings.set(error.name, getattr(default_settings, error.name))
            else:
                return

    def _start_workers(self) -> None:
        """Now, so that they load while this process does."""
        from scrapy_archival.engine.workers.likeness import Likeness
        from scrapy_archival.engine.workers.spawning import spawn

        spider = self._crawler.spider
        if not isinstance(spider, ArchiveSpider) or spider.scrapes():
            raise ArchiveError(
                "ARCHIVE_WORKERS is for the archive spider, and subclasses with no parse() or start(): "
                "a spider's callbacks cannot be split between processes. Set ARCHIVE_WORKERS=1."
            )
        self.workers = spawn(self.config.workers - 1)
        self.likeness = Likeness.of(self._crawler)

    def _add_extensions(self, settings: BaseSettings, has_frontier: bool) -> None:
        extensions = ["scrapy_archival.engine.recording_archiver.RecordingArchiver"]
        if has_frontier:
            extensions = ["scrapy_archival.engine.job_archiver.JobArchiver", "scrapy_archival.engine.steering.Steering"]
        if self.workers:
            extensions[0] = "scrapy_archival.engine.workers.parent_archiver.ParentArchiver"
        if self.config.uses_browser and not self._for_archive_spider:
            self.error = self.error or ArchiveError("Only the archive spider runs a browser. Remove ARCHIVE_BROWSER.")
        elif self.config.uses_browser and has_frontier:
            extensions.append("scrapy_archival.engine.browser_capture.BrowserCapture")
        if self.config.upload_uri or settings["S3DIR"]:
            extensions.append("scrapy_archival.engine.upload.Uploader")
        for priority, extension in enumerate(extensions):
            settings.setdefault_in_component_priority_dict("EXTENSIONS", load_object(extension), priority)

    def _add_handlers(self, settings: BaseSettings) -> None:
        schemes = {"http", "https", "ftp"}
        if self._for_archive_spider:
            schemes |= {"dns", "whois"}
        else:
            base, stock = settings.getdict("DOWNLOAD_HANDLERS_BASE"), default_settings.DOWNLOAD_HANDLERS_BASE
            schemes = {scheme for scheme in schemes if base.get(scheme) == stock[scheme]}
            for name, affected in _TWISTED_ONLY.items():
                if settings[name] != getattr(default_settings, name):
                    schemes -= affected
        # With no reactor, Scrapy goes on to set its own handlers at the project's priority.
        priority = "addon" if settings.getbool("TWISTED_REACTOR_ENABLED") else "project"
        handlers = settings["DOWNLOAD_HANDLERS"]
        for scheme in sorted(schemes.difference(handlers)):
            handlers.set(scheme, RecordingHandler, priority)

    def _make_way_for_frontier(self, settings: BaseSettings) -> None:
        from scrapy_archival.engine.downloader import TurnDownloader

        if not issubclass(load_object(settings["DOWNLOADER"]), TurnDownloader):
            if settings["DOWNLOADER"] != default_settings.DOWNLOADER:
                message = "scrapy_archival.Scheduler brings a downloader of its own. Remove DOWNLOADER, or SCHEDULER."
                self.error = self.error or ArchiveError(message)
            settings.set("DOWNLOADER", TurnDownloader, _ABOVE_ALL)
        _stand_in(settings, "robotstxt.RobotsTxtMiddleware", "robots.FrontierRobotsMiddleware")
        if self._for_archive_spider:
            _stand_in(settings, "cookies.CookiesMiddleware", "cookies.SharedCookiesMiddleware")
            if settings.getpriority("DEPTH_LIMIT") == SETTINGS_PRIORITIES["addon"]:
                settings.set("DEPTH_LIMIT", 0, "addon")  # Our default is for links, and not a subclass's own requests.


def _is_our_scheduler(scheduler: type) -> bool:
    """By name: recording alone need not import the frontier, and to ``issubclass`` any scheduler is any other."""
    return any(kind.__module__ == "scrapy_archival.engine.scheduler" for kind in scheduler.__mro__)


def _recording_settings(settings: BaseSettings) -> dict[str, Any]:
    """Recording alone leaves Scrapy's settings to Scrapy, which takes values that the frontier would refuse."""
    ours = {name: settings[name] for name in settings if name.upper().startswith(("ARCHIVE_", "WARC_"))}
    agent = settings["USER_AGENT"]
    described = {"ROBOTSTXT_OBEY": settings.getbool("ROBOTSTXT_OBEY"), "USER_AGENT": agent}
    return ours | described | ({} if str(agent).isprintable() else {"USER_AGENT": None})


def _retire_scrapy_warc(settings: BaseSettings) -> None:
    """Its middleware cannot be imported under this Scrapy, and the add-on does its work."""
    middlewares = settings.getdict(_MIDDLEWARES)
    kept = {key: priority for key, priority in middlewares.items() if not str(key).startswith("scrapy_warc.")}
    if kept != middlewares:
        settings.set(_MIDDLEWARES, kept, settings.getpriority(_MIDDLEWARES) or 0)


def _stand_in(settings: BaseSettings, stock: str, ours: str) -> None:
    """Put a downloader middleware of ours in the place of one of Scrapy's, if that is on."""
    stock = f"scrapy.downloadermiddlewares.{stock}"
    for key, priority in settings.get_component_priority_dict_with_base(_MIDDLEWARES).items():
        name = key if isinstance(key, str) else f"{key.__module__}.{key.__qualname__}"
        if name == stock and priority is not None:
            settings.set_in_component_priority_dict(_MIDDLEWARES, load_object(stock), None)
            stand_in = load_object(f"scrapy_archival.middlewares.{ours}")
            settings.set_in_component_priority_dict(_MIDDLEWARES, stand_in, priority)
