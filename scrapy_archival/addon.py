"""The add-on, which puts our components into a crawler's settings."""

from __future__ import annotations

from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.misc import load_object

from scrapy_archival.engine.archiver import Archiver
from scrapy_archival.engine.steering import Steering
from scrapy_archival.fetch.handler import RecordingHandler
from scrapy_archival.middlewares.recorder import RecorderMiddleware
from scrapy_archival.pipelines import PIPELINES
from scrapy_archival.settings import Config, SettingError

_RECORDER_PRIORITY = 999  # Nearer to the handler than any of Scrapy's middlewares
_WRITER_PRIORITY = 900
_ABOVE_ALL = 1000


class Addon:
    """``ADDONS = {"scrapy_archival.Addon": 100}``"""

    def __init__(self) -> None:
        self.config = Config()
        #: Raised here, an error would be shown as a traceback. The extension reports it when the spider opens.
        self.error: SettingError | None = None

    def update_settings(self, settings: BaseSettings) -> None:
        self._read_config(settings)
        if self.config.replay:
            load_object("scrapy_archival.middlewares.replay.configure")(settings)
            return
        if self.config.upload_uri or settings["S3DIR"]:
            uploader = load_object("scrapy_archival.engine.upload.Uploader")
            settings.setdefault_in_component_priority_dict("EXTENSIONS", uploader, 2)
        settings.set("ARCHIVE_MAX_FETCH_TIME", self.config.max_fetch_time, "addon")
        for priority, extension in enumerate((Archiver, Steering)):
            settings.setdefault_in_component_priority_dict("EXTENSIONS", extension, priority)
        settings.setdefault_in_component_priority_dict("DOWNLOADER_MIDDLEWARES", RecorderMiddleware, _RECORDER_PRIORITY)
        for offset, name in enumerate(PIPELINES):
            if name in self.config.writers:
                settings.setdefault_in_component_priority_dict(
                    "ITEM_PIPELINES", PIPELINES[name], _WRITER_PRIORITY + offset
                )
        handlers = dict.fromkeys(("http", "https", "ftp", "dns", "whois"), RecordingHandler)
        handlers |= settings.getdict("DOWNLOAD_HANDLERS")
        settings.set("DOWNLOAD_HANDLERS", handlers, settings.getpriority("DOWNLOAD_HANDLERS") or 0)

    def _read_config(self, settings: BaseSettings) -> None:
        """A wrong value is put right, so that Scrapy's own components do not fail on it before it is reported."""
        while True:
            try:
                self.config = Config.read(settings)
            except SettingError as error:
                self.error = self.error or error
                settings.delete(error.name, _ABOVE_ALL)
                if hasattr(default_settings, error.name):
                    settings.set(error.name, getattr(default_settings, error.name))
            else:
                return
