import enum
import json
from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import pytest
import scrapy
from scrapy.http import HtmlResponse, JsonRequest
from scrapy.spiders import CrawlSpider, Rule

from scrapy_archival.engine.request_text import from_text, to_text


class Spider(scrapy.Spider):
    name = "s"

    def parse(self, response):
        pass

    def _original(self, response):
        pass

    alias = _original
    del _original


class Item(scrapy.Item):
    name = scrapy.Field()


@dataclass(frozen=True, slots=True)
class Frozen:
    price: Decimal


@attrs.define
class Doubled:
    number: int = attrs.field(converter=lambda number: 2 * number)


class Colour(enum.StrEnum):
    RED = "red"


SPIDER = Spider()
LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, 2**80, 0.1, float("inf"), "\ud800é", b"\0\xff"],
        {1: (2, [3]), (4,): {5}, "bytes": frozenset("a"), "dict": OrderedDict(b=1, a=2)},
        [date(2020, 1, 2), datetime(2020, 1, 2, tzinfo=UTC), timedelta(1, 2, 3), UUID(int=1), Path("/a"), Colour.RED],
        [Item(name=Frozen(Decimal("1.50"))), Doubled(1)],
    ],
    ids=["plain", "collections", "library", "items"],
)
def test_values_come_back_as_they_were(value):
    request = scrapy.Request("http://a.test/", meta={"v": value}, cb_kwargs={"v": value})
    back = from_text(to_text(request, SPIDER), SPIDER)
    assert repr(back.meta["v"]) == repr(back.cb_kwargs["v"]) == repr(value)


def test_a_crawl_spiders_requests_can_be_stored():
    spider = CrawlSpider("c", rules=[Rule()])
    [request] = spider._requests_to_follow(HtmlResponse("http://a.test/", body=b'<a href="/a">tea</a>'))
    back = from_text(to_text(request, spider), spider)
    assert (back.url, back.callback, back.meta) == (request.url, request.callback, request.meta)


def test_the_request_comes_back_as_it_was():
    request = JsonRequest(
        "http://a.test/a|b",
        callback=SPIDER.parse,
        errback=SPIDER.alias,
        data={"a": 1},
        method="PUT",
        cookies={"a": "b"},
        meta={"verbatim_url": True},
        priority=-3,
        dont_filter=True,
        flags=["f"],
    )
    back = from_text(to_text(request, SPIDER), SPIDER)
    assert (type(back), back.to_dict(spider=SPIDER)) == (JsonRequest, request.to_dict(spider=SPIDER))


@pytest.mark.parametrize(
    "options",
    [
        {"callback": lambda response: None},
        {"callback": Spider().parse},
        {"meta": {"v": object()}},
        {"meta": {"v": defaultdict(list)}},
        {"meta": {"v": LOOP}},
        {"meta": {"v": datetime(2020, 1, 2, tzinfo=ZoneInfo("Europe/Paris"))}},
        {"meta": {"v": dataclass(type("Local", (), {}))()}},
    ],
)
def test_what_would_not_come_back_the_same_is_refused(options):
    with pytest.raises(ValueError, match=r"not |itself"):
        to_text(scrapy.Request("http://a.test/", **options), SPIDER)


@pytest.mark.parametrize(
    "change", [{"callback": "renamed"}, {"_class": "pathlib:Path"}, {"meta": {"item": ["gone:A", 1]}}]
)
def test_what_the_spider_no_longer_has_is_reported(change):
    stored = json.loads(to_text(scrapy.Request("http://a.test/"), SPIDER))
    with pytest.raises(ValueError, match="not"):
        from_text(json.dumps(stored | change), SPIDER)
