"""pywb serves what the writers wrote."""

import json
from pathlib import Path

import pytest

from scrapy_archival.formats.arc import ArcWriter
from scrapy_archival.formats.outputs import CrawlInfo
from scrapy_archival.formats.warc import WarcWriter, payload_digest
from scrapy_archival.model import Body, Original
from tests.formats.captures import STARTED, http_capture, write
from tests.support.programs import need, run

# Run by pywb's own Python, which may not be ours.
REPLAY = """
import json, sys
from pywb.apps.frontendapp import FrontEndApp
from werkzeug.test import Client
client = Client(FrontEndApp())
replies = [client.get(f"/test/{path}", buffered=True) for path in sys.argv[1:]]
print(json.dumps([[reply.status_code, reply.get_data(as_text=True)] for reply in replies]))
"""


def replay(folder, archive, *paths):
    python = Path(need("wb-manager")).resolve().with_name("python")
    run("wb-manager", "init", "test", cwd=folder).check_returncode()
    run("wb-manager", "add", "test", archive, cwd=folder).check_returncode()
    return json.loads(run(str(python), "-c", REPLAY, *paths, cwd=folder).stdout.splitlines()[-1])


@pytest.mark.parametrize("writer", [WarcWriter(CrawlInfo()), ArcWriter(CrawlInfo())], ids=["warc", "arc"])
def test_responses_and_revisits(tmp_path, writer):
    original = Original("http://example.org/a", "2026-03-01T09:30:04.950Z", payload_digest(Body(b"hello")))
    hints = b"HTTP/1.1 103 Early Hints\r\n\r\n"
    captures = [http_capture(original.url, interim=hints), http_capture("http://example.org/b", original=original)]
    if isinstance(writer, WarcWriter):
        captures.append(http_capture(original.url, b"", 304, started=STARTED + 86400, original=original))
    archive = write(writer, tmp_path, *captures).last.path

    paths = "20260301id_/http://example.org/a", "20260301id_/http://example.org/b", "2027id_/http://example.org/a"
    assert replay(tmp_path, archive, *paths) == [[200, "hello"]] * 3
