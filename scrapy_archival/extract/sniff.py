"""What kind of content a capture holds, from its first bytes, its declared type and its name."""

from __future__ import annotations

import re
from functools import lru_cache

from frostwork import encoding

from scrapy_archival.content import BINARY_BYTE
from scrapy_archival.model import Capture

SNIFF_SIZE = 2048

_MAGIC = re.compile(
    rb"(?P<pdf>\s*%PDF-)|(?P<swf>[FCZ]WS[\x01-\x40]...\x00)|(?P<hls>\s*#EXTM3U)|(?P<zip>PK\x03\x04)"
    rb"|(?P<ole>\xd0\xcf\x11\xe0)|(?P<image>\x89PNG|GIF8[79]a|\xff\xd8\xff|RIFF)",
    re.DOTALL,
)
_ZIPPED_OFFICE = re.compile(rb"\[Content_Types\]\.xml|_rels/|docProps/|application/vnd\.oasis\.opendocument")
_ROOT = re.compile(rb"(?>\s+|<!--.*?-->|<\?[^>]*>|<!(?!--)[^>]*>|\]>)*+<(?:[\w.-]+:)?([\w.-]+)", re.DOTALL)
_ROOT_KINDS = {
    b"urlset": "sitemap",
    b"sitemapindex": "sitemap",
    b"rss": "xml",
    b"feed": "xml",
    b"rdf": "xml",
    b"mpd": "dash",
}
_HTML_START = re.compile(
    rb"\s*<(?:!--|(?:!doctype\s+html|html|head|body|meta|link|base|title|script|style|iframe|frameset|div|span|table"
    rb"|font|center|img|h[1-6]|br|ul|a|b|p)[\s/>])",
    re.IGNORECASE,
)
_JSON_START = re.compile(rb'\s*(?:\[\s*)*[\[{]\s*"')
_URL_LINES = re.compile(rb"\s*https?://\S+[ \t]*(?:[\r\n]\s*(?:https?://|\Z)|\Z)", re.IGNORECASE)
_EXTENSIONS = {
    "css": "css",
    "js": "javascript",
    "mjs": "javascript",
    "json": "json",
    "webmanifest": "json",
    "html": "html",
    "htm": "html",
    "xml": "xml",
    "svg": "svg",
    "docx": "office",
    "xlsx": "office",
    "pptx": "office",
}
_TYPES = (
    ("officedocument", "office"),
    ("opendocument", "office"),
    ("html", "html"),
    ("svg", "svg"),
    ("/css", "css"),
    ("javascript", "javascript"),
    ("ecmascript", "javascript"),
    ("jscript", "javascript"),
    ("json", "json"),
    ("xml", "xml"),
    ("/xsl", "xml"),
    ("mpegurl", "hls"),
    ("/pdf", "pdf"),
    ("text/x-ftp-listing", "ftp"),
)


def sniff(capture: Capture, start: bytes) -> str:
    """The kind of the content that begins with *start*; empty if we know none."""
    declared = _declared_kind(capture.mime)
    if not start or declared == "ftp":
        return declared if start else ""
    if bom := encoding.bom_encoding(start):
        start = encoding.decode(start[bom[1] :], bom[0]).encode()
    if magic := _MAGIC.match(start):
        if magic.lastgroup == "zip":
            return "office" if "office" in (declared, _named_kind(capture)) or _ZIPPED_OFFICE.search(start) else ""
        return {"ole": "office", "image": ""}.get(kind := magic.lastgroup or "", kind)
    if root := _ROOT.match(start):
        return _markup_kind(root[1].lower(), start, declared) or _named_kind(capture)
    if declared not in ("", "html"):
        return declared
    if _HTML_START.match(start):
        return "html"
    if not declared and BINARY_BYTE.search(start):
        return ""
    if _URL_LINES.match(start) and b"<" not in start:
        return "sitemap"
    # Scripts that serve styles and data often leave their server's default type, text/html.
    named = _named_kind(capture)
    if named in ("css", "javascript"):
        return named
    return "json" if _JSON_START.match(start) else declared or named


def _markup_kind(root: bytes, start: bytes, declared: str) -> str:
    if kind := _ROOT_KINDS.get(root):
        return kind
    if root == b"html" or declared == "html":
        return "html"
    if root == b"svg":
        return "svg"
    if declared:
        return declared
    if _HTML_START.match(start):
        return "html"
    return "xml" if start.lstrip().startswith(b"<?xml") else ""


@lru_cache(maxsize=256)
def _declared_kind(mime: str) -> str:
    mime = mime.lower()
    return next((kind for part, kind in _TYPES if part in mime), "")


def _named_kind(capture: Capture) -> str:
    return _EXTENSIONS.get(capture.url.partition("?")[0].rpartition(".")[2].lower(), "")
