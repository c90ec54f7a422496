"""Sitemaps, feeds and other XML.

These are often not well formed (a bare ``&`` in a URL is common), so they are read as tokens, and no entity that a
document declares is expanded or loaded.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from scrapy_archival import urls
from scrapy_archival.extract import html
from scrapy_archival.extract.document import Document
from scrapy_archival.extract.guess import guesses
from scrapy_archival.extract.listings import lines
from scrapy_archival.extract.markup import ATTRIBUTES, COMMENT, parse_tag, unescape

_MAX_DEPTH = 256
_TOKEN = re.compile(
    rf"(?P<text>[^<]++)|<(?:!\[CDATA\[(?P<cdata>(?:[^\]]++|\](?!\]>))*+)(?:\]\]>)?|{COMMENT}|![^>]*+>?"
    rf"|(?P<end>/)[^>]*+>?|(?P<tag>{ATTRIBUTES})>?)"
)
_SITEMAP_MEDIA = frozenset(("image:loc", "video:thumbnail_loc", "video:content_loc"))
_TEXT_HOPS = {"link": "L", "comments": "L", "wfw:commentrss": "L", "icon": "E", "logo": "E"}
_IDENTIFIERS = frozenset(("id", "guid", "generator", "docs"))
_MEDIA = frozenset(
    ("enclosure", "content", "media:content", "media:thumbnail", "itunes:image", "img", "?xml-stylesheet")
) | {"xsl:import", "xsl:include"}
_ADDRESS_ATTRIBUTES = frozenset(("href", "src", "url", "xlink:href", "xmlurl", "htmlurl"))
_IDENTIFYING_ATTRIBUTES = ("xmlns", "xsi:", "xml:base", "scheme", "rel", "type", "domain", "term")


class _Element(NamedTuple):
    name: str
    base: str
    attributes: dict[str, str]


def extract_sitemap(document: Document) -> None:
    if document.kind != "sitemap":
        return
    if not document.text.lstrip().startswith("<"):
        for line in map(str.strip, lines(document.text)):
            if line.lower().startswith(("http://", "https://")):
                document.add(line, "M", "sitemap")
        return
    # Embeds are fetched wherever they are, so a crawl of one folder would get the media of the whole site's pages.
    seed_folder = _folder(document.capture.candidate.seed)
    media_hop = "E"
    for element, text in _walk(document):
        name = element.name
        if text:
            if name in _SITEMAP_MEDIA:
                document.add(text, media_hop, f"sitemap/{name}")
            elif name == "loc" or name.endswith((":loc", "_loc")):
                document.add(text, "M", f"sitemap/{name}")
                if not name.endswith("_loc"):
                    media_hop = "E" if _folder(text).startswith(seed_folder) else "M"
        elif href := element.attributes.get("href"):
            document.add(href, "E" if name in _MEDIA else "M", f"sitemap/{name}/@href")


def extract_xml(document: Document) -> None:
    if document.kind != "xml":
        return
    for element, text in _walk(document):
        if text:
            _add_text(document, element, text)
        else:
            _add_attributes(document, element)


def _folder(url: str) -> str:
    """The path up to its last slash, in lower case."""
    return urls.path_of(url).rpartition("/")[0].lower() + "/"


def _add_text(document: Document, element: _Element, text: str) -> None:
    name, base, attributes = element
    is_address = "/" in text and len(text.split(maxsplit=1)) == 1 and "<" not in text
    if name == "guid" and is_address and text.startswith("http") and attributes.get("ispermalink") != "false":
        document.add(text, "L", name, base)
    elif name in _TEXT_HOPS and (is_address or (name in ("link", "icon", "logo") and " " not in text)):
        document.add(text, _TEXT_HOPS[name], name, base)
    elif name == "url" and is_address:
        document.add(text, "E" if text.lower().endswith((".png", ".gif", ".jpg", ".jpeg")) else "L", name, base)
    elif "<" in text:
        html.add_fragment(document, text, base)
    elif name not in _IDENTIFIERS:
        document.add_all(guesses(text, name), base)


def _add_attributes(document: Document, element: _Element) -> None:
    name, base, attributes = element
    for attribute, value in attributes.items():
        context = f"{name}/@{attribute[:40]}"
        if attribute in _ADDRESS_ATTRIBUTES:
            is_media = name in _MEDIA or attribute == "src" or attributes.get("rel") in ("enclosure", "stylesheet")
            document.add(value, "E" if is_media else "L", context, base)
        elif not attribute.startswith(_IDENTIFYING_ATTRIBUTES):
            document.add_all(guesses(value, context), base)


def _walk(document: Document) -> Iterator[tuple[_Element, str]]:
    """Each element as it opens, with no text; and again with each run of text directly inside it."""
    path = deque([_Element("xml", document.url, {})], _MAX_DEPTH)
    pieces: list[str] = []
    for token in _TOKEN.finditer(document.text):
        kind = token.lastgroup
        if kind in ("text", "cdata"):
            pieces.append(unescape(token[kind]) if kind == "text" else token[kind])
        elif kind:
            if text := "".join(pieces).strip():
                yield path[-1], text
            pieces.clear()
            if kind == "tag":
                yield (element := _open(token[kind], path[-1].base)), ""
                if not token[kind].endswith(("/", "?")):
                    path.append(element)
            elif len(path) > 1:
                path.pop()


def _open(tag: str, base: str) -> _Element:
    name, attributes = parse_tag(tag)
    if "xml:base" in attributes:
        base = (urls.clean(attributes["xml:base"], base) or base)[: urls.MAX_URL_LENGTH]
    return _Element(name[:40], base, attributes)
