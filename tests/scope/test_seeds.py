import gzip
import io
import random
import re
import sys
import zipfile

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.scope.seeds import BadLine, Directive, Seed, job_name, read_seeds, seeds_fingerprint

A, B = "http://a.org/", "https://b.org/x,y"


@pytest.fixture(autouse=True)
def _in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="seeds.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save


def read(argument):
    """A seed as its URL, a directive as its prefix, and a bad line as its number."""
    return [entry.prefix if isinstance(entry, Directive) else entry[0] for entry in read_seeds(argument)]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (f"{A},{B},", [A, B]),
        (f" {B}, a.org ", [B, A]),
        ("a.org,b.org:8080/a,b.html", [A, "http://b.org:8080/a,b.html"]),
        ("http://a.org/@48.1,11.5,9z,dns:A.org", ["http://a.org/@48.1,11.5,9z", "dns:a.org"]),
        ("http://a.org/a,b.zip", ["http://a.org/a,b.zip"]),
        ("http://a.org/?sites=b.org,c.org", ["http://a.org/?sites=b.org,c.org"]),
        ("http://a.org/my file.pdf", ["http://a.org/my%20file.pdf"]),
        ("a.org,+http://(org,b,)/x,-a.org/tmp/", [A, "http://(org,b,)/x", "http://(org,a,)/tmp/"]),
        ("localhost:8000", ["http://localhost:8000/"]),
        ("Bu\u0308cher.de,उदाहरण.भारत", ["http://xn--bcher-kva.de/", "http://xn--p1b6ci4b4b3a.xn--h2brj9c/"]),
        ("Bücher.de#top", ["http://xn--bcher-kva.de/"]),
        (
            "whois:a.org,whois://whois.a.org/b.org,ftp://a.org",
            ["whois:a.org", "whois://whois.a.org/b.org", "ftp://a.org/"],
        ),
        ("a.org,nonsense,file:///tmp/x", [A, 2, 3]),
    ],
)
def test_urls_in_the_argument(argument, expected):
    assert read(argument) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_any_encoding_and_line_end(saved, encoding, end, pack):
    text = end.join(["a.org  ", "", "# notes", "+b.org", "http://exam...", f"{B} # why", "a.org/é"])
    assert read(saved(pack(text.encode(encoding)))) == [A, "http://(org,b,", 5, B, A + "%C3%A9"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("s.txt", f'Name,URL,Notes\n"A, Inc.",a.org,see http://c.org/\n,,\nB,"{B}",\n', [A, B]),
        ("s.csv", f"sep=;\n#;Site;Seed URL\n1;c.org;{A}\n2;d.org;{B}\n3;e.org;\n", [A, B, 5]),
        ("s.csv", f'url,notes\n{A},"one\nhttp://c.org/\n""three"""\n"{B}",\n-a.org/t\n', [A, B, "http://(org,a,)/t"]),
        ("s.csv", f'url\tnotes\n{A}\t"stray\n{B}\t"x"\n', [A, B]),
        ("s.csv", f'\ufeff"Name, in full","URL"\n"A","{A}"', [A]),
        ("s.csv", f"url\n{A}\n{B}\n", [A, B]),
        ("s.csv", f'Site,Notes,Seed URL (main)\nA,http://c.org/,{A}\nc.org,,"{B}"\n', [A, B]),
        ("s.csv", f'Site,Adresse\nA,{A}\nB,"{B}"\n', [A, B]),
        ("s.csv", f"URL,Notes\nto do,http://c.org/\n{A},\n", [2, A]),
        ("s.csv", f"{A}\n{B}\n", [A, B]),
        ("s.csv", f"url,notes\n{A},\n{B},z\n", [A, 3]),
        ("s.csv", f'{A},Title\n"{B}",Title\n', [A, B]),
        ("s.csv", f'Name,Adresse\nA,{A}\nB,"{B}"\n', [1, A, B]),
        ("s.txt", f"My seeds, autumn\n{A}\n{B}\n", [1, A, B]),
        ("s.txt", f"{A}\tThe title\nB\t{B}\n", [A, B]),
        ("s.txt", f'"{A}"\n<{B}>\n{A} {B}\n{A}, a.org\n', [A, B, A, B, A, A]),
        (
            "s.txt",
            f"{A} the title\nbob@a.org\n1.5\n- a.org\nhttp://a..org/\nmailto:b@a.org\n---",
            [1, 2, 3, 4, 5, 6, 7],
        ),
        ("s.txt", b"a.org/caf\xe9\na.org # caf\xe9", [1, A]),
    ],
)
def test_lists_and_sheets(saved, name, text, expected):
    assert read(saved(text, name)) == expected


