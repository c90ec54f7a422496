import time

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.model import Candidate
from scrapy_archival.scope import TRAP_RULES, Decision, Scope
from scrapy_archival.scope.seeds import read_seeds
from scrapy_archival.urls import MAX_URL_LENGTH, clean

SEED = "http://www.example.org/docs/index.html"
OTHER = "http://example.net/x"
YEAR = time.gmtime().tm_year


class Crawl:
    def __init__(self, seed=SEED, **options):
        self.seed, self.prefixes = seed, set()
        self.scope = Scope(has_prefix=self.prefixes.__contains__, **options)
        self.prefixes.update(self.scope.prefixes_for(seed))

    def rule(self, url, hops="L", via=""):
        """The name of the rule that rejects it."""
        verdict = self.scope.judge(Candidate(clean(url, self.seed), hops, clean(via, self.seed), self.seed))
        return verdict and verdict.partition(": ")[0]


@pytest.mark.parametrize(
    ("url", "modes"),
    [
        ("a/b.html", "prefix host domain"),
        ("https://www.example.org/docs/?a=/b/", "prefix host domain"),
        ("/docs2/", "host domain"),
        ("/?/docs/", "host domain"),
        ("http://www.example.org:81/docs/", "domain"),
        ("http://example.org/", "domain"),
        ("http://a.b.example.org/", "domain"),
        ("http://notexample.org/docs/", ""),
        ("http://www.example.org.example.net/docs/", ""),
        ("http://www.example.org@example.net/docs/", ""),
    ],
)
def test_modes(url, modes):
    assert [mode for mode in ("page", "prefix", "host", "domain") if not Crawl(mode=mode).rule(url)] == modes.split()


@pytest.mark.parametrize(
    ("seed", "url"), [("http://www.gov.uk/", "http://a.gov.uk/"), ("http://192.0.2.1/", "http://192.0.2.10/")]
)
def test_a_domain_takes_in_no_neighbours(seed, url):
    crawl = Crawl(seed, mode="domain")
    assert (crawl.rule("/a"), crawl.rule(url)) == (None, "out-of-scope")


def test_a_prefix_added_later_counts_at_once():
    crawl = Crawl()
    assert crawl.rule(OTHER) == "out-of-scope"
    crawl.prefixes.update(crawl.scope.prefixes_for("https://example.net/"))
    assert crawl.rule(OTHER) is None


@pytest.mark.parametrize(
    ("hops", "rule"),
    [
        *[(hops, None) for hops in ("", "R", "I", "LE", "LRRR", "LERX", "LEEEEE", "L" * 20 + "ER", "R" * 20, "LEPRR")],
        *[(hops, "out-of-scope") for hops in ("L", "LEL", "LXX", "LS", "LEEEEEE", "L" * 21)],
        ("L" + "R" * 21, "too-many-redirects"),
    ],
)
def test_another_host_is_reached_only_as_part_of_a_page(hops, rule):
    assert Crawl().rule(OTHER, hops) == rule


@pytest.mark.parametrize(
    ("limit", "hops", "rule"),
    [
        (20, "L" * 20, None),
        (20, "L" * 21, "too-many-hops"),
        (20, "X" * 21, "too-many-hops"),
        (60, "11+" + "L" * 50, "too-many-hops"),
        (0, "900+" + "L" * 50, None),
        (1, "RREL", None),
        (1, "L" + "E" * 20, None),
        (1, "LX", None),
        (0, "L" + "E" * 21, "embeds-too-deep"),
        (0, "9+" + "ERRRR" * 10, "embeds-too-deep"),
    ],
)
def test_hop_limits(limit, hops, rule):
    assert Crawl(max_hops=limit).rule("a", hops) == rule
    assert rule is None or rule in TRAP_RULES


@pytest.mark.parametrize(
    ("url", "hops", "via", "rule"),
    [
        ("/map", "PM", "/robots.txt", None),
        ("http://cdn.example.net/m.xml", "PM", "/robots.txt", None),
        ("http://cdn.example.net/m1.xml.gz", "PMM", "http://cdn.example.net/m.xml", None),
        ("/sitemap.php?page=2", "PMM", "/map", None),
        ("/docs/a", "PMMM", "/m1.xml", None),
        ("/blog/a", "PMM", "/map", "out-of-scope"),
        ("/sitemap.html", "PMM", "/map", "out-of-scope"),
        ("http://example.net/m.xml", "EPM", "http://example.net/robots.txt", "out-of-scope"),
    ],
)
def test_sitemaps_of_a_seeds_host_are_read_for_the_pages_in_scope(url, hops, via, rule):
    assert Crawl().rule(url, hops, via) == rule


def test_a_single_page_needs_no_sitemap():
    assert Crawl(mode="page").rule("/map", "PM", "/robots.txt") == "out-of-scope"


