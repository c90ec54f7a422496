"""The lines of a list of seeds, or the rows of a spreadsheet, as seeds and directives."""

from __future__ import annotations

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from scrapy_archival.errors import ArchiveError
from scrapy_archival.logins.masking import mask_url
from scrapy_archival.urls import MAX_URL_LENGTH, clean
from scrapy_archival.urls.surt import parse_prefix


class Seed(NamedTuple):
    url: str
    login: tuple[str, str] | None = None  #: The user name and password that were written in the URL


class Directive(NamedTuple):
    """A ``+`` or ``-`` line."""

    accept: bool
    prefix: str  #: A SURT prefix


class BadLine(NamedTuple):
    number: int
    text: str  #: Short, printable and without passwords
    reason: str


Entry = Seed | Directive | BadLine

SCHEME = re.compile(r"(?:https?|ftp)://|(?:whois|dns):", re.IGNORECASE)
# Not \w, which leaves out the combining marks that many scripts need.
_LETTER = r"[a-zA-Z\xa1-\u2fff\u3003-\U0010ffff]"
_LABEL = rf"(?:[0-9_-]|{_LETTER})++"
BARE_HOST = re.compile(
    r"(?://)?(?:(?!mailto:)[^\s/:@,;]+:[^\s/]*@)?"
    rf"(?P<host>(?:{_LABEL}[.。])+{_LETTER}{_LABEL}\.?|\d+(?:\.\d+){{3}}|\[[0-9a-fA-F:.]+\]"
    rf"|localhost|{_LETTER}{_LABEL}(?=:\d))(?P<port>:\d+)?(?=[/?#]|$)"
)
_CLEAN_AUTHORITY = re.compile(r"[a-z]+://(?:([^/]*)@)?(?:(?:[\w-]+\.)*[\w-]+\.?|\[[^/]*\])(?::\d+)?/")
_LOOKUP = re.compile(r"dns:[\w.:-]+|whois:(?://[\w.:\[\]-]+/)?(?:(?![/@#])[!-~])+", re.ASCII)
_COMMENT = re.compile(r"\s#.*")
_SPACED_FILE_NAME = re.compile(r"\S+/[^\s/,;]*[^\s/,;](?: [^\s:,;]+)+(?:\.\w{2,5}|/)")
_BLANKS = " \t\r\n\f\v\xa0\ufeff\u200b\u3000\x1a"
_QUOTES = {'""', "''", "<>", "“”"}
_DELIMITERS = "\t,;|"
_MAX_LINES_IN_A_ROW = 100
_MAX_ROW_LENGTH = 100_000
# Best first, for a sheet that has both "Site" and "URL".
_COLUMN_TITLES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:seed|start)[ _-]?ur[li]s?|ur[li]s?",
        r"seeds?",
        r"(?:web ?)?(?:sites?|address|pages?)|links?|domains?|host(?:name)?s?|home ?page",
        r"(?:[\w -]+[ _-])?(?:url|address)(?: [\w ()-]+)?",
    )
]


def parse_entry(text: str, number: int) -> Entry:
    """What one URL, host or directive, with nothing around it, stands for."""
    try:
        if "\ufffd" in text or "\0" in text:
            raise ArchiveError("not UTF-8 text; save the file as UTF-8")
        if len(text) > MAX_URL_LENGTH:
            raise ArchiveError(f"over {MAX_URL_LENGTH} characters; put each URL on a line of its own")
        if text.startswith(("+", "-")):
            if text[1:2].isspace():
                raise ArchiveError(f"a space follows {text[0]}; remove it for a directive, or the sign too for a seed")
            return Directive(text[0] == "+", parse_prefix(text[1:]))
        return _parse_seed(text)
    except ArchiveError as error:
        return _bad_line(number, text, str(error))


def _bad_line(number: int, text: str, reason: str) -> BadLine:
    shown = mask_url(text[:2000])[:200]
    return BadLine(number, "".join(c if c.isprintable() else "\ufffd" for c in shown), reason)


def _parse_seed(text: str) -> Seed:
    if not (scheme := SCHEME.match(text)):
        if not BARE_HOST.match(text):
            raise ArchiveError("not a host name, or a URL that starts with http, https, ftp, whois or dns")
        text = "http://" + text.removeprefix("//")
    elif not scheme[0].endswith("/"):
        return _parse_lookup(scheme[0].lower(), text[scheme.end() :])
    url = clean(text)
    if url is None or not (match := _CLEAN_AUTHORITY.match(url)):
        cure = "write / ? and # in a password as %2F %3F and %23" if "@" in text else "check its host name and port"
        raise ArchiveError(f"not a valid URL; {cure}")
    if match[1] is None:
        return Seed(url)
    user, _, password = match[1].partition(":")
    return Seed(url[: match.start(1)] + url[match.end(1) + 1 :], (unquote(user), unquote(password)))


def _parse_lookup(scheme: str, name: str) -> Seed:
    if "/" not in name and ":" not in name and (scheme == "dns:" or not name.isascii()):
        name = (clean(f"http://{name}/") or "").removeprefix("http://").removesuffix("/")
    if not _LOOKUP.fullmatch(scheme + name):
        raise ArchiveError(f"not a valid lookup; write {scheme}example.org")
    return Seed(scheme + name)


def _trimmed(text: str) -> str:
    text = text.strip(_BLANKS)
    return text[1:-1].strip(_BLANKS) if text[:1] + text[-1:] in _QUOTES else text