def test_a_login_is_taken_out_of_the_url():
    assert list(read_seeds("https://me:p%40ss,1@a.org/@x")) == [Seed("https://a.org/@x", ("me", "p@ss,1"))]


@pytest.mark.parametrize(
    "line",
    [
        "http://me:hunter2@a..org",
        "sftp://me:a/hunter2@a.org",
        "me:hunter2@",
        "http://me@a.org:hunter2@[",
        "a?pwd=hunter2",
    ],
)
def test_a_bad_line_shows_no_password_or_control_character(saved, line):
    [bad] = read_seeds(saved(line + "\x1b[0m"))
    assert isinstance(bad, BadLine)
    assert "hunter2" not in repr(bad)
    assert bad.text.isprintable()


@pytest.mark.parametrize("argument", ["seeds.txt", "data/seeds.csv", "seeds", "./a.org", "/no/a.org", "seeds.md", "."])
def test_a_missing_file_is_not_taken_for_a_host(argument):
    with pytest.raises(ArchiveError, match="no seeds file"):
        read_seeds(argument)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"PK\x03\x04", "as CSV"), (gzip.compress(b"a.org")[:-4], "whole"), (b"a" * (1 << 20), "million")],
    ids=["workbook", "cut", "long"],
)
def test_an_unreadable_file_names_the_cure(saved, content, message):
    with pytest.raises(ArchiveError, match=message):
        read(saved(content))


def test_standard_input_is_streamed(monkeypatch):
    source = io.BytesIO(b"a.org\n" * 100_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(source)))
    entries = read_seeds("-")
    assert next(entries) == Seed(A)
    assert source.tell() < len(source.getvalue()) / 2
    assert seeds_fingerprint("-") is None
    with pytest.raises(ArchiveError, match="ARCHIVE_NAME"):
        job_name("-")


def test_a_resource_in_a_zipped_egg(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "p.egg", "w") as egg:
        egg.writestr("seeds_in_egg/__init__.py", "")
        egg.writestr("seeds_in_egg/data/s.txt", "a.org")
    monkeypatch.syspath_prepend(tmp_path / "p.egg")
    argument = "package:seeds_in_egg/data/s.txt"
    assert read(argument) == [A]
    assert job_name(argument).startswith("s-")
    assert seeds_fingerprint(argument)
    for missing in ("package:seeds_in_egg/t.txt", "package:no_such_package/s.txt"):
        with pytest.raises(ArchiveError, match=r"Cannot read|no package"):
            read(missing)


def test_a_job_is_named_by_its_urls_without_passwords():
    assert re.fullmatch(r"a\.org-[0-9a-f]{8}", job_name("a.org"))
    assert job_name("a.org") == job_name("http://me:x@a.org/") != job_name("a.org/b")
    assert job_name(f"{A},{B}") != job_name(A)


def test_a_job_is_named_by_its_files_path_and_the_fingerprint_by_its_content(saved, tmp_path):
    name = saved("a.org", "My Seeds.txt")
    before = job_name(name), seeds_fingerprint(name)
    saved("b.org", name)
    assert before[0].startswith("my-seeds-")
    assert job_name(str(tmp_path / name)) == before[0]
    assert seeds_fingerprint(name) != before[1]


def test_any_text_gives_clean_seeds_or_bad_lines(saved):
    rng = random.Random(4)
    pieces = ["http://", "a.org", "url", "dns:", "whois:", "\n", "\n", *'é,;\t"#+-(@:/[ \0\r\x85']
    for _ in range(400):
        for entry in read_seeds(saved("".join(rng.choices(pieces, k=60)), rng.choice(["s.txt", "s.csv"]))):
            assert not isinstance(entry, Seed) or re.fullmatch(r"(?:http://|dns:|whois:)[!-~]+", entry.url)
