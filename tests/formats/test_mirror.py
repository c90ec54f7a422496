import gzip
import random
import re
import unicodedata
from pathlib import PurePosixPath

import pytest

from scrapy_archival.formats.mirror import MAX_NAME, MAX_PATH, MirrorWriter, mirror_path
from tests.formats.captures import Folder, bare_capture, http_capture, write

GZIP = {"Content-Encoding": "gzip"}


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("https://example.org/", "example.org/index.html"),
        ("https://example.org/dir/", "example.org/dir/index.html"),
        ("https://example.org/~me/v1.2/a-b_c.min.js", "example.org/~me/v1.2/a-b_c.min.js"),
        ("https://example.org/caf%C3%A9/a%20b.pdf", "example.org/café/a b.pdf"),
        ("http://example.org:8080/a.png", "example.org+http+8080/a.png"),
        ("ftp://example.org/a.txt", "example.org+ftp/a.txt"),
        ("http://127.0.0.2/a.html", "127.0.0.2/a.html"),
        ("http://localhost:8000/a.html", "localhost+8000/a.html"),
        ("https://example.org/dir/index.html", "example.org/dir/index~#.html"),
        ("https://example.org/docs", "example.org/docs~#"),
        ("https://example.org/Img/Logo.PNG", "example.org/Img~#/Logo~#.PNG"),
        ("https://example.org/a.php/b.php?x=1&y=/", "example.org/a.php~#/b@x=1&y=_~#.php"),
        ("https://example.org/..%2F..%2Fx", "example.org/_._.._x~#"),
        ("https://example.org/.git/a%00b", "example.org/_git~#/a_b~#"),
        ("https://example.org/nul.txt", "example.org/_nul~#.txt"),
        ("https://me:secret@example.org/a.css", "example.org~#/a.css"),
        ("https://example.org/" + "deep/" * 60 + "a.css", "example.org/LONG/a~#.css"),
    ],
)
def test_paths(url, path):
    assert re.sub("~[0-9a-f]{16}", "~#", mirror_path(url)) == path


def test_names_do_not_change_between_runs():
    assert mirror_path("https://example.org/docs") == "example.org/docs~53e4d1998b02a459"


ORIGINS = ["https://h", *(f"http://{host}" for host in ("h:443", "h.", "h+443", "u@h", "nul", "[::1]", ".."))]
ORIGINS += ["http://h"] * 20
PIECES = [
    *"aA////.?~@_%:*|\\\n\ud800éik",
    *("..", ".html", ".HTML", "index.html", "index", "?x=1", "~1", "con", "NUL", "com1", "long", "LONG", "ss"),
    *("%41", "%61", "%2F", "%2f", "%2E", "%20", "%25", "%00", "%5C", "%FF", "n" * 105, "%E6%97%A5" * 36),
    *("%C3%A9", "%c3%a9", "e%CC%81", "%C3%89", "%C3%9F", "%C4%B1", "%E2%84%AA", "%E2%80%8C", "%EF%B8%8F"),
]


def on_disk(path):
    """One spelling for all that a disk of Windows or macOS, or a case-folding one of Linux, takes as the same."""
    return re.sub("[\u200c\ufe0f]", "", unicodedata.normalize("NFD", path.upper().casefold()))


def test_every_url_has_a_safe_path_of_its_own_on_any_disk():
    rng = random.Random(5)
    urls = {
        f"{rng.choice(ORIGINS)}/{''.join(rng.choices(PIECES, k=rng.randrange(7)))}" + rng.choice(("", ".css", "/"))
        for _ in range(15_000)
    }
    # A site may also serve the very names that we give to its other URLs.
    urls |= {f"http://{mirror_path(url)}" for url in sorted(urls)[::3]}
    paths = [mirror_path(url) for url in urls]

    files = set(map(on_disk, paths))
    assert len(files) == len(urls)
    assert not files & {str(folder) for path in files for folder in PurePosixPath(path).parents}
    assert max(len(path.encode()) for path in paths) <= MAX_PATH
    for name in {name for path in paths for name in path.split("/")}:
        assert 0 < len(name.encode()) <= MAX_NAME
        assert not re.search(r'[<>:"\\|?*\x00-\x1f]|^\.|[. ]$|^(con|nul|com1) *(\.|$)', name, re.IGNORECASE), name


@pytest.mark.parametrize("order", [1, -1])
def test_no_capture_overwrites_another(tmp_path, order):
    paths = ["docs", "docs/a", "d/", "d/index.html", "p?x=1", "p?x=2", "a.txt", "a.txt/b", "n" * 600, "n" * 601]
    captures = [http_capture(f"https://example.org/{path}", path.encode()) for path in paths[::order]]

    assert sorted(write(MirrorWriter(), tmp_path, *captures).tree().values()) == sorted(map(str.encode, paths))


def test_the_file_is_the_decoded_content(tmp_path):
    packed = gzip.compress(b"hello")
    headers = GZIP | {"Content-Disposition": 'attachment; filename="../x"'}
    capture = http_capture(
        "https://example.org/", b"%x\r\n%s\r\n0\r\n\r\n" % (len(packed), packed), 200, headers, packed
    )

    assert write(MirrorWriter(), tmp_path, capture).tree() == {"mirror/example.org/index.html": b"hello"}


def test_a_decompression_bomb_is_kept_as_it_was_sent(tmp_path):
    bomb = gzip.compress(bytes(1 << 20)) * 1000
    capture = http_capture(data=gzip.compress(bomb), headers={"Content-Encoding": "gzip, gzip"})

    assert list(write(MirrorWriter(), tmp_path, capture).tree().values()) == [capture.payload.data]
    assert capture.annotations == ["mirrorNotDecoded"]


@pytest.mark.parametrize(
    ("capture", "is_held"),
    [
        (http_capture(status=404), True),
        (http_capture(status=301), True),
        (http_capture(data=b""), True),
        (http_capture(status=206, headers={"Content-Range": "bytes 0-4/5"}), True),
        (bare_capture("ftp://example.org/a.txt", b"file", "text/plain", 226, request=b"> RETR a.txt"), True),
        (http_capture(status=206, headers={"Content-Range": "bytes 0-4/9"}), False),
        (http_capture(data=b"", status=304), False),
        (http_capture(request=b"POST / HTTP/1.1\r\n\r\n"), False),
        (bare_capture("dns:example.org", b"x", "text/dns"), False),
    ],
)
def test_what_is_held(tmp_path, capture, is_held):
    folder = Folder(tmp_path)

    assert MirrorWriter().write(capture, folder) is is_held
    assert list(folder.tree().values()) == [capture.payload.data] * is_held
