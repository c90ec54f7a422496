"""HLS playlists (RFC 8216), and plain M3U ones."""

from __future__ import annotations

import re

from scrapy_archival.extract.document import Document
from scrapy_archival.extract.listings import lines

_URI = re.compile(r'[:,]\s?URI="([^"]+)"')
_RENDITION_TAGS = ("#EXT-X-MEDIA:", "#EXT-X-I-FRAME-STREAM-INF:")


def extract(document: Document) -> None:
    """A master playlist only leads on to others, so those are redirects.

    As embeds, they would use up one of the few steps that the scope allows between a page and a segment.
    """
    if document.kind != "hls":
        return
    hop = "E"
    for line in map(str.strip, lines(document.text)):
        if line.startswith("#EXT-X-STREAM-INF"):
            hop = "R"
        elif line.startswith("#EXT"):
            for address in _URI.findall(line):
                document.add(address, "R" if line.startswith(_RENDITION_TAGS) else "E", "hls/@URI")
        elif line and not line.startswith("#"):
            document.add(line, hop, "hls")
            hop = "E"
