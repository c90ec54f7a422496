"""The archive spider's own requests."""

import gc
import weakref
from types import SimpleNamespace

import pytest
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from scrapy.http import HtmlResponse
from scrapy.spiders import Spider

from scrapy_archival.errors import ArchiveError
from scrapy_archival.fetch.handler import RecordingHandler, fetch_options
from scrapy_archival.model import Candidate, Status
from tests.support.web import Reply, page


def make_crawler(**settings):
    return Crawler(Spider, {"TWISTED_REACTOR_ENABLED": False, **settings})


@pytest.fixture
def take_turn(fetch):
    handlers = []

    def take(crawler, url, request=None, **fields):
        defaults = {"headers": [], "wants_response": False, "verify_tls": False, "ftp_login": None, "may_send": None}
        request = request or Request("http://stand-in/")
        request.meta["archive_turn"] = turn = SimpleNamespace(candidate=Candidate(url), **defaults | fields)
        handlers.append(RecordingHandler.from_crawler(crawler))
        response = fetch.run(handlers[-1].download_request(request))
        fetch.captures.append(request.meta["archive_capture"])
        assert fetch.captures[-1].candidate is turn.candidate
        return response, fetch.captures[-1]

    yield take
    for handler in handlers:
        fetch.run(handler.close())


def test_the_response_is_bare_and_handlers_share_their_connections(take_turn, serve):
    web, crawler = serve({"/a|b?": "hi"}), make_crawler()

    for _ in range(2):
        response, capture = take_turn(crawler, web.url("/a|b?"))

    assert (response.status, response.body, response.headers, capture.payload.data) == (200, b"", {}, b"hi")
    assert [hit.connection for hit in web.hits] == [1, 1]


def test_the_requests_headers_replace_the_turns(take_turn, serve):
    request = Request("http://stand-in/", headers={"B": "3", "proxy-authorization": "Basic for the proxy"})

    _, capture = take_turn(make_crawler(), serve({}).url(), request, headers=[("A", "1"), ("b", "2")])

    assert capture.request.endswith(b"\r\nA: 1\r\nB: 3\r\n\r\n")


@pytest.mark.parametrize(("size", "loaded"), [(500_000, 500_000), (600_000, 0)])
def test_a_wanted_response_never_loads_a_large_spool(take_turn, serve, size, loaded):
    web = serve({"/": page(b"a" * size)})

    response, capture = take_turn(make_crawler(DOWNLOAD_WARNSIZE=10), web.url(), wants_response=True)

    assert (type(response), len(response.body), capture.payload.size) == (HtmlResponse, loaded, size)


@pytest.mark.parametrize(
    ("url", "meta", "status"),
    [
        ("dns:gone.test", {}, Status.DNS_FAILED),
        ("http://gone.test/", {}, Status.DNS_FAILED),
        ("http://gone.test/", {"proxy": "gopher://proxy.test"}, Status.UNFETCHABLE),
    ],
)
def test_trouble_does_not_raise(take_turn, url, meta, status):
    response, capture = take_turn(make_crawler(), url, Request("http://stand-in/", meta=meta), wants_response=True)

    assert (response.status, capture.status) == (0, status)


@pytest.mark.parametrize(
    ("settings", "body", "truncated"),
    [
        ({"DOWNLOAD_MAXSIZE": "2"}, b"he", "length"),
        ({"DOWNLOAD_TIMEOUT": "0.4"}, b"hello", "time"),
        ({"ARCHIVE_MAX_FETCH_TIME": "0.4"}, b"hello", "time"),
    ],
)
def test_limits_truncate(take_turn, serve, settings, body, truncated):
    web = serve({"/": Reply(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhello")})

    response, capture = take_turn(make_crawler(**settings), web.url())

    assert (response.status, capture.body.data, capture.truncated) == (200, body, truncated)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (page("film", "video/mp4"), (b"", "length", ["midFetchAbort"])),
        (page("", "video/mp4"), (b"", "", [])),
        (page("hi"), (b"hi", "", [])),
    ],
)
def test_keep_going_decides_once_the_head_is_in(take_turn, serve, reply, outcome):
    crawler = make_crawler()
    fetch_options(crawler).keep_going = lambda capture: capture.mime == "text/html"

    _, capture = take_turn(crawler, serve({"/": reply}).url())

    assert (capture.body.data, capture.truncated, capture.annotations) == outcome


def test_a_signal_can_stop_a_turn(take_turn, serve):
    def stop():
        raise StopDownload

    crawler = make_crawler()
    crawler.signals.connect(stop, signals.headers_received)

    response, capture = take_turn(crawler, serve({"/": "hi"}).url())

    assert (response.status, capture.annotations) == (200, ["midFetchAbort"])


def test_a_wrong_tls_version_names_the_cure():
    with pytest.raises(ArchiveError, match=r"DOWNLOAD_TLS_MIN_VERSION is '1\.2'; set it to one of TLSv1\.0"):
        RecordingHandler.from_crawler(make_crawler(DOWNLOAD_TLS_MIN_VERSION="1.2"))


def test_a_finished_crawler_is_not_kept_alive_by_its_options():
    crawler = make_crawler()
    RecordingHandler.from_crawler(crawler)
    fetch_options(crawler).keep_going = lambda _, crawler=crawler: bool(crawler)
    reference = weakref.ref(crawler)

    del crawler
    gc.collect()

    assert reference() is None
