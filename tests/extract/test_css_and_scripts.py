import pytest

from scrapy_archival.extract import LinkFinder
from tests.extract.captures import SITE, links


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ('@import "a.css"; @IMPORT url( b.css ) print; @import/**/"c"', ["a.css", "b.css", "c"]),
        (r"a { b: url(a\ b.png), url(#grad), url() /* url(old.png) */ }", ["a%20b.png"]),
        ('a { b: \\75 RL(  \\e9 .png ), url("x\\\n\\"y") }', ["%C3%A9.png", "x%22y"]),
        ('a { b: image-set("a" 1x, url(b) 2x type("image/avif"), "c" 3x); content: "no" }', ["a", "b", "c"]),
        ('a { content: "url(no)"; b: myurl(no); c: url(n o); d: url(a) }', ["a"]),
        ('a { content: "broken\n; b: url(/*a*/) }', ["/*a*/"]),
        ('@namespace url(http://no/); @font-face { src: local("No"), url(a?#iefix) format("no") }', ["a?"]),
        ("a { b: url(\"data:image/svg+xml,<g fill='url(no)'/>\"), url(a", ["a"]),
        ('@import url("a") supports(content: "no");', ["a"]),
        (b'@charset "koi8-r"; a { b: url(\xc1) }', ["%D0%B0"]),
    ],
)
def test_css_is_read_by_its_token_rules(sheet, expected):
    assert links(sheet, "text/css") == [f"E {address}" for address in expected]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (r'f("click.menu", "text/html", "./Widget", "\/img\/a.png")', ["X /img/a.png"]),
        ('import a from"./a";import "/b.js";export * from "../c";import("./d")', ["E /b.js", "E /c", "E a", "E d"]),
        ('import x from "lodash/map.js"; import(`./${x}.js`); Array.from("abc")', []),
        ('new Worker("w"); new URL("a.bin", import.meta.url); importScripts("b.js")', ["E a.bin", "E b.js", "E w"]),
        ('fetch("api/list"); window.open("pop"); fetch("/user/" + id)', ["X api/list", "X pop"]),
        ("// 'no.png' http://no.org/\n/* \"no.png\" */ x = /['\"]/.test(a / 2) ? `a.png` : 1", ["X a.png"]),
        (r"""w('<img src="a.png"> or url(b.gif), see http://o.org/c.')""", ["X a.png", "X b.gif", "X http://o.org/c"]),
        (
            r'w("open(\u0027a.php?b=1\u0027)", "/\ud83d\ude00", "\x2fa b\x2fc d.pdf")',
            ["X /a%20b/c%20d.pdf", "X a.php?b=1"],
        ),
        (
            '["www.o.org/a", "http%3A%2F%2Fo.org%2Fa", "//o.org/b"]',
            ["X http://o.org/a", "X http://o.org/b", "X http://www.o.org/a"],
        ),
        ("""f(["a.png"]); h += "<img src='img/logos/"; h += name""", ["X a.png", "X img/logos/a.png"]),
        ("""h = '<img src="' + root + 'a.png" alt="' + alt + '1.5">'""", ["X a.png"]),
        ('document.write("<IMG SRC=a.gif width=1.5><a href=b/c.htm><a href=/u/" + id)', ["X a.gif", "X b/c.htm"]),
        ('f("a.png", "one/", "two/", "three/", "http://o.org")', ["L http://o.org/", "X a.png"]),
        ('["/about", "a/b?c=1", host + "/a.js?v=" + v]', ["X /a.js?v=", "X /about", "X a/b?c=1"]),
        ('["1.5", "a.b", "div.box", ".png", "-2x.png", "and/or", "/g", "Europe/Oslo", "Cannot load a.js", "</a>"]', []),
        ('["http://", "http://www.w3.org/2000/svg", "/a/{id}.png", "/%s.png", "*.js", "a@b.org", "//", "../"]', []),
    ],
)
def test_scripts_give_their_modules_and_few_guesses(code, expected):
    assert links(code, "text/javascript") == expected


def test_a_script_imports_relative_to_itself_and_guesses_relative_to_its_page():
    code = 'import "./a.js"; img.src = "b.png"'
    assert links(code, "text/javascript", hops="E", via=f"{SITE}/page/") == ["E a.js", "X /page/b.png"]


def test_a_bundle_names_files_from_the_root_of_its_build():
    found = links('["assets/a.css"]', "text/javascript", url=f"{SITE}/app/assets/m.js", hops="E", via=f"{SITE}/app/p/")
    assert found == ["X /app/assets/a.css", "X /app/p/assets/a.css"]


def test_guessing_can_be_turned_off():
    assert links('import "./a.js"; "b.png"', "text/javascript", finder=LinkFinder(guess=False)) == ["E a.js"]


def test_json_is_searched_through_its_layers():
    text = r'{"a": "{\"b\": \"http:\\/\\/o.org\\/one\"}", "c": ["see (http://o.org/two), then"], "d": "three"}'
    assert links(text, "application/ld+json") == ["X http://o.org/one", "X http://o.org/two"]


def test_a_web_manifest_needs_no_guessing():
    text = '{"start_url": "go", "icons": [{"src": "icon"}], "shortcuts": [{"url": "new"}], "name": "no"}'
    assert links(text, "application/json", finder=LinkFinder(guess=False)) == ["E icon", "L go", "L new"]
