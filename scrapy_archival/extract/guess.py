"""Whether a string that nothing marks as a link is likely to be one. Each false guess costs a site a request."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from scrapy_archival.extract.document import Reference

_MAX_LENGTH = 2048
_EXTENSION = re.compile(
    "[sx]?html?|php|aspx?|ashx|jsp|cfm|cgi|m?js|css|(?:geo)?json|xml|rss|atom|txt|csv|wasm|webmanifest"
    "|png|jpe?g|gif|webp|avif|svg|ico|bmp|tiff?|woff2?|[ot]tf|eot|glb|gltf|kml|gpx|vtt|srt"
    "|mp[34gd]|m4[av]|og[gav]|opus|wav|flac|webm|mov|avi|wmv|flv|swf|m3u8"
    "|pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|epub|zip|t?gz"
)
#: After a slash these are files, but "click.do" is an event and "form.action" a property.
_PATH_EXTENSIONS = frozenset(("do", "action", "pl", "py", "bin", "dat", "md", "tpl"))
_QUERY = r"""(?:\?[^\s<>{}"\\^`]*+)?(?:\#\S*+)?"""
_ABSOLUTE = re.compile(
    rf"""(?:(?:https?|ftp)://(?:[\w-]++(?:\.[\w-]++)*+|\[[\da-f:.]++\])|//[\w-]++(?:\.[\w-]++)++)(?::\d++)?
    (?:/[^\s<>{{}}"\\^`*?\#]*+)?{_QUERY}""",
    re.VERBOSE | re.IGNORECASE,
)
_RELATIVE = re.compile(rf"(?P<path>(?:https?://[\w.:-]++/|(?!//))[\w.~/%@-][\w.~/%@,;=+()'!& -]*+){_QUERY}")
_WORDY_PATH = re.compile(r"/[\w~@/.-]*?[^\W\d_]{2}")
#: Names of vocabularies, which are written as URLs but are not there to be fetched.
_VOCABULARY = re.compile(
    r"https?://(?:www\.w3\.org/(?:\d{4}|XML|ns)/|(?:www\.)?schema\.org|purl\.org/(?:dc|rss)/|ogp\.me/|ns\.adobe\.com/"
    r"|schemas\.|xmlns\.|json-schema\.org/|api\.w\.org/)"
)
_IN_TEXT = re.compile(
    r"""(?<![^\s(\[>,;:=])(?P<bare>https?://[^\s<>"'`\\]++)"""
    r"""|(?P<quote>["'])(?P<quoted>[^"'<>\n]++)(?=(?P=quote))"""
    r"""|url\((?P<styled>[^"'()\s]++)\)"""
    r"""|=(?i:(?<=src=)|(?<=href=))(?P<unquoted>[^\s"'<>]++)"""
    r"""|^(?P<ending>\w[\w./-]*+)(?=["'][\s/>])"""  # The end of an attribute: '<img src="' + root + 'a.png">'
)


def guesses(text: str, context: str) -> Iterator[Reference]:
    """The likely URLs in a string: all of it, or else those that it quotes or mentions."""
    if "/" not in text and "." not in text:
        return
    if text.startswith(("http%3A", "https%3A", "http%3a", "https%3a", "%3C")):
        text = unquote(text)
    text = text.strip().replace("&amp;", "&")
    if is_likely_url(text):
        yield _with_scheme(text), "X", context
        return
    for match in _IN_TEXT.finditer(text):
        found = _trim(match["bare"]) if match["bare"] else match[match.lastgroup or 0]
        if is_likely_url(found):
            yield _with_scheme(found), "X", context
        elif match["quoted"] and "://" in found:
            yield from guesses(found, context)


def is_likely_url(text: str) -> bool:
    if len(text) > _MAX_LENGTH:
        return False
    if _ABSOLUTE.fullmatch(text):
        return not _VOCABULARY.match(text) and "%s" not in text
    match = _RELATIVE.fullmatch(text)
    if not match or "%s" in text:
        return False
    path = match["path"]
    if names_file(path) and path.count("(") == path.count(")"):
        first_word = path.partition(" ")[0]
        return first_word == path or ("/" in first_word and "://" not in path[len(first_word) :])
    if " " in path or "(" in path:
        return False
    if text.startswith(("/", "./", "../")) and "?" in text:
        return "=" in text
    if path.startswith("www."):
        return path.count(".") > 1
    if path.startswith("/"):
        return bool(_WORDY_PATH.match(path)) and not path.endswith((".", "-", "_", "="))
    return "/" in path and "=" in text[len(path) :]


def names_file(path: str) -> bool:
    """Whether a path ends in a name with an extension that is usual on the web."""
    folder, _, name = path.partition(";")[0].rpartition("/")
    stem, _, extension = name.rpartition(".")
    extension = extension.lower()
    known = _EXTENSION.fullmatch(extension) or (folder and extension in _PATH_EXTENSIONS)
    return bool(known and stem) and not stem.startswith((".", "-", "@"))


def _with_scheme(text: str) -> str:
    return f"http://{text}" if text.startswith("www.") and not names_file(text.partition("/")[0]) else text


def _trim(url: str) -> str:
    """Without the punctuation of the sentence around it."""
    url = url.rstrip(".,;:!?]")
    return url.rstrip(").,") if url.count(")") > url.count("(") else url
