"""The links in a PDF file's annotations and bookmarks. Needs the extra ``documents``."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from scrapy_archival.extract.document import Document
from scrapy_archival.urls import escape_bytes

MAX_CPU_SECONDS = 10

# pypdf warns of every flaw that it works around, and those are the site's, not the operator's.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


class _TimeUp(BaseException):
    """Not an Exception, which pypdf would catch and carry on from."""


class _TimedFile(BytesIO):
    """Stops a parser that has had its time, at its next seek."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._deadline = time.thread_time() + MAX_CPU_SECONDS

    def check(self) -> None:
        if time.thread_time() >= self._deadline:
            raise _TimeUp

    def seek(self, offset: int, whence: int = 0, /) -> int:
        self.check()
        return super().seek(offset, whence)


def extract(document: Document) -> None:
    if document.kind != "pdf":
        return
    try:
        from pypdf import PdfReader
    except ImportError:
        document.note("needsExtra:documents")
        return
    file = _TimedFile(document.data)
    try:
        for action in _actions(PdfReader(file)):
            file.check()
            address = _member(action, "/URI")
            if address is None and _member(action, "/S") in ("/GoToR", "/Launch"):
                target = _member(action, "/F")
                address = _member(target, "/F") or target
            if isinstance(address, str | bytes):
                document.add(address if isinstance(address, str) else escape_bytes(address), "L", "pdf/action")
    except _TimeUp:
        document.note("extractLimit:time")


def _actions(reader: Any) -> Iterator[object]:
    for page in reader.pages:
        annotations = _member(page, "/Annots")
        for annotation in annotations if isinstance(annotations, list) else ():
            yield _member(annotation.get_object(), "/A")
    bookmarks, seen = [_member(reader.root_object, "/Outlines")], set()
    while bookmarks:
        bookmark = bookmarks.pop()
        if bookmark is not None and id(bookmark) not in seen:
            seen.add(id(bookmark))
            yield _member(bookmark, "/A")
            bookmarks += (_member(bookmark, "/Next"), _member(bookmark, "/First"))


def _member(value: object, key: str) -> object:
    """Indexing follows indirect references, which ``get`` does not."""
    return value[key] if isinstance(value, dict) and key in value else None
