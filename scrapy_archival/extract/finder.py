"""Runs the extractors over a capture."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType

from scrapy_archival.extract import css, dash, feeds, headers, hls, html, listings, office, pdf, script, swf
from scrapy_archival.extract.document import MAX_LINKS, Document, Extractor
from scrapy_archival.model import Capture

logger = logging.getLogger(__name__)

DEFAULT_EXTRACTORS: Mapping[str, Extractor] = MappingProxyType(
    {
        "headers": headers.extract,
        "html": html.extract,
        "favicon": html.infer_favicon,
        "css": css.extract,
        "javascript": script.extract_javascript,
        "json": script.extract_json,
        "manifest": script.extract_manifest,
        "robots": listings.extract_robots,
        "sitemap": feeds.extract_sitemap,
        "xml": feeds.extract_xml,
        "hls": hls.extract,
        "dash": dash.extract,
        "pdf": pdf.extract,
        "office": office.extract,
        "swf": swf.extract,
        "ftp": listings.extract_ftp,
    }
)

_NOFOLLOW = re.compile(r"(?:^|,)\s*(?:nofollow|none)\s*(?:,|$)", re.IGNORECASE)
_FOR_ONE_ROBOT = re.compile(r"\s*(?!max-|unavailable_after)[\w-]+\s*:")


class LinkFinder:
    """Finds the links of captures. Any number of threads may share one."""

    def __init__(
        self,
        extractors: Mapping[str, Extractor] | None = None,
        *,
        guess: bool = True,
        obey_meta_robots: bool = False,
        applies: Callable[[str, Capture], bool] | None = None,
    ) -> None:
        """*applies* says whether the extractor of that name may run on a capture."""
        self._extractors = tuple((DEFAULT_EXTRACTORS if extractors is None else extractors).items())
        self._guess = guess
        self._obey_meta_robots = obey_meta_robots
        self._applies = applies

    def find(self, capture: Capture) -> None:
        """Set the capture's ``links``, ``bad_links`` and ``charset``, and annotate it. Never raises."""
        document = Document(capture, guess=self._guess)
        applies = self._applies
        for name, extractor in self._extractors:
            try:
                if applies is None or applies(name, capture):
                    extractor(document)
            except Exception as error:
                logger.debug("The %s extractor failed on %s", name, capture.url, exc_info=True)
                document.note(f"extractorFailed:{name}:{type(error).__name__}")
        links = list(document.links.values())
        if capture.status >= 400:
            # An error page is served at any path, so its relative links would lead on for ever.
            links = [link for link in links if link.hop in "ER"]
        elif self._obey_meta_robots and _says_nofollow(document):
            document.note("nofollow")
            links = [link for link in links if link.hop in "ERI"]
        if discarded := document.discarded + len(links[MAX_LINKS:]):
            document.note(f"dol:{discarded}")
            del links[MAX_LINKS:]
        capture.links = links
        capture.bad_links = list(document.bad_links)


def _says_nofollow(document: Document) -> bool:
    fields = (field for field in document.capture.headers.get("x-robots-tag", ()) if not _FOR_ONE_ROBOT.match(field))
    return any(map(_NOFOLLOW.search, (*document.robots, *fields)))
