import random

import frostwork
import pytest

from scrapy_archival.extract import LinkFinder, html, page_title
from scrapy_archival.model import Link
from tests.extract.captures import SITE, capture, examined, links, summary

SYNTAX = [
    ("<A HREF = a>", ["L a"]),
    ("<a href=a/><a href='b'><a\nhref=\"c\"><a/href=d>", ["L a/", "L b", "L c", "L d"]),
    ('<img alt="x"src="a"><img src=b src=no>', ["E a", "E b"]),
    ('<a title="1 > 0" href="a"><p title="<img src=no><!--"><img src=b>', ["E b", "L a"]),
    ("<p don't><img src=a><p x=it's><img src=b>", ["E a", "E b"]),
    ('<a href="/s?a=1&copy=2&amp;b=3&notit;">', ["L /s?a=1&copy=2&b=3&notit;"]),
    ('<a href="&#47;a&#x2F;b#c"><a href="it\'s#x">', ["L /a/b", "L it's"]),
    ('<a href="..\\img\\a.png"><a href="\n\t /feed.xml \n">', ["L /feed.xml", "L /img/a.png"]),
    ('<a href="#top"><img src=""><img src="#">', ["L p"]),
    ('<a href="/p?z=1&a&t=x:y"><a href="/a%23b%2F">', ["L /a%23b%2F", "L /p?z=1&a&t=x:y"]),
    ('<a href="http://Bücher.example:80/">', ["L http://xn--bcher-kva.example/"]),
    ('<a href="https://my_cdn.ab--cd.org/"><a href="mailto:a@b">', ["L https://my_cdn.ab--cd.org/", "L mailto:a@b"]),
    ('<img src=" DATA:image/png,A"><a href="about:blank"><a href="blob:x"><a href="javascript:;">', []),
    ("<!-- <img src=no> --><!--><img src=a><!-- --!><img src=b><!-- <img src=no>", ["E a", "E b"]),
    ("<!--[if IE]><script src=a><![endif]-->", ["E a"]),
    ("<textarea><img src=no></TEXTAREA ><title><img src=no></title><xmp><img src=no></xmp><img src=a>", ["E a"]),
    ("<script>if (a<b) x = '<!--'</script><img src=a>", ["E a"]),
    ("<noscript><img src=a></noscript><noframes><a href=b></noframes><template><img src=c>", ["E a", "E c", "L b"]),
    ("<svg><title/><script href='a'/><style-x><img src=b>", ["E a", "E b"]),
    ("<img src=a><a href='/cut-sho", ["E a"]),
    ("<span>" * 5000 + "<a href=a>", ["L a"]),
]
ELEMENTS = [
    ('<img srcset="/i/w_4,h_3/a.jpg 1x, /b.jpg 2x">', ["E /b.jpg", "E /i/w_4,h_3/a.jpg"]),
    ('<source srcset="a,, b 1x (x, y),c,d 2x,data:x,y 3x, e">', ["E a", "E b", "E c,d", "E e"]),
    ('<link rel=preload imagesrcset="a 1x, b 2x">', ["E a", "E b"]),
    ("<video src=a poster=b><track src=c><input type=image src=d>", ["E a", "E b", "E c", "E d"]),
    ("<html manifest=a><td background=b><iframe src=c><area href=d><q cite=e>", ["E a", "E b", "E c", "L d", "L e"]),
    ('<div data-src="a b.jpg" data-srcset="c/1 1x, c/2 2x">', ["E a%20b.jpg", "E c/1", "E c/2"]),
    ('<div data-bg="url(a)" data-lazy="true" data-src="{{ x.y }}" data-original-title="A. b">', ["E a"]),
    ('<tr data-href="/a" data-ratio="1.5" data-type="image/png" data-full="b.png">', ["L /a", "X b.png"]),
    ('<p data-x="{&quot;a&quot;: [&quot;\\/a.png&quot;, &quot;two words&quot;]}">', ["X /a.png"]),
    ('<p style="color: rgb(0,0,0); background: url(&quot;a&quot;)"><style>@import "b"</style>', ["E a", "E b"]),
    ("<p onclick=\"location.href='next'\"><a href=\"javascript:show('#x', 'a.html')\">", ["X a.html", "X next"]),
    ('<option value="a.html"><option value="2"><input value="Go on.">', ["X a.html"]),
    ('<iframe srcdoc="<img src=&quot;a?x&amp;amp;y&quot;>">', ["E a?x&y"]),
    ('<script type=importmap>{"imports": {"/k.js": "./a.js", "lib/": "/lib/"}}</script>', ["E a.js"]),
    ('<script type=module>import a from "./a"</script>', ["E a"]),
    ("<form action=a></form><form method=POST action=no><button formaction=b formmethod=get>", ["L a", "L b"]),
    ("<link rel='Alternate StyleSheet' href=a><link rel=next href=b><link rel=sitemap href=c>", ["E a", "L b", "M c"]),
    ("<link rel=manifest href=a><link rel=preconnect href=no><link href=no><a href=b ping=no>", ["E a", "L b"]),
    ("<meta property=og:image content=a.png><meta property=og:site_name content=Example.org>", ["E a.png"]),
    ("<meta name=generator content=Next.js><meta property=og:url content=/a/b.html>", ["X /a/b.html"]),
    ('<META HTTP-EQUIV=Refresh CONTENT="0; URL=next/">', ["R next/"]),
    ("<meta http-equiv=refresh content=\"1.5,'a' b\"><meta http-equiv=refresh content=5>", ["R a"]),
    ('<meta http-equiv=refresh content="9; url=p">', []),
    ("<object data=a codebase=lib classid=clsid:1><param name=movie value=b>", ["E b", "E lib/a"]),
    ("<applet code=org.Clock archive='a.jar, b.jar'>", ["E a.jar", "E b.jar", "E org/Clock.class"]),
    ('<astro-island component-url="a.js" renderer-url="b.js">', ["E a.js", "E b.js"]),
    ("<embed flashvars='x=1&list=a%2Fb.xml'>", ["X a/b.xml"]),
    ('<svg><use xlink:href="a#i"/><use href="#i"/><a xlink:href="b"><g fill="url(c#g)">', ["E a", "E c", "L b"]),
    ('<base href="/app/"><base href="/no/"><img src="a.png">', ["E /app/a.png"]),
    ("<a href=a><img src=b><base target=x><base href=/x/>", ["E /x/b", "E b", "L /x/a"]),
    ('<base href="http://[bad"><base href="/no/"><a href=a>', ["L a"]),
]


