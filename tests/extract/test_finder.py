import gzip
import random
import re
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from scrapy_archival import urls
from scrapy_archival.extract import DEFAULT_EXTRACTORS, LinkFinder, document, finder
from scrapy_archival.model import Link
from tests.extract.captures import SITE, examined, links, summary

PAGE = "<a href=a><img src=b>"


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (302, {"location": "/caf\xc3\xa9#x"}, ["R /caf%C3%A9"]),
        (301, {"location": "/caf\xe9?\xe9"}, ["R /caf%E9?%E9"]),
        (302, {"location": "p"}, ["R p"]),
        (302, {}, []),
        (201, {"location": "/no"}, []),
        (200, {"refresh": "5;url=a", "content-location": "p.en"}, ["I p.en", "R a"]),
        (
            200,
            {"link": '<a,b>; title="x, <no>; rel=no"; rel=next, <c>;rel="preload", <no>; rel=preconnect'},
            ["E c", "L a,b"],
        ),
    ],
)
def test_headers(status, headers, expected):
    assert links("", status=status, headers=headers) == expected


def test_the_body_of_a_redirect_is_not_read():
    assert examined(PAGE, status=301, headers={"location": "/x"}).links == [Link(f"{SITE}/x", "R", "Location:")]


@pytest.mark.parametrize(("hops", "expected"), [("", ["E b"]), ("LR", ["E b"]), ("LE", []), ("PR", []), ("X", [])])
def test_an_error_page_gives_only_what_it_takes_to_show_it(hops, expected):
    assert links(PAGE, status=404, hops=hops) == expected


@pytest.mark.parametrize(
    ("body", "content_type", "name", "expected"),
    [
        ("\n<!DOCTYPE html><img src=a>", "", "p", ["E a"]),
        ("<html><img src=a>", "image/png", "p", ["E a"]),
        ("Warning: <img src=a>", "TEXT/HTML", "p", ["E a"]),
        ("Write <img src=a>", "text/plain", "p", []),
        ("GIF89a<img src=a>", "text/html", "p", []),
        ("a { b: url(a) }", "text/html", "s.css?v=1", ["E a"]),
        ("<!-- a { b: url(a) } -->", "text/css", "p", ["E a"]),
        ("<html><img src=a>", "text/html", "s.css", ["E a"]),
        ('import "./a"', "application/octet-stream", "m.mjs", ["E a"]),
        ('[{"a": "/a.png"}]', "text/plain", "p", ["X /a.png"]),
    ],
)
def test_a_missing_or_wrong_type_is_sniffed(body, content_type, name, expected):
    assert links(body, content_type, url=f"{SITE}/d/{name}") == expected


def test_bad_links_are_listed_and_the_rest_kept():
    page = examined('<a href="http://[your site]/"><a href="http://a..example.org/"><a href="a..b">')
    assert (page.bad_links, summary(page)) == (["http://[your site]/", "http://a..example.org/"], ["L a..b"])


@pytest.mark.parametrize(
    ("meta", "header", "obeyed"),
    [
        ("<meta name=ROBOTS content='noindex, NoFollow'>", "", True),
        ("<meta name=robots content=noindex>", "otherbot: noindex, nofollow", False),
        ("<meta name=robots content='max-image-preview: none'>", "", False),
        ("", "none", True),
    ],
)
def test_nofollow_is_a_policy_that_keeps_embeds(meta, header, obeyed):
    arguments = {"body": meta + PAGE, "headers": {"x-robots-tag": header}}
    assert links(**arguments) == ["E b", "L a"]
    page = examined(**arguments, finder=LinkFinder(obey_meta_robots=True))
    assert (summary(page), page.annotations) == ((["E b"], ["nofollow"]) if obeyed else (["E b", "L a"], []))


def test_a_failing_extractor_costs_only_its_own_links():
    def broken(document):
        document.add("early", "L", "test")
        raise KeyError

    page = examined(PAGE, finder=LinkFinder({"my, own": broken, **DEFAULT_EXTRACTORS}))
    assert summary(page) == ["E b", "L a", "L early"]
    assert page.annotations == ["extractorFailed:my__own:KeyError"]


