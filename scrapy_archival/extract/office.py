"""Links in Office Open XML, OpenDocument, and the binary Office formats before them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from scrapy_archival.extract.document import MAX_SIZE, Document
from scrapy_archival.extract.markup import parse_tag, unescape

_LINKING_TAG = re.compile(r"<((?:Relationship|text:a|draw:a|draw:image)\s[^<>]*+)")
_FIELD = re.compile(r'HYPERLINK\s{1,9}(?:"|&quot;)((?:[^"<&\x00-\x1f]++|&(?!quot;))++)')
_WIDE_URL = re.compile(rb"h\0t\0t\0p\0(?:s\0)?:\0/\0/\0(?:[!#-~]\0)++")
_PARTS = (".rels", "content.xml", "styles.xml", "word/document.xml", "word/footnotes.xml")


def extract(document: Document) -> None:
    if document.kind != "office":
        return
    zipped = document.data.startswith(b"PK")
    for address, hop in _zipped_links(document) if zipped else _binary_links(document.data):
        document.add(address, hop, "office")


def _zipped_links(document: Document) -> Iterator[tuple[str, str]]:
    budget = MAX_SIZE
    with ZipFile(BytesIO(document.data)) as package:
        for member in package.infolist():
            # Office uses no other methods, and zipfile cannot cap their output.
            if not member.filename.endswith(_PARTS) or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                continue
            with package.open(member) as file:
                data = file.read(budget)
            yield from _part_links(data.decode(errors="replace"))
            budget -= max(len(data), member.compress_size)
            if budget <= 0:
                document.note(f"extractLimit:{MAX_SIZE >> 20}MiB")
                return


def _part_links(text: str) -> Iterator[tuple[str, str]]:
    for match in _LINKING_TAG.finditer(text):
        name, attributes = parse_tag(match[1])
        if attributes.get("targetmode") == "External":
            is_media = attributes.get("type", "").endswith(("/image", "/video", "/audio", "/media"))
            yield attributes.get("target", ""), "E" if is_media else "L"
        elif (address := attributes.get("xlink:href", "")).startswith("../") or ":" in address:
            # OpenDocument counts the package itself as a folder.
            yield address.removeprefix("../"), "E" if name == "draw:image" else "L"
    yield from ((unescape(match[1]), "L") for match in _FIELD.finditer(text))


def _binary_links(data: bytes) -> Iterator[tuple[str, str]]:
    """Word keeps field codes in its text, and all three programs keep hyperlinks in UTF-16."""
    yield from ((match[1], "L") for match in _FIELD.finditer(data.decode("latin-1")))
    yield from ((match[0].decode("utf-16-le"), "L") for match in _WIDE_URL.finditer(data))
