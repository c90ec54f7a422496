"""verify says the same of a file whether one process reads it or several."""

import gzip
import os
import random

import pytest

from scrapy_archival.formats import shares
from scrapy_archival.formats.reading_streams import ArchiveFile
from tests.tools.archives import arc, exchange, http, response, revisit, save, sha1, stored, warc

SITE = "http://example.org/"


@pytest.fixture
def verify(tool, monkeypatch):
    def verify(path, processors):
        monkeypatch.setattr(shares, "_processors", lambda: processors)
        return tool("verify", path)

    monkeypatch.setattr(shares, "_LEAST_SHARE", 100)
    return verify


def warc_records(chance, path, number):
    url, body = f"{SITE}{number}", b"%d" % number
    links = f"outlink: {SITE}{chance.randrange(30)} E img/@src\r\n".encode()
    return chance.choice(
        [
            [response(url, body), warc("metadata", url, links, mime="application/warc-fields")],
            exchange(url, body, "POST", b"a=1"),
            [revisit(url, b"%d" % chance.randrange(30))],
            [response(url, Payload_Digest=sha1(b"other"))],
            [response(url, length=chance.choice([50, 90]))],
            [response(url)[:-2]],
            [response(url) + response(f"{url}/shared")],
            [response(url, b"".join(stored(path, [response(f"{url}/{inner}") for inner in range(9)])))],
        ]
    )


def arc_records(chance, path, number):
    url = f"{SITE}{number}"
    inner = b"\n" + b"".join(stored(path, [arc(f"{url}/{inner}", http()) for inner in range(9)]))
    return [chance.choice([arc(url, http()), arc(f"{url} a", http()), arc(url, http(), length=99), arc(url, inner)])]


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz", "a.arc", "a.arc.gz"])
def test_damaged_files_with_archives_inside(verify, tmp_path, name):
    chance, path, parted = random.Random(1), tmp_path / name, 0
    make = warc_records if ".warc" in name else arc_records
    for _ in range(12):
        records = [record for number in range(25) for record in make(chance, path, number)]
        data = bytearray().join(gzip.compress(record, 0) if ".gz" in name else record for record in records)
        for at in chance.sample(range(len(data)), chance.randrange(4)):
            data[at : at + chance.randrange(50)] = bytes(chance.randrange(50))
        path.write_bytes(data)

        assert verify(path, 1) == verify(path, 4)
        parted += len(shares.share_starts(ArchiveFile.at(path)))
    assert parted > 24


def refuse(*_):
    raise BlockingIOError


@pytest.mark.parametrize(("owner", "name"), [(os, "fork"), (shares.pickle, "dump")])
def test_the_share_of_a_helper_that_fails_is_still_checked(verify, tmp_path, monkeypatch, owner, name):
    path = tmp_path / "a.warc.gz"
    save(path, [response(f"{SITE}{number}", Payload_Digest=sha1(b"other")) for number in range(20)])
    monkeypatch.setattr(owner, name, refuse)

    assert verify(path, 3).lines[-1].startswith("FAILED: 1 file, 20 records, 20 problems")
