"""Bytes to links: one small extractor per format."""

from scrapy_archival.extract.document import Document, Extractor
from scrapy_archival.extract.finder import DEFAULT_EXTRACTORS, LinkFinder
from scrapy_archival.extract.html import page_title

__all__ = ["DEFAULT_EXTRACTORS", "Document", "Extractor", "LinkFinder", "page_title"]
