"""Style sheets, read by the token rules of CSS Syntax Level 3."""

from __future__ import annotations

import re
from collections.abc import Iterator

from scrapy_archival.extract.document import Document, Reference
from scrapy_archival.extract.markup import SPACE

_ESCAPED = rf"\\(?:[0-9a-fA-F]{{1,6}}(?:\r\n|[{SPACE}])?|\r\n|.|\Z)"
_ESCAPE = re.compile(_ESCAPED, re.DOTALL)
_NAME = rf"(?:[\w\x80-\U0010ffff-]++|{_ESCAPED})"
_TOKEN = re.compile(
    rf"""
    /\*(?:[^*]++|\*(?!/))*+(?:\*/)?
    |"(?P<double>(?:[^"\\\n\r\f]++|{_ESCAPED})*+)(?:"|\Z|(?P<broken>))
    |'(?P<single>(?:[^'\\\n\r\f]++|{_ESCAPED})*+)(?:'|\Z|(?P<broken_too>))
    |@(?P<rule>{_NAME}++)
    |(?P<function>{_NAME}*+)\(
    |(?P<end>[);{{}}])
    |(?:{_NAME}++(?!\()|[^\w\x80-\U0010ffff/"'@()\\;{{}}-]++){{1,200}}+
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_UNQUOTED_URL = re.compile(rf"""[{SPACE}]*+(?!["'])((?:[^)\\]++|{_ESCAPED})*+)\)?""", re.DOTALL)
_BAD_URL = re.compile(rf"""["'({SPACE}]""")
_LOADING_FUNCTIONS = frozenset(("url", "src", "image", "image-set", "-webkit-image-set"))


def extract(document: Document) -> None:
    if document.kind == "css":
        document.add_all(references(document.text, "css"))


def references(text: str, context: str) -> Iterator[Reference]:
    if "(" in text or "@" in text:
        for address in _addresses(text):
            address = address.strip(SPACE)
            if address and not address.startswith(("#", "data:")):
                yield address, "E", context


def _addresses(text: str) -> Iterator[str]:
    functions: list[bool] = []  # For each open bracket, whether a string directly inside it is an address
    rule = ""
    position = 0
    while match := _TOKEN.search(text, position):
        position = match.end()
        kind = match.lastgroup
        if kind in ("double", "single"):
            if rule != "namespace" and (functions[-1] if functions else rule == "import"):
                yield _unescape(match[kind])
        elif kind == "rule":
            rule = _unescape(match[kind]).lower()
        elif kind == "function":
            name = _unescape(match[kind]).lower()
            if name == "url" and (url := _UNQUOTED_URL.match(text, position)):
                position = url.end()
                if rule != "namespace" and not _BAD_URL.search(_ESCAPE.sub("_", url[1]).rstrip(SPACE)):
                    yield _unescape(url[1])
            else:
                functions.append(name in _LOADING_FUNCTIONS)
        elif kind == "end":
            if match[kind] == ")":
                del functions[-1:]
            else:
                functions.clear()
                rule = ""


def _unescape(text: str) -> str:
    return _ESCAPE.sub(_character, text) if "\\" in text else text


def _character(match: re.Match[str]) -> str:
    escaped = match[0][1:]
    if not escaped or escaped[0] in "\n\r\f":
        return ""
    if escaped[0] not in "0123456789abcdefABCDEF":
        return escaped
    code = int(escaped, 16)
    return chr(code) if 0 < code < 0xD800 or 0xE000 <= code <= 0x10FFFF else "\ufffd"
