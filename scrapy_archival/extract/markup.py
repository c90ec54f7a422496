"""The syntax that HTML and XML share: tags, attributes and character references.

Whatever these patterns begin to read they consume, closed or not. So nothing is read twice, and time is linear.
"""

from __future__ import annotations

import html
import re
from html.entities import html5

SPACE = "\t\n\f\r "
#: What follows a tag's name, up to its ``>``. A quote counts only at the start of a value.
ATTRIBUTES = rf"""(?:[^>=]++|=[{SPACE}]*+(?:"[^"]*+"?|'[^']*+'?|[^{SPACE}>]*+))*+"""
#: What follows the ``<`` of a comment.
COMMENT = r"!--(?:-?>|(?:[^-]++|-(?!-!?>))*+(?:--!?>)?)"

_NAME = re.compile(rf"[^{SPACE}/>]*")
_ATTRIBUTE = re.compile(
    rf"""([^{SPACE}/>=]++)(?:[{SPACE}]*+=[{SPACE}]*+(?:"([^"]*+)"?|'([^']*+)'?|([^{SPACE}>]*+)))?"""
)
_CHARACTER = re.compile(r"&(?:#[0-9]{1,20};?|#[xX][0-9a-fA-F]{1,20};?|([a-zA-Z0-9]++(?:;|(?!=))))")


def parse_tag(tag: str) -> tuple[str, dict[str, str]]:
    """The name and attributes of a tag given without its angle brackets. Names are in lower case."""
    name = match[0] if (match := _NAME.match(tag)) else ""
    attributes: dict[str, str] = {}
    for match in _ATTRIBUTE.finditer(tag, len(name)):
        attributes.setdefault(match[1].lower(), unescape(match[2] or match[3] or match[4] or ""))
    return name.lower(), attributes


def unescape(value: str) -> str:
    """Replace character references as in an attribute, where ``&copy=2`` is not one."""
    return _CHARACTER.sub(_character, value) if "&" in value else value


def _character(match: re.Match[str]) -> str:
    return html5.get(match[1], match[0]) if match[1] else html.unescape(match[0])