def test_rules_choose_the_extractors():
    page = examined(PAGE, finder=LinkFinder(applies=lambda name, _: name != "html"))
    assert [link.url for link in page.links] == [f"{SITE}/favicon.ico"]


def test_the_example_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/extraction.rst").read_text()
    names = {}
    exec(textwrap.dedent(re.search(r"code-block:: python\n((?:\n|    .*\n)+)", manual)[1]), names)
    own = LinkFinder({"markdown": names["extract_markdown"]})
    assert links("[a](one.md) ![b](/two.png)", "text/markdown", finder=own) == ["E /two.png", "L one.md"]


def test_links_past_the_limit_are_counted(monkeypatch):
    for module in (document, finder):
        monkeypatch.setattr(module, "MAX_LINKS", 100)
    for _ in range(2):
        page = examined("".join(f'<a href="many/{n}">' for n in range(250)))
        assert (len(page.links), page.annotations) == (100, ["dol:151"])


def test_a_bomb_is_read_up_to_the_limit():
    page = examined(gzip.compress(PAGE.encode() + b" " * (40 << 20), 1), headers={"content-encoding": "gzip"})
    assert (summary(page), page.annotations) == (["E b", "L a"], ["extractLimit:32MiB"])


def test_nested_documents_meet_a_limit():
    page = PAGE
    for _ in range(9):
        page = '<iframe srcdoc="{}">'.format(page.replace("&", "&amp;").replace('"', "&quot;"))
    assert examined(page).annotations == ["extractLimit:nesting"]


@pytest.mark.parametrize(
    "before",
    [
        "<span>" * 200_000 + "</b>" * 200_000,
        '<a x="' * 200_000 + '">"">',
        "<" * 500_000 + ">",
        f'<script>". {"src=" * 500_000}"</script>',
    ],
    ids=["stray end tags", "open quotes", "brackets", "written attributes"],
)
def test_links_follow_markup_that_takes_tree_builders_minutes(before):
    assert links(before + PAGE) == ["E b", "L a"]


def test_threads_share_a_finder():
    shared = LinkFinder()

    def find(number):
        return links(f'{PAGE}<a href="?n">', url=f"{SITE}/{number % 7}/{number}", finder=shared)

    with ThreadPoolExecutor(4) as pool:
        for n, found in enumerate(pool.map(find, range(500))):
            assert found == [f"E /{n % 7}/b", f"L /{n % 7}/{n}?n", f"L /{n % 7}/a"]


PIECES = [
    *"<>\"'`/\\=&#?;:,(){}[] \n\0é\U0001f600",
    *("<a href=", "<img srcset=", "<base href=", "<script>", "<style>", "<p style=", "<p data-x=", "<p onclick="),
    *("<meta http-equiv=refresh content=0;", "<iframe srcdoc=", "<!--[if", "<![CDATA[", "]]>", "<loc>", "<link>", "</"),
    *("url(", "@import", "/*", "\\d800 ", "\\ud800", "\\u{fffff}", "&#xd800;", "&#99999999999;", "import ", "http://"),
    *("a.png", "..", "%", "xml:base=", "#EXT", 'URI="'),
]


@pytest.mark.parametrize(
    "content_type",
    [
        "text/html",
        "text/html;charset=gbk",
        "text/css",
        "text/javascript",
        "text/xml",
        "audio/mpegurl",
        "text/x-ftp-listing",
    ],
)
def test_random_input_fails_no_extractor_and_gives_clean_urls(content_type):
    rng = random.Random(content_type)
    for _ in range(1000):
        text = "".join(rng.choices(PIECES, k=25))
        header = text.encode().decode("latin-1")
        page = examined(text, content_type, headers={"link": header, "refresh": header})
        assert set(page.annotations) <= {"extractLimit:nesting"}, text
        assert all(link.url == urls.clean(link.url) for link in page.links), text
        assert len({link[:2] for link in page.links}) == len(page.links)
