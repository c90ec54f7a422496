"""HTML and SVG. Links need no tree, so a page is only cut into tokens, and each distinct token is read once."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from html import unescape as unescape_text
from itertools import islice

from scrapy_archival import urls
from scrapy_archival.extract import elements
from scrapy_archival.extract.document import MAX_LINKS, Document, Entry, Reference
from scrapy_archival.extract.markup import ATTRIBUTES, COMMENT, SPACE, parse_tag, unescape
from scrapy_archival.model import Capture, Link

MAX_NESTING = 5
_BATCH_SIZE = 1 << 19
_MEMORY_SIZE = 24 << 20
_ENTRY_SIZE = 250
_TITLE_LENGTH = 1000

#: One of: a plain anchor's address, after its opening quote; a tag or comment; a tag and the raw text that follows it.
_Token = tuple[str, str]

_RAW_TEXT = ("script", "style", "title", "textarea", "xmp")
_QUOTED = """(?:"[^"]*+"|'[^']*+')"""
# Attributes that cannot hold a link. Anything unusual fails to match, and is then parsed in full.
_INERT = rf"""(?:[{SPACE}]++(?:
    (?:class|id|title|name|d|x|y|points)={_QUOTED}
    |(?:{"|".join(elements.CSS_ATTRIBUTES)})="[^"(&]*+(?:\((?<=rgb\()[^"(&]*+)*+"
    |(?!{"|".join(elements.LINK_ATTRIBUTE_PREFIXES)})[a-z][a-zA-Z0-9-]*+={_QUOTED}
))*+"""
_RAW_ELEMENTS = "|".join(
    rf"(?i:{name})(?=[{SPACE}/>]){ATTRIBUTES}(?<!/)>(?:[^<]++|<(?!/(?i:{name})[{SPACE}/>]))*+" for name in _RAW_TEXT
)
# Most tags are skipped inside the pattern, where they cost least; the commonest forms come first, only for speed.
# Anchors lose their fragments, and so repeat more often.
_TOKEN = re.compile(
    rf"""
    <(?:(?:
        /
        |span\ class="[^"]*+">
        |[b-ru-w][a-z0-9]*+(?:>|{_INERT}\ ?/?>)
        |(?!a\ href|a\ class|{"|".join(_RAW_TEXT)})[astx][a-z0-9]*+(?:>|{_INERT}\ ?/?>)
    )[^<]*+<){{0,200}}+
    (?:
        a(?:\ href=|{_INERT}[{SPACE}]href=)(?!.java)
        ("[^"\#]*+|'[^'\#]*+)(?<![&\ ])(?:["']|\#[^"']*+["'])(?:>|{_INERT}[{SPACE}]*+>)
        |({COMMENT}|{_RAW_ELEMENTS}|[a-zA-Z]{ATTRIBUTES}(?=>)|[!?][^>]*+)
        |[a-zA-Z](?s:.*)  # A tag that the page ends in
        |
    )""",
    re.VERBOSE | re.ASCII,
)
_TAG = re.compile(ATTRIBUTES)
#: References such as ``?page=2``, which depend on more than the base's directory.
_SAME_PAGE = re.compile(r"[\x00-\x20]*(?:(?:https?|ftp):)?[\x00-\x20]*(?:[?#]|\Z)", re.IGNORECASE)


class _Memory:
    """What tokens gave before, as a site's pages share most of theirs.

    It needs no lock: a race loses an entry or miscounts one, and neither changes a result.
    """

    def __init__(self) -> None:
        self._references: dict[_Token, tuple[Reference, ...]] = {}
        self._entries: dict[tuple[str, str, bool], dict[_Token, tuple[Entry, ...]]] = {}
        self.room = _MEMORY_SIZE

    def entries_for(self, document: Document, base: str) -> dict[_Token, tuple[Entry, ...]]:
        """The table for pages that resolve references as this one does. A full memory first forgets everything."""
        if self.room <= 0:
            self._references, self._entries, self.room = {}, {}, _MEMORY_SIZE
        key = (base.partition("?")[0].rpartition("/")[0], document.capture.charset, document.guess)
        if (table := self._entries.get(key)) is None:
            self.room -= _ENTRY_SIZE + len(base)
            table = self._entries[key] = {}
        return table

    def references_in(self, token: _Token) -> tuple[Reference, ...]:
        if (found := self._references.get(token)) is None:
            unread = _read_token(token, 0)
            found = tuple(islice(unread, MAX_LINKS))
            if next(unread, None):
                found += (("extractLimit:element", elements.NOTE, ""),)
            self.room -= _ENTRY_SIZE * (1 + len(found)) + len(token[0]) + len(token[1])
            if self.room > 0:
                self._references[token] = found
        return found


_memory = _Memory()


