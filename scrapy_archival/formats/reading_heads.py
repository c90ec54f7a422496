"""The header of a WARC record, and the line that stands for one in an ARC file."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache

from scrapy_archival.formats.fields import one_word
from scrapy_archival.model import Place

#: The types of record that hold what a URL gave.
CAPTURE_TYPES = frozenset({"response", "revisit", "resource"})
FIELDS_TYPE = "application/warc-fields"

WARC_START = re.compile(rb"WARC/\d\.\d\d?\r?\n[\w-]{1,100}:")
WARC_HEAD = re.compile(rb"WARC/\d\.\d\d?[ \r]*\n(?:[^\r\n][^\n]*+\n){1,1000}+\r?\n")
# Stricter than what parse_arc takes, because it is searched for among the bytes of pages.
ARC_START = re.compile(
    rb"^[a-z]{2,10}:[^\n]{1,8000}? (?:\d{1,3}\.){3}\d{1,3} +\d{12,14} [^\n]{0,4000}?\d\r?\n", re.MULTILINE
)
ARC_LINE = re.compile(rb"[^\n]*+\n")

_FOLD = re.compile(r"\n[ \t]+")
_UNDECODED = re.compile("[\udc80-\udcff]")
_ARC_DATE = re.compile(r"\d{8,18}", re.ASCII)
_ARC_ADDRESS = re.compile(r"(?:\d+\.){3}\d+|[\da-fA-F]*:[\da-fA-F:.]*|-", re.ASCII)
_ARC_2_EXTRA_FIELDS = 5
_NOT_DIGITS = re.compile(r"[^0-9]+")
_EARLIEST = "19700101000000"


@dataclass(slots=True, eq=False)
class Record:
    """What is known of a record apart from its block. An ARC record is described in WARC's words."""

    head: bytes  #: The header as it is stored
    fields: dict[str, str]  #: The first value of each field, by lower-case name
    type: str  #: ``warcinfo`` for an ARC file's ``filedesc``
    url: str
    length: int  #: Of the block, as declared
    is_arc: bool = False
    flaws: list[str] = field(default_factory=list)  #: Departures from the format that lose nothing

    # Known once the block has been read.
    place: Place = Place("", 0, 0)  # noqa: RUF009  #: Its length is 0 if other records share the gzip member
    end: int = 0  #: The offset at which the file could end; 0 if this record would not then be whole
    damaged: bool = False  #: The block is not of the declared length

    @property
    def date(self) -> str:
        return self.fields.get("warc-date", "")

    @property
    def timestamp(self) -> str:
        return date_digits(self.date)

    @property
    def content_type(self) -> str:
        return self.fields.get("content-type", "")

    @property
    def is_http(self) -> bool:
        """Whether the block should begin with the head of an HTTP response."""
        return self.type in ("response", "revisit") and self.url[:6].lower().startswith(("http:", "https:"))


@lru_cache(maxsize=16)
def date_digits(date: str) -> str:
    """A date as ARC or WARC spells it, in 14 digits."""
    if len(date) >= 20 and date[10] == "T":
        digits = date[:19].replace("-", "").replace("T", "").replace(":", "")
        if len(digits) == 14 and digits.isdecimal():
            return digits
    digits = _NOT_DIGITS.sub("", date)[:14]
    return digits + _EARLIEST[len(digits) :]


@lru_cache(maxsize=16)
def date_seconds(date: str) -> float:
    """A date as ARC or WARC spells it, or the start of one, as Unix time. Zero if it is no date."""
    try:
        if "T" not in date:
            digits = date_digits(date)
            date = f"{digits[:8]}T{digits[8:]}"
        time = datetime.fromisoformat(date)
    except ValueError:
        return 0.0
    # The nudge keeps a float that is a hair under its millisecond from being written out as the one before.
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() + (4e-7 if time.microsecond else 0)


def parse_warc(head: bytes) -> Record | None:
    """*head* matches :data:`WARC_HEAD`."""
    text = _text(head)
    if _FOLD.search(text):
        text = _FOLD.sub(" ", text.replace("\r\n", "\n"))
    fields = {}
    for line in text.split("\n")[-3:0:-1]:
        name, _, value = line.partition(":")
        fields[name.lower()] = value.strip()
    length = fields.get("content-length", "")
    if not _is_length(length) or WARC_START.search(head, 1):  # The latter: half a header, then a whole one.
        return None
    url = one_word(bare_uri(fields.get("warc-target-uri", "")))
    return Record(head, fields, fields.get("warc-type", ""), url, int(length))


def bare_uri(uri: str) -> str:
    """WARC 1.0 can be read as asking for angle brackets, and Wget writes them."""
    return uri[1:-1] if uri[:1] == "<" and uri[-1] == ">" else uri


def parse_arc(line: bytes) -> Record | None:
    """Takes versions 1 and 2, and what crawlers of the 1990s wrote: spaces in URLs and types, and missing fields."""
    spaced = _text(line).rstrip().split(" ")
    words = [word for word in spaced if word]
    when = _date_position(words)
    if not when or not _is_length(words[-1]):
        return None
    has_address = when == 2 or (when > 2 and _ARC_ADDRESS.fullmatch(words[when - 1]))
    url = "%20".join(words[: when - 1 if has_address else when])
    described = words[when + 1 : -1]
    is_version_2 = len(described) > _ARC_2_EXTRA_FIELDS and described[-2].isdecimal()
    fields = {
        "warc-date": words[when],
        "warc-ip-address": words[when - 1] if has_address else "",
        "content-type": "".join(described[:-_ARC_2_EXTRA_FIELDS] if is_version_2 else described),
    }
    kind = "warcinfo" if url.startswith("filedesc:") else "response"
    record = Record(line, fields, kind, one_word(url), int(words[-1]), is_arc=True)
    if len(spaced) != (10 if is_version_2 else 5) or when != 2 or words != spaced or record.url != url:
        record.flaws.append("its header line has stray white space or lacks a field")
    if len(words[when]) != len(_EARLIEST):
        record.flaws.append("its date is not of 14 digits")
    return record


def _date_position(words: list[str]) -> int:
    """Which word is the date. A URL with spaces in it may hold long numbers too."""
    dates = [number for number in range(1, len(words) - 1) if _ARC_DATE.fullmatch(words[number])]
    for number in dates:
        if number > 1 and _ARC_ADDRESS.fullmatch(words[number - 1]):
            return number
    if len(words) < 4 or ":" not in words[0]:
        return 0
    return dates[-1] if dates else 2 if len(words) == 5 and _ARC_ADDRESS.fullmatch(words[1]) else 0


def _is_length(text: str) -> bool:
    return text.isdecimal() and len(text) < 20


def _text(data: bytes) -> str:
    """Bytes that are not UTF-8 are percent-encoded, as they would be in a request."""
    text = data.decode(errors="surrogateescape")
    return text if text.isascii() else _UNDECODED.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)
