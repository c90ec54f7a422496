"""Writing a WACZ 1.1.1 file: WARC files, an index and a list of pages in a ZIP."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from itertools import chain, islice
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from scrapy_archival.formats.gzip_member import member
from scrapy_archival.formats.outputs import SOFTWARE
from scrapy_archival.formats.reading_streams import ArchiveFile
from scrapy_archival.formats.stamps import iso_seconds
from scrapy_archival.formats.wacz_reading import MANIFEST, MANIFEST_DIGEST
from scrapy_archival.spool import Spool

_INDEX = "index.cdx.gz"
_BLOCK_LINES = 300
_NOT_IN_NAME = re.compile(r"[^a-z0-9._-]")
_FILE_MODE = 0o100644


def write_wacz(
    output: IO[bytes],
    warcs: Iterable[ArchiveFile],
    index: Iterable[bytes],
    pages: Iterable[bytes],
    about: Mapping[str, str],
) -> None:
    """*index* is sorted CDXJ, *pages* are lines of JSON, and *about* has fields such as ``title`` for the manifest."""
    with ZipFile(output, "w") as zip_file:
        package = _Package(zip_file)
        for warc in warcs:
            package.add(f"archive/{warc.name}", warc.chunks(), ZIP_STORED)
        signposts = Spool()
        package.add(f"indexes/{_INDEX}", _index_blocks(iter(index), signposts), ZIP_STORED)
        summary = signposts.finish()
        package.add("indexes/index.idx", summary.chunks())
        summary.close()
        heading = json_line({"format": "json-pages-1.0", "id": "pages", "title": "All Pages"})
        package.add("pages/pages.jsonl", chain([heading], pages))
        manifest = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "software": SOFTWARE,
            "created": iso_seconds(time.time()),
            **{name: value for name, value in about.items() if value},
            "resources": package.resources,
        }
        digest = package.add(MANIFEST, [json.dumps(manifest, indent=2).encode()])
        package.add(MANIFEST_DIGEST, [json_line({"path": MANIFEST, "hash": digest})])


def json_line(value: Mapping[str, object]) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _index_blocks(lines: Iterator[bytes], signposts: Spool) -> Iterator[bytes]:
    """Gzip members that a browser can fetch one at a time. Each gets a line in *signposts*, under its first key."""
    signposts.write(b"!meta 0 " + json_line({"format": "cdxj-gzip-1.0", "filename": _INDEX}))
    offset = 0
    while block := list(islice(lines, _BLOCK_LINES)):
        packed = member(b"".join(block))
        key, timestamp, _ = block[0].split(b" ", 2)
        place = {"offset": offset, "length": len(packed), "digest": f"sha256:{sha256(packed).hexdigest()}"}
        signposts.write(b" ".join((key, timestamp, json_line(place))))
        offset += len(packed)
        yield packed


class _Package:
    def __init__(self, zip_file: ZipFile) -> None:
        self._zip = zip_file
        self._names: set[str] = set()
        self.resources: list[dict[str, object]] = []

    def add(self, path: str, chunks: Iterable[bytes], compression: int = ZIP_DEFLATED) -> str:
        """Returns the member's hash."""
        info = ZipInfo(path, time.gmtime()[:6])
        info.compress_type, info.external_attr = compression, _FILE_MODE << 16
        digest = sha256()
        with self._zip.open(info, "w", force_zip64=True) as file:
            for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
        label = f"sha256:{digest.hexdigest()}"
        self.resources.append({"name": self._name(path), "path": path, "hash": label, "bytes": info.file_size})
        return label

    def _name(self, path: str) -> str:
        """A data package allows few characters in a resource's name, and no name twice."""
        name = _NOT_IN_NAME.sub("-", path.rpartition("/")[2].lower())
        while name in self._names:
            name = f"{len(self._names)}-{name}"
        self._names.add(name)
        return name
