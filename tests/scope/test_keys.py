import random

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.urls.canonical import SeenKey
from scrapy_archival.urls.surt import parse_prefix, prefix_origin, surt

HEX = "0123456789abcdef" * 2
EVERY_RULE = ["www", "lowercase", "userinfo", "empty-query", "session-ids"]


@pytest.mark.parametrize(
    "path",
    ["/A", "/p?z=1&a&t=x:y", "/a%23b", "/50%25", "/a%2Fb", "/p?", "/p?id=1&", f"/?newsid={HEX}", "/?sid=7", "/?cfid=1"],
)
def test_an_ordinary_url_is_its_own_key(path):
    url = "http://me@www.example.org" + path
    assert SeenKey()(url) is url


@pytest.mark.parametrize(
    ("path", "key"),
    [
        (f"/a;jsessionid={HEX}.node1?x=1", "/a?x=1"),
        (f"/a?PHPSESSID={HEX}", "/a"),
        (f"/a?x=1&sid={HEX}&y=2", "/a?x=1&y=2"),
        ("/a?CFID=1&x=1&CFTOKEN=2", "/a?x=1"),
        ("/a?ASPSESSIONIDABCDEFGH=" + "A" * 24, "/a"),
        (f"/(S({HEX[:24]}))/a.aspx", "/a.aspx"),
        (f"/a?phpsessid={HEX}?page=2", f"/a?phpsessid={HEX}?page=2"),
    ],
)
def test_session_ids_are_stripped(path, key):
    assert SeenKey()("http://example.org" + path) == "http://example.org" + key


@pytest.mark.parametrize(
    ("rule", "url", "key"),
    [
        ("lowercase", "http://a.org/A", "http://a.org/a"),
        ("userinfo", "http://me:x@a.org/@b", "http://a.org/@b"),
        ("www", "http://www2.a.org/b", "http://a.org/b"),
        ("www", "http://www.a.org/", "http://www.a.org/"),
        ("www", "http://www.org/a.b/c", "http://www.org/a.b/c"),
        ("empty-query", "http://a.org/?&a=1&", "http://a.org/?a=1"),
    ],
)
def test_further_rules(rule, url, key):
    assert SeenKey([rule])(url) == key


@pytest.mark.parametrize("rules", [["session-ids"], EVERY_RULE])
def test_the_key_of_a_key_is_itself(rules):
    rng, key = random.Random(3), SeenKey(rules)
    pieces = [*"/?&;=A", "%25", f"sid={HEX}", ";jsessionid=1", "cfid=1", "cftoken=2", f"(S({HEX[:24]}))/"]
    for _ in range(5000):
        once = key("http://www.www.a.org/" + "".join(rng.choices(pieces, k=rng.randrange(8))))
        assert key(once) == once


def test_an_unknown_rule_is_refused():
    with pytest.raises(ArchiveError, match=r"no rule 'lower'.*lowercase"):
        SeenKey(["lower"])


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://me@www.example.org:81/A?b", "http://(org,example,www,:81)/a?b"),
        ("ftp://192.0.2.1/", "ftp://(192.0.2.1,)/"),
        ("http://[2001:db8::1]:81/", "http://([2001:db8::1],:81)/"),
        ("dns:example.org", "dns:example.org"),
    ],
)
def test_surt(url, key):
    assert surt(url) == key


@pytest.mark.parametrize(
    ("text", "prefix", "origin"),
    [
        ("example.org", "http://(org,example,", "http://example.org"),
        ("*.Bücher.example", "http://(example,xn--bcher-kva,", "http://xn--bcher-kva.example"),
        ("https://example.org/a/b", "http://(org,example,)/a/b", "https://example.org"),
        ("example.org:81", "http://(org,example,:81)/", "http://example.org:81"),
        ("example.org/a_(b)", "http://(org,example,)/a_(b)", "http://example.org"),
        ("https://(org,example,)/A", "http://(org,example,)/a", "https://example.org"),
        ("(org,example", "http://(org,example", "http://example.org"),
        ("http://(192.0.2.1)/", "http://(192.0.2.1,)/", "http://192.0.2.1"),
        ("[2001:db8::1]", "http://([2001:db8::1],", "http://[2001:db8::1]"),
    ],
)
def test_prefixes(text, prefix, origin):
    assert (parse_prefix(text), prefix_origin(text)) == (prefix, origin)
