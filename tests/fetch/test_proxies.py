import pytest

from scrapy_archival.fetch.faults import FetchError
from scrapy_archival.fetch.proxies import parse_proxy
from scrapy_archival.model import Status
from tests.fetch.servers import HttpProxy, SocksProxy, server_tls


def test_a_plain_request_is_forwarded_and_no_address_is_recorded(fetch, serve, servers):
    web, proxy = serve(lambda _: "hi"), HttpProxy("me:p@ss")

    capture = fetch(f"http://far.test:{web.port}/a", proxy=parse_proxy(f"me:p%40ss@127.0.0.1:{servers.start(proxy)}"))

    assert (capture.body.data, capture.address, [capture.request]) == (b"hi", "", proxy.heads)
    assert capture.request.startswith(b"GET http://far.test:%d/a HTTP/1.1\r\n" % web.port)


@pytest.mark.usefixtures("trusted")
@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_tls_goes_through_a_tunnel_and_the_login_stays_with_the_proxy(fetch, serve, servers, certificate, scheme):
    web = serve({"/": "hi"}, tls=server_tls(certificate))
    talk = (SocksProxy if scheme == "socks5" else HttpProxy)("me:pass")
    port = servers.start(talk, server_tls(certificate) if scheme == "https" else None)

    for _ in range(2):
        capture = fetch(f"https://site.test:{web.port}/", proxy=parse_proxy(f"{scheme}://me:pass@127.0.0.1:{port}"))

    assert (capture.body.data, capture.address, capture.annotations) == (b"hi", "", [])
    assert capture.request == web.hits[1].request == b"GET / HTTP/1.1\r\nHost: site.test:%d\r\n\r\n" % web.port
    assert web.hits[0].connection == web.hits[1].connection


def test_a_bad_certificate_behind_a_tls_proxy_is_archived(fetch, serve, servers, certificate):
    fetch.loop.set_exception_handler(lambda *_: None)  # Early Python 3.11 logs a fault of its own here.
    web, port = serve({"/": "hi"}, tls=server_tls(certificate)), servers.start(HttpProxy(), server_tls(certificate))

    capture = fetch(web.url(), proxy=parse_proxy(f"https://127.0.0.1:{port}"))

    assert (capture.body.data, capture.annotations) == (b"hi", ["badCertificate"])


@pytest.mark.parametrize("host", ["far.test", "127.0.0.1"])
def test_socks_leaves_names_to_the_proxy(fetch, serve, servers, names, host):
    web, proxy = serve({"/": "hi"}), SocksProxy()

    capture = fetch(f"http://{host}:{web.port}/", proxy=parse_proxy(f"socks5://127.0.0.1:{servers.start(proxy)}"))

    assert (capture.body.data, proxy.destinations, names.asked) == (b"hi", [(host, web.port)], [])


@pytest.mark.parametrize(
    ("kind", "prefix", "cause"),
    [
        (HttpProxy, "http://", "status 407"),
        (SocksProxy, "socks5://", "it wants a login"),
        (SocksProxy, "socks5://me:wrong@", "it refused the login"),
    ],
)
def test_a_refusal_names_the_proxy_and_the_cause(fetch, servers, kind, prefix, cause):
    port = servers.start(kind("me:pass"))

    capture = fetch("https://far.test/", proxy=parse_proxy(f"{prefix}127.0.0.1:{port}"))

    assert (capture.status, capture.annotations) == (Status.CONNECT_FAILED, ["err=ProxyFailure"])
    assert capture.error == f"the proxy 127.0.0.1:{port} opened no tunnel to far.test:443: {cause}"


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_ftp_goes_through_a_tunnel(fetch, servers, tmp_path, scheme):
    (tmp_path / "a.txt").write_bytes(b"hi")
    proxy = parse_proxy(f"{scheme}://127.0.0.1:{servers.start(HttpProxy() if scheme == 'http' else SocksProxy())}")

    capture = fetch(f"ftp://far.test:{servers.ftp(tmp_path)}/a.txt", proxy=proxy)

    assert (capture.status, capture.body.data, capture.address) == (226, b"hi", "")


@pytest.mark.parametrize("password", ["a/b", "a#b", "a?b@c"])
def test_a_proxys_password_may_hold_any_character_and_is_in_no_error(password):
    assert parse_proxy(f"http://me:{password}@proxy.test:3128/")[:3] == ("http", "proxy.test", 3128)
    with pytest.raises(FetchError, match=r"^the proxy 'proxy\.test:x' is not a host$"):
        parse_proxy(f"http://me:{password}@proxy.test:x")
