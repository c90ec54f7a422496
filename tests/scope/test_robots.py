import random
import re

import pytest

from scrapy_archival.scope.robots import MAX_SIZE, RobotsRules, product_token, significant
from scrapy_archival.urls import clean

ALL = b"User-agent: *\n"


def denial(content, path, agent="FooBot"):
    """Also checks that the stored form has the same effect."""
    url = clean("http://example.org" + path)
    rules = RobotsRules.parse(content, agent)
    stored = RobotsRules.parse(significant(content), agent)
    assert (stored.crawl_delay, stored.denial(url)) == (rules.crawl_delay, rules.denial(url))
    return rules.denial(url)


@pytest.mark.parametrize(
    ("lines", "path", "line"),
    [
        (b"", "/", None),
        (b"Disallow:", "/", None),
        (b"disallow\t:\t/p # private", "/page", "Disallow: /p"),
        (b"Disallow: /p", "/P", None),
        (b"Disallow: p", "/p", None),
        (b"Disallow: /", "/robots.txt", None),
        (b"# \xe4\nDisallow: /p", "/p", "Disallow: /p"),
        (b"Disallow: /a\nDisallow: /a/b\nAllow: /a/", "/a/b", "Disallow: /a/b"),
        (b"Disallow: /a\nAllow: /a", "/a", None),
        (b"Disallow: /\nAllow: /index.html", "/", "Disallow: /"),
        (b"Disallow: /*.pdf$\nAllow: /open/*.pdf$", "/a.pdf", "Disallow: /*.pdf$"),
        (b"Disallow: /*.pdf$\nAllow: /open/*.pdf$", "/open/a.pdf", None),
        (b"Disallow: /*.pdf$", "/a.pdf?x", None),
        (b"Disallow: /*.pdf$", "/a.pdf.pdf", "Disallow: /*.pdf$"),
        (b"Disallow: /*?", "/a?", "Disallow: /*?"),
        (b"Disallow: /a$b", "/a$b", "Disallow: /a$b"),
        (b"Disallow: /a-%2A.html", "/a-*.html", "Disallow: /a-%2A.html"),
        (b"Disallow: /a-%2A.html", "/a-b.html", None),
        (b"Disallow: /a-%24", "/a-$", "Disallow: /a-%24"),
        ("Disallow: /é".encode(), "/%c3%a9", "Disallow: /é"),
        (b"Disallow: /\xe9", "/%E9", "Disallow: /%E9"),
        (b"Disallow: /%7ea", "/~%61", "Disallow: /%7ea"),
        (b"Disallow: /a/b", "/a%2Fb", None),
        (b"Disallow: /a b", "/a b", "Disallow: /a b"),
        (b"Disallow: /a\x1bb", "/a%1Bb", "Disallow: /a%1Bb"),
        (b"Disallow: /r?u=https://a", "/r?u=https%3A%2F%2Fa", "Disallow: /r?u=https://a"),
        (b"Disallow: /*%3A", "/w?title=Special%3ALog", "Disallow: /*%3A"),
        (b"Disallow: /" + b"a*" * 30 + b"b", "/" + "a" * 10_000, None),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_the_longest_matching_rule_decides_and_is_named(lines, path, line):
    assert denial(ALL + lines, path) == line


@pytest.mark.parametrize(
    ("content", "denied"),
    [
        (b"\xef\xbb\xbfUser-agent: *\rDisallow: /p", True),
        (b"Disallow: /p", False),
        (b"User-agent: foo\nDisallow: /p", False),
        (b"User-agent: foobot-news\nDisallow: /p", False),
        (b"User-agent: FOOBOT/2.1\nDisallow: /p", True),
        (b"User-agent:\nDisallow: /p", False),
        (b"User-agent: *\nDisallow: /p\nUser-agent: foobot", False),
        (b"User-agent: foobot\nDisallow: /a\nUser-agent: b\nAllow: /p\nUser-agent: foobot\nDisallow: /p", True),
        (b"User-agent: foobot\nHost: a\nSitemap: /m\nCrawl-delay: 1\n\nUser-agent: b\nDisallow: /p", True),
        (b"User-agent: foobot\nDisallow:\nUser-agent: b\nDisallow: /p", False),
    ],
)
def test_groups(content, denied):
    assert bool(denial(content, "/p")) == denied


@pytest.mark.parametrize(
    ("agent", "token"),
    [
        ("FooBot", "foobot"),
        ("scrapy-archival/1.0 (+https://example.org/bot)", "scrapy-archival"),
        ("Mozilla/5.0 (compatible; archive.org_bot/1.0; +http://example.org)", "archive.org_bot"),
        ("Mozilla/5.0 (X11; Linux) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1 Safari/5 MJ12bot/2", "mj12bot"),
        ("Mozilla/5.0 (X11; Linux) Gecko/2 Firefox/3", "mozilla"),
    ],
)
def test_product_token(agent, token):
    assert product_token(agent) == token


@pytest.mark.parametrize(
    ("content", "delay"),
    [
        (ALL + b"Crawl-delay: 0.25", 0.25),
        (ALL + b"Crawl-delay: 100", 100),
        (ALL + b"Crawl-delay: 0", 0),
        (ALL + b"Crawl-delay: nan\nCrawl-delay: -1", None),
        (b"User-agent: other\nCrawl-delay: 9\nUser-agent: *\nAllow: /", None),
    ],
)
def test_crawl_delay(content, delay):
    assert RobotsRules.parse(content, "FooBot").crawl_delay == delay
    assert denial(content, "/") is None


def test_500_kib_are_read_and_a_rule_cut_by_the_limit_is_dropped():
    start, end = ALL + b"#", b"\nDisallow: /a\nDisallow: /"
    content = start + b"x" * (MAX_SIZE - len(start) - len(end)) + end + b"b\n"
    assert [denial(content, path) for path in ("/a", "/b", "/c")] == ["Disallow: /a", None, None]


def test_only_lines_that_say_something_are_stored():
    assert significant(b"<!doctype html>\n<title>Not found</title>\n<p>Disallow: /\n") == b""
    assert significant(b"# Hello\n" + ALL + b"Sitemap: /map\n\nDisallow: /a") == ALL + b"Disallow: /a"


def test_wildcards_agree_with_a_regular_expression():
    rng = random.Random(1)
    for _ in range(3000):
        pattern = "/" + "".join(rng.choices("ab*", k=rng.randrange(6))) + rng.choice(["", "$"])
        path = "/" + "".join(rng.choices("ab", k=rng.randrange(7)))
        expected = re.match(pattern.replace("*", ".*"), path)
        assert bool(denial(ALL + b"Disallow: " + pattern.encode(), path)) == bool(expected), (pattern, path)


def test_any_bytes_are_parsed_and_stored_to_the_same_effect():
    rng = random.Random(2)
    pieces = [
        ALL,
        b"\nAllow: /",
        b"\nDisallow: /",
        b"\rCrawl-delay:",
        *(bytes([b]) for b in b"a1.%*$?# \t\x0c\0\xc2\x85\xff"),
    ]
    for _ in range(2000):
        denial(b"".join(rng.choices(pieces, k=20)), "/a1")
