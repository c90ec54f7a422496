import asyncio
import ssl

import pytest

from scrapy_archival.fetch.client import Client
from scrapy_archival.fetch.order import Trust
from scrapy_archival.fetch.tls import TlsOptions, warc_fields
from scrapy_archival.model import Status
from tests.fetch.servers import server_tls
from tests.support.web import Reply, page

CLOSING = page("hi", headers={"Connection": "close"})


@pytest.mark.usefixtures("trusted")
def test_a_good_certificate_takes_one_handshake_and_no_note(fetch, serve, certificate, names):
    names["site.test."] = ["127.0.0.1"]
    tls = server_tls(certificate)
    web = serve({"/": "hi"}, tls=tls)

    for _ in range(2):
        capture = fetch(f"https://site.test.:{web.port}/", trust=Trust.VERIFIED)

    assert (capture.body.data, capture.annotations, tls.greetings) == (b"hi", [], ["site.test"])
    assert capture.warc_fields == {"WARC-Protocol": "tls/1.3", "WARC-Cipher-Suite": "TLS_AES_256_GCM_SHA384"}


def test_a_bad_certificate_is_noted_and_costs_one_more_handshake_in_all(fetch, serve, certificate):
    tls = server_tls(certificate)
    web = serve({"/": CLOSING}, tls=tls)

    captures = [fetch(web.url()) for _ in range(3)]

    assert [(capture.status, capture.annotations) for capture in captures] == [(200, ["badCertificate"])] * 3
    assert len(tls.greetings) == 4


@pytest.mark.usefixtures("trusted")
def test_a_certificate_for_another_name_is_bad(fetch, serve, certificate):
    web = serve({"/": "hi"}, hosts=2, tls=server_tls(certificate))

    assert fetch(web.url(host=2)).annotations == ["badCertificate"]


def test_a_credential_never_takes_an_unverified_connection(fetch, serve, certificate):
    web = serve({"/": "hi"}, tls=server_tls(certificate))
    fetch(web.url())

    capture = fetch(web.url("/secret"), trust=Trust.VERIFIED)

    assert (capture.status, capture.annotations) == (Status.CONNECT_FAILED, ["err=UntrustedCertificate"])
    assert (capture.request, web.targets()) == (b"", ["/"])


def test_tls_1_0_is_archived_and_noted(fetch, serve, certificate):
    capture = fetch(serve({"/": "hi"}, tls=server_tls(certificate, ssl.TLSVersion.TLSv1)).url())

    assert (capture.body.data, capture.annotations) == (b"hi", ["weakTls", "badCertificate"])
    assert capture.warc_fields["WARC-Protocol"] == "tls/1.0"


def test_a_server_without_secure_renegotiation_is_accepted_at_the_second_try(fetch, servers):
    """OpenSSL cannot play such a server, so this one stops after its greeting, which has no extensions."""
    hello = b"\x03\x03" + bytes(32) + b"\x00\xc0\x2f\x00"
    accepted = []

    async def greet(reader, writer):
        await reader.readexactly(int.from_bytes((await reader.readexactly(5))[3:]))
        writer.write(b"\x16\x03\x03\x00\x2a\x02\x00\x00\x26" + hello)
        try:
            await asyncio.wait_for(reader.read(1), 0.5)
        except TimeoutError:
            accepted.append(True)
        else:
            accepted.append(False)

    fetch(f"https://127.0.0.1:{servers.start(greet)}/")

    assert accepted == [False, True]


@pytest.mark.parametrize(
    ("options", "annotation"),
    [
        (TlsOptions(verify=True), "err=UntrustedCertificate"),
        (TlsOptions(min_version=ssl.TLSVersion.TLSv1_2), "err=TlsFailure"),
    ],
)
def test_the_operator_can_refuse(fetch, serve, certificate, options, annotation):
    fetch.client = Client(tls=options)

    capture = fetch(serve({"/": "hi"}, tls=server_tls(certificate, ssl.TLSVersion.TLSv1)).url())

    assert (capture.status, capture.annotations) == (Status.CONNECT_FAILED, [annotation])


@pytest.mark.parametrize("head", [b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_close_without_close_notify_after_a_whole_body(fetch, serve, certificate, head):
    capture = fetch(serve({"/": Reply([head + b"hi", 0.01], reset=True)}, tls=server_tls(certificate)).url())

    assert (capture.body.data, capture.truncated) == (b"hi", "")


@pytest.mark.parametrize("greeting", [b"", b"HTTP/1.1 200 OK\r\n\r\nin the clear"])
def test_a_server_without_tls_is_a_tls_failure(fetch, servers, greeting):
    async def greet(_, writer):
        writer.write(greeting)

    capture = fetch(f"https://127.0.0.1:{servers.start(greet)}/")

    assert (capture.status, capture.annotations) == (Status.CONNECT_FAILED, ["err=TlsFailure"])


def test_a_handshake_that_stalls(fetch, servers):
    capture = fetch(f"https://127.0.0.1:{servers.start(lambda reader, _: reader.read())}/", max_silence=0.3)

    assert (capture.annotations, capture.error) == (["err=TlsFailure"], "no TLS handshake for 0.3 s")


@pytest.mark.parametrize(
    ("openssl", "iana"),
    [
        ("ECDHE-RSA-AES128-GCM-SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"),
        ("ECDHE-ECDSA-CHACHA20-POLY1305", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"),
        ("AES256-SHA", "TLS_RSA_WITH_AES_256_CBC_SHA"),
    ],
)
def test_cipher_suites_have_their_iana_names(openssl, iana):
    assert dict(warc_fields("TLSv1.2", openssl)) == {"WARC-Protocol": "tls/1.2", "WARC-Cipher-Suite": iana}
