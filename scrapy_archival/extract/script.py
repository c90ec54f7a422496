"""JavaScript and JSON: the modules and workers that a script loads, and guesses from its other strings."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from scrapy_archival.extract.document import Document, Reference
from scrapy_archival.extract.guess import guesses, names_file
from scrapy_archival.urls import path_of

_MODULE = "script/import"
_MAX_ESCAPE_LAYERS = 3
_LOOK_AROUND = 48
_MAX_JOINED_FOLDERS = 2
_MAX_JOINED_NAMES = 200

# Comments and regular expressions are matched only so that the quotes in them start no string.
_TOKEN = re.compile(
    r"""
    "(?:[^"\\\n]++|\\\r?.)*+"?
    |'(?:[^'\\\n]++|\\\r?.)*+'?
    |`(?:[^`\\]++|\\.)*+`?
    |/(?<![:"'\\]/)(?:/[^\n\r]*+|\*(?:[^*]++|\*(?!/))*+(?:\*/)?)
    |/(?:(?<=[(,=:\[!&|?{;]/)|(?<=[(,=:!&|?]\ /)|(?<==>/)|(?<=return/)|(?<=return\ /))(?!/)
        (?:[^/\\\[\n]++|\\.|\[(?:[^\]\\\n]++|\\.)*+\]?)*+/?
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|u\{([0-9a-fA-F]{1,5})\}|(\r?.))", re.DOTALL)
_ESCAPED_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "\n": "", "\r\n": ""}
_SPECIFIER = re.compile(r"\.{0,2}/|https?://")
_FOLDER = re.compile(r"""(?:^|['"(])([\w./-]++)(?<=\w\w/)\Z""")
_PLAIN_ADDRESS = re.compile(r"[\w./?~%][^\s<>{}\"'\\]*+(?<![=&?:])(?<!//)")
_BEFORE_MODULE = ("from", "import", "import(")
_BEFORE_WORKER = ("Worker(", "importScripts(", "serviceWorker.register(", "orklet.addModule(")
_BEFORE_ADDRESS = (
    *("location=", "location.href=", "location.assign(", "location.replace(", "window.open("),
    *("fetch(", ".src=", '"GET",', "'GET',", "getJSON(", "getScript("),
)
_MANIFEST_HOPS = {"src": "E", "start_url": "L", "url": "L"}


def extract_javascript(document: Document) -> None:
    if document.kind != "javascript":
        return
    # A script's requests are relative to the page that runs it, but its imports are relative to itself.
    candidate = document.capture.candidate
    page = candidate.via if candidate.hops.endswith(("E", "X")) else ""
    path = path_of(document.url)
    for reference, hop, context in references(document.text, "script"):
        if context == _MODULE or reference.startswith(("./", "../")):
            document.add(reference, hop, context)
        if context != _MODULE:
            document.add(reference, hop, context, page)
            # Bundlers name their files from the root of the build: "assets/a.css" in /app/assets/main.js.
            folder, slash, _ = reference.partition("/")
            if folder and slash and f"/{folder}/" in path and names_file(reference):
                document.add(f"{path.rpartition(f'/{folder}/')[0]}/{reference}", hop, context)


def extract_json(document: Document) -> None:
    if document.kind == "json" and document.guess:
        document.add_all(references(document.text, "json"))


def extract_manifest(document: Document) -> None:
    """A web app manifest, which is known by its members, as it is often served as plain JSON."""
    if document.kind != "json" or not ('"icons"' in document.text or '"start_url"' in document.text):
        return

    def read(members: list[tuple[str, object]]) -> None:
        for key, value in members:
            if key in _MANIFEST_HOPS and isinstance(value, str):
                document.add(value, _MANIFEST_HOPS[key], f"manifest/{key}")

    json.loads(document.text, object_pairs_hook=read)


def import_map_references(text: str) -> Iterator[Reference]:
    for match in _TOKEN.finditer(text):
        address = _unescape(match[0][1:-1])
        # Values, not keys; and one that ends in a slash is a prefix for other addresses.
        if _before(text, match).endswith(":") and _SPECIFIER.match(address) and not address.endswith("/"):
            yield address, "E", _MODULE


def references(text: str, context: str) -> Iterator[Reference]:
    folders: dict[str, None] = {}
    names: list[str] = []
    for reference in _string_references(text, context, folders):
        yield reference
        if reference[1] == "X" and "/" not in reference[0] and len(names) < _MAX_JOINED_NAMES:
            names.append(reference[0])
    # Slide shows and the like join a list of file names to a folder. With many folders, most pairs would be false.
    if len(folders) <= _MAX_JOINED_FOLDERS:
        yield from ((folder + name, "X", context) for folder in folders for name in names if names_file(name))


def _string_references(text: str, context: str, folders: dict[str, None]) -> Iterator[Reference]:
    """Strings that end in a folder are put in *folders*."""
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token[0] == "/" or len(token) < 3:
            continue
        value = _unescape(token[1:].removesuffix(token[0]))
        before = _before(text, match)
        after = text[match.end() : match.end() + _LOOK_AROUND].lstrip()
        is_whole = not after.startswith("+") and "${" not in value
        if before.endswith(_BEFORE_MODULE):
            if is_whole and _SPECIFIER.match(value):  # A bare name is looked up in the page's import map.
                yield value, "E", _MODULE
        elif is_whole and before.endswith("URL(") and after.lstrip(", ").startswith("import.meta.url"):
            yield value, "E", _MODULE
        elif is_whole and before.endswith(_BEFORE_WORKER):
            yield value, "E", context
        elif is_whole and before.endswith(_BEFORE_ADDRESS) and _PLAIN_ADDRESS.fullmatch(value):
            yield value, "X", context
        elif "/" in value or "." in value:
            if value.endswith("/") and (folder := _FOLDER.search(value)):
                folders[folder[1]] = None
            for guess in guesses(value, context):
                # The start of an address that is still being put together, as in "/user/" + id, names nothing.
                if is_whole or not value.endswith(guess[0]) or names_file(guess[0].partition("?")[0]):
                    yield guess


def _before(text: str, match: re.Match[str]) -> str:
    """The code that leads up to a token, without its white space."""
    return "".join(text[max(0, match.start() - _LOOK_AROUND) : match.start()].split())


def _unescape(text: str) -> str:
    """Undo the escapes of a string, and of any strings that are quoted in it."""
    for _ in range(_MAX_ESCAPE_LAYERS):
        if "\\" not in text:
            break
        # The round trip joins surrogate pairs.
        text = _ESCAPE.sub(_character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _character(match: re.Match[str]) -> str:
    if match[4]:
        return _ESCAPED_LETTERS.get(match[4], match[4])
    return chr(int(match[1] or match[2] or match[3], 16))
