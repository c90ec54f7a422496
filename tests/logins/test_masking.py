import json
import random

import pytest

from scrapy_archival.logins.masking import mask_secrets, mask_url, masked_settings
from scrapy_archival.model import Candidate, Capture

POST = "POST / HTTP/1.1\r\nContent-Type: {}\r\n\r\n"
FORM = POST.format("application/x-www-form-urlencoded")
PART = '--b\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'


def get(*headers, target="/"):
    return "\r\n".join([f"GET {target} HTTP/1.1", *headers, "", ""])


def masked(request, url="http://a.org/", secrets=(), **options):
    capture = Capture(Candidate(url), request=request.encode())
    mask_secrets(capture, secrets, **options)
    return capture


@pytest.mark.parametrize(
    "marked",
    [
        get("authorization:Basic <dTpw>", "Proxy-Authorization: <plain token>"),
        get("Cookie: lang=1; sid=<1>; b=2", "DNT: 1", "X-Key: <1>"),
        FORM + "user=me&user%5Bpassword%5D=<a%26b>&passenger=2&pwd=<x>&q7=<hunter2>",
        POST.format("text/plain")
        + '{"a": {"newPassword": "<x\\"y>"}, "note": "\\"password\\": \\"z", "b": "<hunter2>"}',
        POST.format('multipart/form-data; boundary="b"')
        + PART.format("pass", "<a\r\nb>")
        + PART.format("u", "me")
        + "--b--",
        get("Accept: */*", target="/?password=kept"),
        FORM + "compass=north&bypass=1",
    ],
)
def test_what_is_marked_is_masked_and_nothing_else(marked):
    parts = marked.replace(">", "<").split("<")
    capture = masked("".join(parts), secrets={"sid=1", "x-key: 1", "hunter2"})
    assert capture.request.decode() == "".join("*" * len(part) if n % 2 else part for n, part in enumerate(parts))
    assert capture.annotations == ["masked"] * (len(parts) > 1)


def test_authorization_is_masked_with_no_secrets_given():
    assert masked(get("AUTHORIZATION: Bearer abc")).request.decode() == get("AUTHORIZATION: Bearer ***")


def test_another_spiders_secret_headers_are_known_by_their_names():
    request = get("X-Api-Key: abc", "X-Auth-Token: abc", "X-Page: abc")
    assert masked(request, in_urls=True).request.decode() == request.replace("abc", "***", 2)


def test_masked_json_is_still_json():
    body = masked(POST.format("application/json") + '{"pwd": 1234, "pass": 7}').request.partition(b"\r\n\r\n")[2]
    assert json.loads(body) == {"pwd": "**", "pass": 0}


def test_urls_are_masked_on_request_without_touching_the_spiders_candidate():
    candidate = Candidate("http://me:abc@a.org/?api_key=abc&q=1", via="http://a.org/?password=abc")
    capture = Capture(candidate, request=get("Referer: " + candidate.via, target="/?api_key=abc&q=1").encode())
    mask_secrets(capture, in_urls=True)
    assert (capture.url, capture.candidate.via) == (
        "http://me:***@a.org/?api_key=***&q=1",
        "http://a.org/?password=***",
    )
    assert capture.request.decode() == get("Referer: http://a.org/?password=***", target="/?api_key=***&q=1")
    assert "abc" in candidate.url


def test_the_length_never_changes():
    rng = random.Random(6)
    pieces = ["password", '"pwd"', "\r\n", "\r\n\r\n", "--b", "Cookie:", "Authorization:", " name=", *'=&?;:"{\\ é1']
    for _ in range(3000):
        start = rng.choice(["GET /?", FORM, FORM + "{", POST.format("multipart/x; boundary=b")])
        request = start + "".join(rng.choices(pieces, k=12))
        assert len(masked(request, secrets={"1"}, in_urls=True).request) == len(request.encode())


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("redis://:p@ss@a.org:6379/0", "redis://:********@a.org:6379/0"),
        ("http://a:b@a.org/,http://c:d@b.org/", "http://a:********@a.org/,http://c:********@b.org/"),
        ("http://a.org:81/@me?a=b", "http://a.org:81/@me?a=b"),
        ("http://a.org/?password=abc", "http://a.org/?password=***"),
    ],
)
def test_mask_url(url, expected):
    assert mask_url(url) == expected


@pytest.mark.parametrize("form", [dict, json.dumps])
def test_saved_settings_keep_all_but_the_secrets(form):
    site = {"delay": 2, "login": {"password": "hunter2"}, "headers": {"X-Odd": "hunter2", "From": "me"}}
    public = {"ARCHIVE_COOKIES_FILE": "c.txt", "COOKIES_ENABLED": True, "ITEM_PIPELINES": {"a.SecretPipeline": 1}}
    secret = {"AWS_SECRET_ACCESS_KEY": "hunter2", "seeds": ["ftp://me:hunter2@a.org/"], "http_pass": "hunter2"}
    saved = masked_settings({"ARCHIVE_SITES": form({"secret.example": site}), **public, **secret})
    assert "hunter2" not in str(saved)
    assert {name: saved[name] for name in public} == public
    hidden = {"delay": 2, "login": "********", "headers": {"X-Odd": "********", "From": "me"}}
    assert saved["ARCHIVE_SITES"] == form({"secret.example": hidden})