@pytest.mark.parametrize(
    ("url", "via", "rule"),
    [
        ("a/a/", "", None),
        ("i/i/i/", "", "repeating-path"),
        ("www.example.org/help/" * 3, "", "repeating-path"),
        ("x/a/x/b/x/c/x/d/x/", "", "repeating-path"),
        ("2011/11/11/11/post", "", None),
        ("ff/ff/ff/ffffff.jpg", "", None),
        ("org/apache/lang/api/org/apache/lang/", "", None),
        ("1/" * 19, "", None),
        ("1/" * 20, "", "path-too-deep"),
        ("p?f=/a/b/a/b/a/b/", "", "growing-query"),
        ("p?a=1&a=1&a=1", "p?a=1&a=1", "growing-query"),
        ("p?a=1?a=1?a=1", "p?a=1?a=1", "growing-query"),
        ("p?" + "&".join(f"f={n}" for n in range(11)), "p?f=0", "growing-query"),
        ("p?" + "&".join(f"f={n}" for n in range(30)), "", None),
        ("p?a=1&b=2&c=3&page=10", "p?a=1&b=2&c=3&page=9", None),
        ("login?next=%25252525252F", "", "growing-query"),
        ("p?a=1&amp;amp;amp;b=2", "", "growing-query"),
        (f"calendar/{YEAR + 6}/1", f"calendar/{YEAR + 5}/12", "endless-calendar"),
        (f"events?year={YEAR + 6}&m=1", f"events?year={YEAR + 5}&m=12", "endless-calendar"),
        ("calendar?d=1899-12", "calendar?d=1900-01", "endless-calendar"),
        (f"calendar/{YEAR + 1}/2", f"calendar/{YEAR + 1}/1", None),
        ("paper?date=1851-09-19", "paper?date=1851-09-18", None),
        ("item/2999/2", "item/2999/1", None),
        ("events/2999/10", "", None),
        ("p?" + "a" * 3000, "", None),
        ("a" * MAX_URL_LENGTH, "", "url-too-long"),
        ("/" * 2 + "www.example.org/docs" + "/" * 16_000, "", "path-too-deep"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_traps_are_cut_and_honest_urls_are_not(url, via, rule):
    assert Crawl().rule(url, "LL", via) == rule
    assert rule is None or rule in TRAP_RULES


def test_a_trap_is_named_only_where_it_cut_something():
    assert Crawl().rule("http://example.net/a/a/a/") == "out-of-scope"


def test_include_adds_and_exclude_takes_away():
    crawl = Crawl(include="example.net", exclude=[r"\.zip$", "index", "robots"])
    assert [crawl.rule(url) for url in (OTHER, "a", "a.zip", OTHER + ".zip")] == [None, None, "exclude", "exclude"]
    assert [crawl.rule("a.zip", "E"), crawl.rule(SEED, ""), crawl.rule("/robots.txt", "P")] == ["exclude", None, None]


def test_directives():
    crawl = Crawl()
    for directive in read_seeds("+example.net -example.net/tmp -www.example.org/docs/p?print"):
        crawl.scope.add_directive(directive)
    urls = ["https://a.example.net/", "http://example.net/tmp/a", "p?print=1", "p"]
    assert [crawl.rule(url) for url in urls] == [None, "minus-line", "minus-line", None]


def test_a_live_exclusion_outranks_seeds_and_rules():
    crawl = Crawl(rules=[{"accept": True}])
    crawl.scope.add_exclusion("docs")
    assert [crawl.rule(SEED, ""), crawl.rule("a"), crawl.rule(OTHER)] == ["operator", "operator", None]


def test_the_last_opinion_wins_and_is_named():
    def no_drafts(candidate):
        return Decision.REJECT if "draft" in candidate.url else None

    crawl = Crawl(rules=[{"reject": True, "name": "nothing"}, {"accept": {"regex": "keep"}}, no_drafts])
    assert [crawl.rule(url) for url in ("a", "/keep/a/a/a/", "keep-draft")] == ["nothing", None, "no_drafts"]


@pytest.mark.parametrize("url", ["file:///tmp/x", "s3://bucket/key", "dns:example.org", "whois:example.org"])
def test_no_rule_opens_another_scheme(url):
    crawl = Crawl(rules='[{"accept": true}]')
    assert crawl.rule(url, "R") == "scheme"
    assert crawl.rule(url, "") == ("scheme" if "/" in url else None)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"mode": "site"}, "page, prefix"), ({"exclude": "*.zip"}, r"write \.\*"), ({"max_hops": -1}, "DEPTH_LIMIT")],
)
def test_wrong_arguments_name_the_cure(options, message):
    with pytest.raises(ArchiveError, match=message):
        Crawl(**options)
