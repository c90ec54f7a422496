"""Links in response headers."""

from __future__ import annotations

import re

from scrapy_archival.extract import elements
from scrapy_archival.extract.document import Document
from scrapy_archival.urls import as_sent

_LINK = re.compile(r"""<([^<>]*+)>((?:[^,"]++|"(?:[^"\\]++|\\.)*+"?)*+)""")
_PARAMETER = re.compile(r""";\s*+([\w*-]++)\s*+=\s*+(?:"((?:[^"\\]++|\\.)*+)"?|([^;]*+))""")


def extract(document: Document) -> None:
    capture = document.capture
    headers = capture.headers
    if 300 <= capture.status < 400 and capture.status != 304 and (location := capture.header("location").strip(" \t")):
        document.add(as_sent(location), "R", "Location:")
    for value in headers.get("refresh", ()):
        if target := elements.refresh_target(as_sent(value)):
            document.add(target, "R", "Refresh:")
            if capture.status < 300:  # A page that reloads itself is no redirect.
                document.links.pop((document.url, "R"), None)
    for value in headers.get("content-location", ()):
        document.add(as_sent(value), "I", "Content-Location:")
    for value in headers.get("link", ()):
        for target, text in _LINK.findall(as_sent(value)):
            parameters = {name.lower(): quoted or bare for name, quoted, bare in reversed(_PARAMETER.findall(text))}
            if hop := elements.relation_hop(parameters.get("rel", "")):
                document.add(target, hop, "Link:")
            document.add_all(elements.srcset(parameters.get("imagesrcset", ""), "Link:"))
