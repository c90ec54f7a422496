"""What an extractor is given: a capture's content, and a place to put its links."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from frostwork import encoding

from scrapy_archival import content, urls
from scrapy_archival.extract.sniff import SNIFF_SIZE, sniff
from scrapy_archival.model import Capture, Link

MAX_SIZE = 32 << 20
#: For kinds that are honestly larger. The sitemap protocol allows 50 MiB.
MAX_SIZES = {"sitemap": 64 << 20, "pdf": 64 << 20, "office": 64 << 20}
MAX_LINKS = 200_000
_MAX_URL_TEXT = 32 << 20
_FIRST_READ = 1 << 18  # Enough that most documents are decoded only once
_MAX_BAD_LINKS = 100
_BAD_LINK_LENGTH = 500

#: A link as it was written, which may be relative: text, hop and context.
Reference = tuple[str, str, str]
#: An item of :attr:`Document.links`.
Entry = tuple[tuple[str, str], Link]

_NOT_RESOURCES = ("data:", "javascript:", "about:", "blob:", "vbscript:", "filesystem:", "view-source:", "cid:")
_CHARSET = re.compile(r""";\s*charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)
_CSS_CHARSET = re.compile(rb'@charset "(?!(?i:utf-16))([\w.:-]{1,40})";')
_NOT_IN_ANNOTATIONS = re.compile(r"[^!-+\--~]")


class Document:
    """One capture during extraction. Its content is read, decoded and sniffed once, when first asked for."""

    __slots__ = (
        "_data",
        "_kind",
        "_text",
        "_url_text",
        "bad_links",
        "capture",
        "discarded",
        "guess",
        "links",
        "robots",
        "url",
    )

    def __init__(self, capture: Capture, *, guess: bool = True) -> None:
        self.capture = capture
        self.url = capture.url
        self.guess = guess
        self.links: dict[tuple[str, str], Link] = {}  #: By URL and hop
        self.bad_links: dict[str, None] = {}
        self.discarded = 0  #: References met after a limit on links
        self.robots: list[str] = []  #: The page's instructions to robots, such as ``noindex, nofollow``
        self._kind: str | None = None
        self._data: bytes | None = None
        self._text: str | None = None
        self._url_text = 0

    @property
    def kind(self) -> str:
        """What the content is, whatever it was called; empty if unknown, or if nobody would be shown it."""
        if self._kind is None:
            self._kind = ""  # If sniffing fails, it fails once.
            if _is_shown(self.capture):
                start = self._read(_FIRST_READ)
                self._kind = sniff(self.capture, start[:SNIFF_SIZE])
                if len(start) < _FIRST_READ:
                    self._data = start
        return self._kind

    @property
    def data(self) -> bytes:
        """The content, up to the limit on its size."""
        limit = MAX_SIZES.get(self.kind, MAX_SIZE)
        if self._data is None:
            self._data = self._read(limit)
            if len(self._data) == limit:
                self.note(f"extractLimit:{limit >> 20}MiB")
        return self._data

    @property
    def text(self) -> str:
        """:attr:`data` in the encoding that a browser would choose, which becomes the capture's ``charset``."""
        if self._text is None:
            data = self.data
            charset, start = encoding.bom_encoding(data) or (self._choose_charset(data), 0)
            self.capture.charset = charset
            data = data[start:]
            self._text = data.decode(errors="replace") if charset == "UTF-8" else encoding.decode(data, charset)
        return self._text

    def add(self, reference: str, hop: str, context: str, base: str = "") -> None:
        """Add the link that *reference* names, relative to *base* or else to the document."""
        if entry := self.resolve(reference, hop, context, base or self.url):
            self.links.setdefault(*entry)

    def add_all(self, references: Iterable[Reference], base: str = "") -> None:
        for reference, hop, context in references:
            self.add(reference, hop, context, base)

    def note(self, annotation: str) -> None:
        """Annotate the capture, for crawl.log."""
        annotation = _NOT_IN_ANNOTATIONS.sub("_", annotation)
        if annotation not in self.capture.annotations:
            self.capture.annotations.append(annotation)

    def resolve(self, reference: str, hop: str, context: str, base: str) -> Entry | None:
        """What :meth:`add` would add."""
        if (hop == "X" and not self.guess) or reference.startswith(_NOT_RESOURCES):
            return None
        if len(self.links) >= MAX_LINKS or self._url_text > _MAX_URL_TEXT:
            self.discarded += 1
            return None
        if not reference.isascii() and self._kind in ("html", "svg", "css"):
            reference = _encode_query(reference, self.capture.charset)
        url = urls.clean(reference, base)
        if url and url.startswith(_NOT_RESOURCES):
            return None
        self._url_text += len(url or base)
        if url and len(url) <= urls.MAX_URL_LENGTH and not (".." in url and ".." in urls.hostname(url)):
            if hop == "X" and url == f"{urls.origin(url)}/":
                hop = "L"  # A home page is no part of another page, so is not worth leaving the site for.
            url = url.replace(" ", "%20")  # The standard leaves spaces in mailto: and its like.
            return (url, hop), Link(url, hop, context)
        if hop != "X" and len(self.bad_links) < _MAX_BAD_LINKS:
            self.bad_links[reference[:_BAD_LINK_LENGTH].encode(errors="replace").decode()] = None
        return None

    def _read(self, limit: int) -> bytes:
        return content.unpacked(self.capture, limit)

    def _choose_charset(self, data: bytes) -> str:
        if (declared := _CHARSET.search(self.capture.header("content-type"))) and (
            charset := encoding.resolve_label(declared[1])
        ):
            return charset
        if self._kind in ("html", "svg", "xml", "sitemap"):
            return encoding.detect_encoding(data, url=self.url)
        if (rule := _CSS_CHARSET.match(data)) and (charset := encoding.resolve_label(rule[1].decode())):
            return charset
        return encoding.autodetect_encoding(data, url=self.url)


#: Looks at a document and, if it is of its kind, adds the links in it.
Extractor = Callable[[Document], None]


def _is_shown(capture: Capture) -> bool:
    """Browsers show no redirect's body, and an error page only in place of a page."""
    if capture.status >= 400:
        return capture.candidate.hops.rstrip("R")[-1:] not in ("E", "X", "P", "I")
    return capture.status < 300 or "location" not in capture.headers


def _encode_query(reference: str, charset: str) -> str:
    """Browsers send a path in UTF-8, but a query in the encoding of its page."""
    path, mark, query = reference.partition("#")[0].partition("?")
    if query.isascii() or not charset or charset.startswith("UTF-"):
        return reference
    codec = encoding.codec_name(charset) or "utf-8"

    def escape(match: re.Match[str]) -> str:
        encoded = match[0].encode(codec, "xmlcharrefreplace")
        return urls.escape_bytes(re.sub(rb"&#(\d+);", rb"%26%23\1%3B", encoded)).replace("#", "%23")

    return path + mark + re.sub(r"[^\x00-\x7f]+", escape, query)
