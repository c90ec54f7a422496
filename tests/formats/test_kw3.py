import email
from hashlib import md5

import pytest

from scrapy_archival.formats.kw3 import Kw3Writer
from scrapy_archival.formats.outputs import CrawlInfo
from tests.formats.captures import Folder, bare_capture, http_capture, write


def test_a_response_is_a_mime_file_where_heritrix_puts_it(tmp_path):
    capture = http_capture("http://127.0.0.2/dir/", b"hello\n")

    [(path, data)] = write(Kw3Writer(CrawlInfo()), tmp_path, capture).tree().items()

    assert path == "kw3/ab/127.0.0.2/current/199c119a3c93704151b9ad6b7899ac77.1772357404"
    message = email.message_from_bytes(data)
    assert [message[f"HTTP-{name}"] for name in ("Collection", "URL", "IP-Address", "Status-Code")] == [
        "kw3",
        capture.url,
        "192.0.2.1",
        "200",
    ]
    for part, content in ("Header", capture.head), ("Content", b"hello\n"):
        assert message[f"HTTP-{part}-Length"] == str(len(content))
        assert message[f"HTTP-{part}-MD5"] == md5(content).hexdigest()
        assert f"HTTP-Part: {part}\n\n".encode() + content in data
    content = message.get_payload()[1]
    assert (content["Content-Type"], content.get_payload()) == ("text/html; charset=utf-8", "hello\n")


def test_an_empty_body_has_no_part(tmp_path):
    [data] = write(Kw3Writer(CrawlInfo()), tmp_path, http_capture(data=b"")).tree().values()

    assert [part["HTTP-Part"] for part in email.message_from_bytes(data).get_payload()] == ["Header"]


def test_captures_of_a_url_in_one_second_are_all_kept(tmp_path):
    captures = [http_capture(status=status) for status in (503, 302, 200)]

    tree = write(Kw3Writer(CrawlInfo()), tmp_path, *captures).tree()

    statuses = {path.partition(".177")[2]: email.message_from_bytes(tree[path])["HTTP-Status-Code"] for path in tree}
    assert statuses == {"2357404": "503", "2357404.2": "302", "2357404.3": "200"}


@pytest.mark.parametrize(
    ("authority", "folder"),
    [("me:secret@example.org:8080", "example.org:8080"), ("..", "_."), ("", "_"), ("h" * 300, "h" * 255)],
)
def test_the_hosts_folder(tmp_path, authority, folder):
    [path] = write(Kw3Writer(CrawlInfo()), tmp_path, http_capture(f"http://{authority}/")).tree()

    assert path.split("/")[2] == folder


def test_only_http_is_held(tmp_path):
    assert not Kw3Writer(CrawlInfo()).write(bare_capture("dns:example.org", b"x", "text/dns"), Folder(tmp_path))