def extract(document: Document) -> None:
    if document.kind not in ("html", "svg"):
        return
    before = len(document.links)
    base = _add_links(document, document.url, stop_at_base=True)
    if base is not None:
        # What stood before <base> was loaded without it, but is followed with it.
        for key in list(document.links)[before:]:
            if key[1] != "E":
                del document.links[key]
        _add_links(document, base, stop_at_base=False)


def infer_favicon(document: Document) -> None:
    if document.kind == "html" and document.url.startswith("http"):
        url = f"{urls.origin(document.url)}/favicon.ico"
        document.links[url, "I"] = Link(url, "I", "=INFERRED_MISC")


def references(text: str, depth: int = 0) -> Iterator[Reference]:
    """The references in a piece of HTML that is held in something else."""
    for token in _tokens(text):
        yield from (found for found in _read_token(token, depth) if found[1] not in (elements.BASE, elements.ROBOTS))


def add_fragment(document: Document, text: str, base: str) -> None:
    """Add the links of a piece of HTML, such as a feed's summary."""
    for reference, hop, context in references(text):
        if hop == elements.NOTE:
            document.note(reference)
        else:
            document.add(reference, hop, context, base)


def page_title(capture: Capture) -> str:
    """The title of an HTML page, on one line; empty if it has none."""
    document = Document(Capture(capture.candidate, status=200, headers=capture.headers, payload=capture.payload))
    if document.kind == "html":
        for match in _TOKEN.finditer(document.text):
            if match[2] and match[2][:5].lower() == "title":
                tag, text = _split(match[2])
                if parse_tag(tag)[0] == "title":
                    return " ".join(unescape_text(text[: 4 * _TITLE_LENGTH]).split())[:_TITLE_LENGTH]
    return ""


def _add_links(document: Document, base: str, *, stop_at_base: bool) -> str | None:
    """Returns the address in a ``<base>``, if it stopped at one."""
    tokens = _tokens(document.text)
    known = _memory.entries_for(document, base)
    links = document.links
    for token in tokens:
        entries = known.get(token)
        if entries is not None:
            for key, link in entries:
                links[key] = link
            continue
        found = _memory.references_in(token)
        _memory.room -= _ENTRY_SIZE + len(token[0]) + len(token[1])
        if stop_at_base and found and found[0][1] == elements.BASE:
            url = urls.clean(found[0][0], base)
            if url and url != base and url.startswith(("http", "ftp:")) and len(url) <= urls.MAX_URL_LENGTH:
                return url
            stop_at_base = False
        entries = _add_new(document, found, base)
        if entries is not None and _memory.room > 0:
            known[token] = entries
    return None


def _add_new(document: Document, found: Iterable[Reference], base: str) -> tuple[Entry, ...] | None:
    """Add a token's references. Returns their entries, if any page in this directory would get just those."""
    entries = []
    reusable = True
    for reference, hop, context in found:
        if hop in elements.DIRECTIVES:
            reusable = False
            if hop == elements.ROBOTS:
                document.robots.append(reference)
            elif hop == elements.NOTE:
                document.note(reference)
        elif entry := document.resolve(reference, hop, context, base):
            reusable = reusable and hop != "R" and not _SAME_PAGE.match(reference)
            if entry[0] != (document.url, "R"):  # A page that reloads itself is no redirect.
                document.links[entry[0]] = entry[1]
                entries.append(entry)
                _memory.room -= _ENTRY_SIZE + len(entry[1].url)
        else:
            reusable = False
    return tuple(entries) if reusable else None


def _tokens(text: str) -> Iterable[_Token]:
    if len(text) <= _BATCH_SIZE:
        return dict.fromkeys(_TOKEN.findall(text))
    # One call for a huge page would hold all its tokens, and keep other threads waiting.
    return ((match[1] or "", match[2] or "") for match in _TOKEN.finditer(text))


def _read_token(token: _Token, depth: int) -> Iterator[Reference]:
    address, markup = token
    if address:
        yield from elements.address(unescape(address[1:]), "L", "a/@href")
    elif markup.startswith("!"):
        if markup.startswith("!--[if"):  # Old browsers read conditional comments.
            yield from _read_nested(markup, depth)
    elif markup:
        tag, text = _split(markup)
        name, attributes = parse_tag(tag)
        yield from elements.references(name, attributes, text)
        if "srcdoc" in attributes:
            yield from _read_nested(attributes["srcdoc"], depth)


def _read_nested(text: str, depth: int) -> Iterable[Reference]:
    return references(text, depth + 1) if depth < MAX_NESTING else [("extractLimit:nesting", elements.NOTE, "")]


def _split(markup: str) -> tuple[str, str]:
    """A tag, and any raw text after it."""
    end = match.end() if (match := _TAG.match(markup)) else 0
    return markup[:end], markup[end + 1 :]