@pytest.mark.parametrize(("page", "expected"), SYNTAX + ELEMENTS, ids=lambda value: ascii(value)[:50])
def test_links_are_those_of_a_browser_whether_new_or_remembered(page, expected):
    assert links(page) == expected
    assert links(page) == expected


def test_a_link_has_its_context_and_a_page_its_favicon():
    assert examined('<img src=a><a href="a"><img src=a#b>').links == [
        Link(f"{SITE}/d/a", "E", "img/@src"),
        Link(f"{SITE}/d/a", "L", "a/@href"),
        Link(f"{SITE}/favicon.ico", "I", "=INFERRED_MISC"),
    ]


def test_what_is_remembered_of_one_page_does_not_leak_into_another():
    page = '<a href="?n=2"><a href="http:"><a href=x><a href="http://[bad]/"><p data-x="y.png">'
    for name in ("one", "two?up=/../"):
        found = examined(page, url=f"{SITE}/d/{name}")
        assert summary(found) == sorted([f"L {name}", f"L {name[:3]}?n=2", "L x", "X y.png"])
        assert found.bad_links == ["http://[bad]/"]
    assert "L /e/x" in links(page, url=f"{SITE}/e/")
    assert "X y.png" not in links(page, finder=LinkFinder(guess=False))


def test_a_full_memory_changes_no_result(monkeypatch):
    monkeypatch.setattr(html, "_MEMORY_SIZE", 3000)
    monkeypatch.setattr(html, "_memory", html._Memory())
    for _ in range(3):
        assert links("".join(f"<a href={n}>" for n in range(10, 99))) == [f"L {n}" for n in range(10, 99)]


def test_a_standalone_svg_is_read():
    image = '<?xml version="1.0"?><?xml-stylesheet href="a.css"?><svg><image href="b"/></svg>'
    assert links(image, "image/svg+xml") == ["E a.css", "E b"]


@pytest.mark.parametrize(
    ("body", "content_type", "charset", "expected"),
    [
        ('<a href="é x.pdf?é">'.encode("utf-16"), "text/html", "UTF-16LE", "%C3%A9%20x.pdf?%C3%A9"),
        (b'<a href="/\xe9?q=\xe9">', "text/html; charset=latin1", "windows-1252", "/%C3%A9?q=%E9"),
        (b'<meta charset=koi8-r><a href="?\xc1&#8364;">', "text/html;charset=x", "KOI8-R", "p?%C1%26%238364%3B"),
        (b'<meta charset=sjis><a href="?\x83A">', "text/html", "Shift_JIS", "p?%83A"),
        ('\ufeff<a href="é">'.encode(), "text/html; charset=latin1", "UTF-8", "%C3%A9"),
        ('<a href="é">'.encode(), "text/html", "UTF-8", "%C3%A9"),
    ],
)
def test_the_encoding_is_found_and_used_for_queries(body, content_type, charset, expected):
    page = examined(body, content_type)
    assert (page.charset, summary(page)) == (charset, [f"L {expected}"])


@pytest.mark.parametrize(
    ("body", "title"),
    [
        ("<!-- <title>no</title> --><TITLE lang=en>\n Fish &amp;\tchips </title><title>no</title>", "Fish & chips"),
        (b"<meta charset=latin1><title>caf\xe9</title>", "café"),
        ("<p>untitled", ""),
        (b"\x89PNG<title>no</title>", ""),
    ],
)
def test_page_title(body, title):
    assert page_title(capture(body)) == title


def test_random_markup_gives_the_sources_that_another_parser_finds():
    rng = random.Random(4)
    parts = ["<img src=", "<p class=", "<i ", "<b>", "</b>", " src=", " id=", '"', "'", ">", ">", " ", "a", "b", "="]
    parts += ["<!--", "-->", "<textarea>", "</textarea>", '<p id="x">', '<img src="c">', "&amp;", "\n"]
    for _ in range(2000):
        page = "<body>" + "".join(rng.choices(parts, k=12))
        if "=" in page.replace("src=", "").replace("class=", "").replace("id=", ""):
            page = page.replace(" =", " x=").replace("\n=", " x=").replace('"=', '"x=').replace("'=", "'x=")
        theirs = {value.strip() for value in frostwork.extract(page, ["::attr(src)"])[0]} - {""}
        assert {reference for reference, _, _ in html.references(page)} == theirs, page