def _cells(line: str, delimiter: str) -> list[str]:
    return [_trimmed(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _addresses(cells: list[str]) -> list[str]:
    """The cells that hold seeds or directives. Beside a URL and other words, a bare host is a mere label."""
    found = [cell for cell in cells if BARE_HOST.match(cell.lstrip("+-")) or SCHEME.match(cell.lstrip("+-"))]
    if len(found) == len(cells):
        return found
    return [cell for cell in found if SCHEME.match(cell)] or found


def _read_cell(cell: str, number: int) -> list[Entry]:
    words = [word.rstrip(",;") for word in cell.split()]
    return [parse_entry(text, number) for text in (words if words[1:] and _addresses(words) == words else [cell])]


def _split_row(line: str) -> tuple[str, list[str]] | None:
    """The delimiter and cells of a row that has no titles to go by, if it is a row with a seed in it."""
    for delimiter in _DELIMITERS:
        if delimiter in line and len(cells := _cells(line, delimiter)) > 1 and _addresses(cells):
            return delimiter, cells
    return None


def _read_line(line: str, number: int) -> list[Entry]:
    if "#" in line:
        line = _COMMENT.sub("", line)
    text = _trimmed(line)
    entry = parse_entry(text, number)
    is_one_word = len(text.split(None, 1)) == 1 and '",' not in text
    if is_one_word and not isinstance(entry, BadLine):
        return [entry]
    # Several URLs, or a row pasted from a sheet without its titles.
    if len(entries := _read_cell(text, number)) > 1:
        return entries
    if not isinstance(entry, BadLine) and _SPACED_FILE_NAME.fullmatch(text):
        return [entry]
    if row := _split_row(line):
        return [entry for cell in _addresses(row[1]) for entry in _read_cell(cell, number)]
    if isinstance(entry, BadLine):
        return [entry]
    return [_bad_line(number, text, "has a space; write it as %20, or start a comment with #")]


class SeedReader:
    """Reads a plain list unless a title row or, if *may_be_table*, the first seed's row shows it to be a table."""

    def __init__(self, lines: Iterator[str], may_be_table: bool = False) -> None:
        self._lines = enumerate(lines, 1)
        self._put_back: deque[tuple[int, str]] = deque()
        self._may_be_table = may_be_table
        self._delimiter = ""
        self._width = 1
        self._columns: list[int] = []  # Those whose titles promise seeds, best first
        self._is_column_known = False
        self._has_begun = False

    def __iter__(self) -> Iterator[Entry]:
        for number, raw in self._remaining():
            line = raw.strip(_BLANKS)
            if not line.strip('",;|\t '):
                continue
            if len(line) > _MAX_ROW_LENGTH:
                yield parse_entry(line, number)
            elif (self._has_begun or not self._learn_shape(raw)) and not line.startswith(("#", '"#')):
                for entry in self._read_row(raw, number) if self._width > 1 else _read_line(line, number):
                    self._has_begun = self._has_begun or isinstance(entry, Seed)
                    yield entry

    def _remaining(self) -> Iterator[tuple[int, str]]:
        while item := self._put_back.popleft() if self._put_back else next(self._lines, None):
            yield item

    def _learn_shape(self, line: str) -> bool:
        """See what a line before the first seed says of the table. True if that is all that it says."""
        delimiter = max(_DELIMITERS, key=line.count)
        cells = _cells(line, delimiter)
        # A first column may be titled "#", but any other line that starts so is a comment.
        if cells[0].startswith("#") and cells[0] != "#":
            return False
        if row := _split_row(line):
            if self._may_be_table and not self._columns:
                self._delimiter, self._width = row[0], len(row[1])
            return False
        if columns := [n for title in _COLUMN_TITLES for n, cell in enumerate(cells) if title.fullmatch(cell)]:
            self._delimiter, self._width, self._columns = delimiter, len(cells), columns
            self._is_column_known = bool(_COLUMN_TITLES[0].fullmatch(cells[columns[0]]))
            return True
        return bool(re.fullmatch(r"sep=.", _trimmed(line)))  # Excel's hint

    def _read_row(self, line: str, number: int) -> list[Entry]:
        if line.count('"') % 2:
            line = self._completed(line)
        cells = _cells(line, self._delimiter)
        if len(cells) == 1:  # Such as a directive added by hand
            return _read_line(line.strip(_BLANKS), number)
        found = self._titled_cell(cells) if self._columns else _addresses(cells)
        if not any(found):
            return [_bad_line(number, line.strip(), "no URL where the other rows have one")]
        has_path = found[0].partition("//")[2].partition("/")[2]
        if any(cells[self._width :]) and has_path and self._delimiter != "\t" and found[0] + self._delimiter in line:
            return [_bad_line(number, line.strip(), "more cells than the other rows; put the URL in quotes")]
        return [entry for cell in found for entry in _read_cell(cell, number)]

    def _titled_cell(self, cells: list[str]) -> list[str]:
        """A column titled "Site" may hold mere names. The first row with a seed shows which one is meant."""
        first = self._columns[0]
        if not self._is_column_known and any(cells[first : first + 1]):
            titled = [column for column in self._columns if _addresses(cells[column : column + 1])]
            if found := titled or [column for column, cell in enumerate(cells) if SCHEME.match(cell)]:
                self._columns, self._is_column_known, first = found, True, found[0]
        return cells[first : first + 1]

    def _completed(self, line: str) -> str:
        """The row of which a quoted cell runs over several lines. A stray quote swallows nothing."""
        if re.search(r'(?:^|[\t,;|])"(?:[^"]|"")*+$', line):
            taken = []
            for item in islice(self._remaining(), _MAX_LINES_IN_A_ROW):
                taken.append(item)
                if '"' in item[1].replace('""', ""):
                    row = line + "".join(text for _, text in taken)
                    if re.match(r'(?:[^"]|"")*+"(?:[\t,;|]|$)', item[1]) and len(row) <= _MAX_ROW_LENGTH:
                        return row.replace("\n", " ")
                    break
            self._put_back.extendleft(reversed(taken))
        return line
