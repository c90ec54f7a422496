"""Which parts of an HTML or SVG element are links, and of what sort."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from scrapy_archival.extract import css, script
from scrapy_archival.extract.document import Reference
from scrapy_archival.extract.guess import guesses, is_likely_url
from scrapy_archival.extract.markup import SPACE

#: In place of a hop, for what is said about the whole page.
BASE, ROBOTS, NOTE = DIRECTIVES = ("base", "robots", "note")

CSS_ATTRIBUTES = ("style", "fill", "stroke", "filter", "mask", "clip-path", "cursor", "marker")
_HOPS = {
    **dict.fromkeys(("src", "lowsrc", "dynsrc", "background", "poster", "manifest", "usemap", "icon"), "E"),
    **dict.fromkeys(("component-url", "renderer-url"), "E"),  # The scripts of Astro's islands
    **dict.fromkeys(("cite", "longdesc"), "L"),
}
#: Every attribute that is read below starts with one of these. Tags with none are never parsed.
LINK_ATTRIBUTE_PREFIXES = (
    *_HOPS,
    *CSS_ATTRIBUTES,
    *("href", "data", "on", "content", "value", "action", "formaction", "imagesrcset", "flashvars"),
    *("code", "archive", "classid", "lazy", "original", "ng-", "hx-"),
)

_SVG_LOADERS = re.compile(
    r"image|use|feimage|script|pattern|\w+gradient|filter|textpath|mpath|tref|cursor|font-face-uri|\?xml-stylesheet"
)
_EMBED_RELATIONS = re.compile(r"stylesheet|icon|preload|prefetch|manifest|image|compression-dictionary")
_HINT_RELATIONS = frozenset(("dns-prefetch", "preconnect", "pingback", "webmention", "profile"))
_MEDIA_META = re.compile(
    r"(?:og|twitter):(?:image|video|audio|player:stream)(?::url|:secure_url|:src)?|msapplication-\w*(?:image|logo)"
    r"|thumbnail(?:url)?|image"
)
_LAZY = re.compile(
    r"(?:data-?|lazy-?|ng-)(?:[\w-]*(?:src|srcset|bgset)(?:-[\w-]+)?|(?:lazy-?)?(?:original(?:-set)?|lazy(?:load)?|bg"
    r"|background(?:-image)?|poster|image|img|thumb))|original"
)
_SRCSET_CANDIDATE = re.compile(rf"[^{SPACE},][^{SPACE}]*+(?:(?<=,)|(?=([{SPACE}]))(?:[^,(]++|\([^)]*+\)?)*+|\Z)")
_LIST_SIGN = re.compile(rf",[{SPACE}]|[{SPACE}][\d.]++[wx](?:,|\Z)")
_PLACEHOLDER = re.compile(r"\{|<%")
_REFRESH = re.compile(
    rf"""[{SPACE}]*+(?:[\d.]++(?=[{SPACE};,])|(?=;|url))[{SPACE}]*+[;,]?[{SPACE}]*+(?:url[{SPACE}]*+=[{SPACE}]*+)?"""
    r"""(?:"([^"]*)|'([^']*)|(.*))""",
    re.IGNORECASE | re.DOTALL,
)


def references(name: str, attributes: dict[str, str], text: str) -> Iterator[Reference]:
    """The references in an element. *text* is the content of a script or style."""
    if name == "base":
        if "href" in attributes:
            yield attributes["href"], BASE, ""
        return
    for attribute, value in attributes.items():
        if attribute.startswith(LINK_ATTRIBUTE_PREFIXES) or attribute.endswith(":href"):
            yield from _attribute(name, attribute, value, attributes)
    if name == "style":
        yield from css.references(text, "style")
    elif name == "script":
        is_import_map = attributes.get("type", "").strip().lower() == "importmap"
        yield from script.import_map_references(text) if is_import_map else script.references(text, "script")


def address(value: str, hop: str, context: str) -> Iterator[Reference]:
    """The reference in an attribute that holds one URL."""
    value = value.strip(SPACE)
    if value[:11].lower() == "javascript:":
        yield from script.references(unquote(value[11:]), context)
    elif hop == "L" or (value and not value.startswith(("#", "data:"))):
        yield value, hop, context


def srcset(value: str, context: str) -> Iterator[Reference]:
    for match in _SRCSET_CANDIDATE.finditer(value):
        end = match.start(1) if match[1] else match.end()
        yield from address(value[match.start() : end].rstrip(","), "E", context)


def refresh_target(value: str) -> str:
    """Where a ``Refresh`` header or its ``<meta>`` leads; empty if nowhere."""
    match = _REFRESH.match(value)
    return (match[1] or match[2] or match[3] or "").strip(SPACE) if match else ""


def relation_hop(relations: str) -> str:
    """The hop of a ``<link>`` or ``Link`` header with this ``rel``; empty if it names nothing to fetch."""
    names = " ".join(name for name in relations.lower().split() if name not in _HINT_RELATIONS)
    if _EMBED_RELATIONS.search(names):
        return "E"
    return "M" if names == "sitemap" else "L" if names else ""


def _attribute(name: str, attribute: str, value: str, attributes: dict[str, str]) -> Iterator[Reference]:
    context = f"{name[:40]}/@{attribute[:40]}"
    if hop := _address_hop(name, attribute, attributes):
        yield from address(value, hop, context)
    elif attribute in ("srcset", "imagesrcset"):
        yield from srcset(value, context)
    elif attribute.startswith(CSS_ATTRIBUTES):
        yield from css.references(value, context)
    elif attribute.startswith("on"):
        yield from script.references(value, context)
    elif attribute == "content" and name == "meta":
        yield from _meta(value, attributes, context)
    elif attribute == "flashvars":
        yield from _flash_variables(value, context)
    elif attribute == "value" and name == "param":
        yield from _parameter(attributes.get("name", "").lower(), value, context)
    elif name in ("object", "applet") and attribute in ("data", "code", "archive", "classid"):
        yield from _plugin_files(attribute, value, attributes.get("codebase", ""), context)
    elif _LAZY.fullmatch(attribute) and not _PLACEHOLDER.search(value):
        yield from _lazy(attribute, value, context)
    elif attribute in ("data-href", "ng-href", "hx-get") and _could_be_address(value) and "{" not in value:
        yield from address(value, "L", context)
    elif attribute.startswith("data") or attribute in ("value", "content"):
        yield from _data(value, context)


def _address_hop(name: str, attribute: str, attributes: dict[str, str]) -> str:
    if attribute == "href" or attribute.endswith(":href"):
        if name == "link":
            return relation_hop(attributes.get("rel") or attributes.get("itemprop", ""))
        return "E" if _SVG_LOADERS.fullmatch(name) else "L"
    if attribute == "formaction" or (attribute == "action" and name == "form"):
        method = attributes.get(attribute.replace("action", "method"), "")
        return "" if method.strip().lower() in ("post", "dialog") else "L"
    if attribute == "icon" and name not in ("command", "menuitem"):
        return ""
    return _HOPS.get(attribute, "")


def _meta(value: str, attributes: dict[str, str], context: str) -> Iterator[Reference]:
    key = (attributes.get("property") or attributes.get("name") or attributes.get("itemprop", "")).strip().lower()
    value = value.strip(SPACE)
    if attributes.get("http-equiv", "").strip().lower() == "refresh":
        yield from address(refresh_target(value), "R", context)
    elif key == "robots":
        yield value, ROBOTS, ""
    elif _MEDIA_META.fullmatch(key) and _could_be_address(value):
        yield from address(value, "E", context)
    elif is_likely_url(value) and "/" in value:  # Without a slash it is a name, such as "Node.js".
        yield value, "X", context


def _parameter(name: str, value: str, context: str) -> Iterator[Reference]:
    if name == "flashvars":
        yield from _flash_variables(value, context)
    elif name in ("movie", "src", "url", "filename", "data"):
        yield from address(value, "E", context)
    else:
        yield from guesses(value, context)


def _flash_variables(value: str, context: str) -> Iterator[Reference]:
    for pair in value.split("&"):
        yield from guesses(unquote(pair.partition("=")[2]), context)


def _plugin_files(attribute: str, value: str, codebase: str, context: str) -> Iterator[Reference]:
    if attribute == "code":
        value = value.removesuffix(".class").replace(".", "/") + ".class"
    # An ActiveX control's codebase is its installer, not a folder.
    folder = codebase.rstrip("/") + "/" if codebase and ".cab" not in codebase and len(codebase) < 2000 else ""
    for file in re.split(r"[\s,]+", value) if attribute == "archive" else [value]:
        if file and not (attribute == "classid" and ":" in file):
            yield from address(file if file.startswith("/") or ":" in file else folder + file, "E", context)


def _lazy(attribute: str, value: str, context: str) -> Iterator[Reference]:
    """Attributes that a script copies into ``src``, ``srcset`` or a style once the element comes into view."""
    if "url(" in value:
        yield from css.references(value, context)
    elif value.startswith("["):
        yield from _data(value, context)
    elif _could_be_address(value):
        is_list = attribute.endswith("set") or _LIST_SIGN.search(value)
        yield from srcset(value, context) if is_list else address(value, "E", context)


def _data(value: str, context: str) -> Iterator[Reference]:
    value = value.strip(SPACE)
    return script.references(value, context) if value.startswith(("{", "[")) else guesses(value, context)


def _could_be_address(value: str) -> bool:
    """Tells ``a.png`` and ``/thumb`` from ``true`` and ``1.5``."""
    return "/" in value or "?" in value or bool(re.search(r"\.[a-zA-Z]", value))
