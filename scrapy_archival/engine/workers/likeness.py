"""A crawler's spider and settings, in a form from which another process can make its like."""

from __future__ import annotations

import pickle
from contextlib import suppress
from typing import Any, NamedTuple, Self

from scrapy.crawler import Crawler
from scrapy.settings import Settings
from scrapy.utils.project import get_project_settings

from scrapy_archival.errors import ArchiveError
from scrapy_archival.spiders.archive import ArchiveSpider

_ABSENT = object()


class Likeness(NamedTuple):
    """Each value is pickled by itself, since a lambda or a script's own class cannot be passed on."""

    classes: list[bytes]  #: The spider's, and then its bases
    attributes: dict[str, bytes]
    settings: dict[str, tuple[bytes, int]]

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        settings, attributes = crawler.settings, vars(crawler.spider)
        return cls(
            [_packed(kind) for kind in crawler.spidercls.__mro__ if issubclass(kind, ArchiveSpider)],
            {name: _packed(attributes[name]) for name in attributes.keys() - {"crawler", "settings"}},
            {name: (_packed(settings[name]), settings.getpriority(name) or 0) for name in settings},
        )

    def spider_class(self) -> type[ArchiveSpider]:
        """Its spider is a copy of the parent's, so a subclass's constructor and signal handlers run only there."""
        base = next(kind for kind in map(_unpacked, self.classes) if kind is not _ABSENT)
        attributes = {
            name: value for name, data in self.attributes.items() if (value := _unpacked(data)) is not _ABSENT
        }

        def from_crawler(kind: type[ArchiveSpider], crawler: Crawler) -> ArchiveSpider:
            spider = object.__new__(kind)
            vars(spider).update(attributes, crawler=crawler, settings=crawler.settings)
            return spider

        return type(base.__name__, (base,), {"from_crawler": classmethod(from_crawler)})

    def make_settings(self, spider_class: type[ArchiveSpider]) -> Settings:
        settings = Settings()
        for name, (data, priority) in self.settings.items():
            value = _unpacked(data)
            settings.set(name, _read_again(name, priority, spider_class) if value is _ABSENT else value, priority)
        return settings


def _read_again(name: str, priority: int, spider_class: type[ArchiveSpider]) -> Any:
    settings = get_project_settings()
    spider_class.update_settings(settings)
    if settings.getpriority(name) != priority:
        raise ArchiveError(
            f"{name} holds an object that cannot be passed to a worker. "
            "Define it in a module that can be imported, or set ARCHIVE_WORKERS=1."
        )
    return settings[name]


def _packed(value: object) -> bytes:
    with suppress(Exception):  # An object's own way of being pickled may raise anything.
        return pickle.dumps(value)
    return b""


def _unpacked(data: bytes) -> Any:
    with suppress(Exception):
        return pickle.loads(data)
    return _ABSENT
