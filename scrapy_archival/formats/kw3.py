"""The Kulturarw3 layout of the National Library of Sweden: a MIME file for each HTTP response."""

from __future__ import annotations

import re
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from hashlib import md5

from scrapy_archival import urls
from scrapy_archival.formats.fields import one_line, one_word
from scrapy_archival.formats.outputs import SOFTWARE, CrawlInfo, Outputs
from scrapy_archival.model import Capture

_NAMES_KEPT = 50_000
_NOT_IN_HOST = re.compile(r"^\.|^$|[^A-Za-z0-9_.:\[\]-]")
_MAX_NAME = 255


class Kw3Writer:
    def __init__(self, info: CrawlInfo) -> None:
        self._collection = one_line(info.collection) or "kw3"
        self._uses: OrderedDict[str, int] = OrderedDict()
        self._lock = threading.Lock()

    def write(self, capture: Capture, outputs: Outputs) -> bool:
        if not capture.is_http:
            return False
        url_hash = _md5([one_word(capture.url).encode()])
        boundary = f"KulturArw3_{url_hash}"
        host = _NOT_IN_HOST.sub("_", urls.authority(capture.url).removesuffix(":80"))[:_MAX_NAME]
        name = self._unused(f"{url_hash}.{int(capture.started)}")
        with outputs.stage(f"kw3/{_md5([host.encode()])[:2]}/{host}/current/{name}") as file:
            file.write(self._archive_info(capture, boundary))
            file.write(_part_header(boundary, 'text/plain; charset="US-ascii"', "Header") + capture.head)
            if capture.body.size:
                content_type = one_line(capture.header("content-type")) or "application/octet-stream"
                file.write(_part_header(boundary, content_type, "Content"))
                file.writelines(capture.body.chunks())
            file.write(f"\n--{boundary}--\n".encode())
        return True

    def _unused(self, name: str) -> str:
        """The layout tells captures of a URL apart only by the second, so a repeat within one gets a number."""
        with self._lock:
            uses = self._uses[name] = self._uses.get(name, 0) + 1
            if len(self._uses) > _NAMES_KEPT:
                self._uses.popitem(last=False)
        return name if uses == 1 else f"{name}.{uses}"

    def _archive_info(self, capture: Capture, boundary: str) -> bytes:
        return (
            "MIME-version: 1.1\n"
            f"Content-Type: multipart/mixed; boundary={boundary}\n"
            "HTTP-Part: ArchiveInfo\n"
            f"HTTP-Collection: {self._collection}\n"
            f"HTTP-Harvester: {SOFTWARE}\n"
            f"HTTP-URL: {one_word(capture.url)}\n"
            f"HTTP-IP-Address: {one_word(capture.address) or '0.0.0.0'}\n"
            f"HTTP-Header-Length: {len(capture.head)}\n"
            f"HTTP-Header-MD5: {_md5([capture.head])}\n"
            f"HTTP-Content-Length: {capture.body.size}\n"
            f"HTTP-Content-MD5: {_md5(capture.body.chunks())}\n"
            f"HTTP-Archive-Time: {int(time.time())}\n"
            f"HTTP-Status-Code: {int(capture.status)}\n\n"
        ).encode()


def _part_header(boundary: str, content_type: str, part: str) -> bytes:
    return f"--{boundary}\nContent-Type: {content_type}\nHTTP-Part: {part}\n\n".encode()


def _md5(chunks: Iterable[bytes]) -> str:
    digest = md5(usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
