import random

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.logins.cookies import MAX_COOKIES_PER_DOMAIN, MAX_DOMAIN_SIZE, CookieJar

URL = "http://www.example.co.uk/a/b"
FILE = (
    "# Netscape HTTP Cookie File\n\n"
    "#HttpOnly_.example.co.uk\tTRUE\t/\tFALSE\t0\tsid\thunter2\n"
    "example.org\tFALSE\t/\tTRUE\t\te\t\n"
)


class Jar(CookieJar):
    def __init__(self, store=None):
        self.store, self.now = {} if store is None else store, 1_700_000_000  # November 2023
        super().__init__(self.store.get, self.store.__setitem__, lambda: self.now)


@pytest.mark.parametrize(
    ("attributes", "url", "is_sent"),
    [
        ("", "https://www.example.co.uk:8443/a", True),
        ("", "http://www.example.co.uk/ab", False),
        ("", "http://www.example.co.uk/?/a/", False),
        ("", "http://x.www.example.co.uk/a/", False),
        ("Path=/", "http://www.example.co.uk/z", True),
        ("Path=z", URL, True),
        ("DOMAIN=.Example.co.uk", "http://example.co.uk/a/", True),
        ("Domain=co.uk", URL, False),
        ("Domain=ww.example.co.uk", URL, False),
        ("Domain=other.example.co.uk", "http://other.example.co.uk/a/", False),
        ("Secure", URL, False),
        ("Secure", "https://www.example.co.uk/a/", True),
        ("Max-Age=0", URL, False),
        ("Max-Age=9; Expires=Thu, 01 Jan 1970 00:00:00 GMT", URL, True),
        ("Expires=Sunday, 06-Nov-94 08:49:37 GMT", URL, False),
        ("Expires=Sun Nov  6 08:49:37 2022", URL, False),
        ("Expires=Wed, 01-Jan-69 00:00:00 GMT", URL, True),
        ("Expires=31 Feb 2001 00:00:00; Max-Age=soon", URL, True),
    ],
)
def test_where_a_cookie_goes(attributes, url, is_sent):
    jar = Jar()
    jar.accept(URL, [f' a = "b=\xe9" ; {attributes}'])
    assert Jar(jar.store).header(url) == ('a="b=\xe9"' if is_sent else None)


def test_longer_paths_come_first_then_older_cookies():
    jar = Jar()
    jar.accept(URL, ["a=1; Path=/", "b=2; Path=/", "c=3", "a=4; Path=/", "no value", "=x", "d=\r\nX: 1"])
    assert jar.header(URL) == "c=3; a=4; b=2"


def test_only_what_would_be_sent_counts_as_a_change():
    jar = Jar()
    values = ["a=1; Max-Age=5", "a=1; Max-Age=9", "a=2", "a=; Max-Age=0", "a=; Max-Age=0"]
    assert [jar.accept(URL, [value]) for value in values] == [True, False, True, True, False]


def test_cookies_expire():
    jar = Jar()
    jar.accept(URL, ["a=1; Max-Age=5", "b=2"])
    jar.now += 5
    assert jar.header(URL) == "b=2"


@pytest.mark.parametrize("size", [1, 4000])
def test_the_oldest_give_way(size):
    jar = Jar()
    jar.accept(URL, [f"c{n}={'x' * size}" for n in range(500)])
    header = jar.header(URL)
    assert header.count("=") <= MAX_COOKIES_PER_DOMAIN
    assert len(header) <= MAX_DOMAIN_SIZE
    assert header.endswith("c499=" + "x" * size)


def test_any_header_is_taken_or_ignored():
    rng, jar = random.Random(5), Jar()
    pieces = [*"a=;./ 9-\xb2\xff\0\n", "; Domain=", "; Path=", "; Max-Age=", "; Expires=", "1 jan 99 1:1:1", "9" * 500]
    for _ in range(2000):
        jar.accept(URL, ["a=" + "".join(rng.choices(pieces, k=8))])
        assert "\n" not in (jar.header(URL) or "")


@pytest.mark.parametrize(
    "text",
    [
        FILE,
        "\ufeff" + FILE.replace("\n", "\r\n"),
        FILE.partition("\n")[2],
        FILE.replace("\t\te", "\t0\te").replace("\t", "  "),
    ],
)
def test_a_browsers_cookies_are_sent_and_never_saved_even_when_renewed(tmp_path, text):
    (tmp_path / "c.txt").write_bytes(text.encode())
    jar = Jar()
    jar.add_file(tmp_path / "c.txt")
    assert [jar.header(url) for url in (URL, "https://example.org/", "http://example.org/")] == [
        "sid=hunter2",
        "e=",
        None,
    ]
    assert jar.accept(URL, ["sid=hunter3; Domain=example.co.uk; Path=/", "own=1"])
    assert jar.header(URL) == "own=1; sid=hunter3"
    assert {"sid=hunter2", "sid=hunter3"} <= jar.secrets
    assert "hunter" not in str(jar.store)


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "ARCHIVE_COOKIES_FILE"), ("# none", "no cookies"), ('\n[{"value": "hunter2"}]', "Line 2")],
)
def test_a_wrong_file_names_the_cure_and_no_secret(tmp_path, text, message):
    if text:
        (tmp_path / "c.txt").write_text(text)
    with pytest.raises(ArchiveError, match=message) as error:
        Jar().add_file(tmp_path / "c.txt")
    assert "hunter2" not in str(error.value)


def test_expired_cookies_in_a_file_are_reported(tmp_path, caplog):
    (tmp_path / "c.txt").write_text(FILE.replace("\t0\t", "\t1600000000\t"))
    Jar().add_file(tmp_path / "c.txt")
    assert "1 of 2 cookies" in caplog.text


def test_a_files_bytes_are_the_bytes_sent(tmp_path):
    (tmp_path / "c.txt").write_bytes("bücher.example\tFALSE\t/\tFALSE\t0\ta\té".encode() + b"\xe9")
    jar = Jar()
    jar.add_file(tmp_path / "c.txt")
    assert jar.header("http://xn--bcher-kva.example/").encode("latin-1") == b"a=\xc3\xa9\xe9"
