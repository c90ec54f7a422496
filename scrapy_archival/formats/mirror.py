"""A tree of decoded files, laid out as Wget would.

A file's path depends on its URL alone, and no two URLs share one on any disk. A name is either *plain*, when it can
stand for only one spelling in a URL, or it ends in ``~`` and a hash of what it stands for, as no plain name does.
Plain names with an extension are kept for files and the others for folders, so a file is never in a folder's way.
"""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from hashlib import blake2b
from urllib.parse import quote, unquote

from scrapy_archival.content import decoded_chunks
from scrapy_archival.formats.outputs import Outputs
from scrapy_archival.model import Capture
from scrapy_archival.urls import is_address

MAX_NAME = 110  #: Bytes. A host, the folder for long paths and a file must fit in a path.
MAX_PATH = 230  #: Bytes. Leaves room for a short root within the 260 characters of Windows.

_INDEX = "index.html"
_LONG_FOLDER = "LONG"
_FREE_DECODED_SIZE = 32 << 20
_MAX_EXPANSION = 200

_URL = re.compile(r"(https?|ftp)://([^/?]*)/?([^?]*)(\?.*)?", re.DOTALL)
_AUTHORITY = re.compile(r"([a-z0-9_.-]+)(?::([0-9]+))?")
_EXTENSION = re.compile(r"\.(?=[0-9]*[A-Za-z])[A-Za-z0-9]{1,7}\Z")
_WHOLE_RANGE = re.compile(r"bytes 0-[0-9]+/([0-9]+)")
_UNESCAPED = "!$&'()+,;=@[]"
_UNSAFE = re.compile(
    r"""
      [<>:"/\\|?*]                                      # Refused by Windows
    | ^[. ] | [. ]\Z | ^\Z                              # Hidden, special (.git, ..) or trimmed
    | ~(?=[0-9]|[0-9a-f]{16})                           # A short name of Windows, or one of our hashes
    | ^(?=(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³])\ *(?:\.|\Z))  # A device of Windows
    | [\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]  # Ignored by some disks
    """,
    re.VERBOSE | re.IGNORECASE,
)


class MirrorWriter:
    def write(self, capture: Capture, outputs: Outputs) -> bool:
        path = mirror_path(capture.url)
        if path is None or not _is_content(capture):
            return False
        room = max(_FREE_DECODED_SIZE, _MAX_EXPANSION * capture.payload.size)
        with outputs.stage(f"mirror/{path}") as file:
            for chunk in decoded_chunks(capture):
                room -= len(chunk)
                if room < 0:  # A decompression bomb. As it was sent it is small, and nothing is lost.
                    file.seek(0)
                    file.truncate()
                    file.writelines(capture.payload.chunks())
                    capture.annotations.append("mirrorNotDecoded")
                    break
                file.write(chunk)
        return True


def _is_content(capture: Capture) -> bool:
    """Whether this is what the URL holds, and so may replace the file of an earlier capture."""
    if capture.is_http and capture.request and not capture.request.startswith(b"GET "):
        return False
    if capture.status == 206:
        match = _WHOLE_RANGE.fullmatch(capture.header("content-range"))
        return match is not None and match[1] == str(capture.payload.size)
    return capture.payload.size > 0 or capture.status == 200


def mirror_path(url: str) -> str | None:
    """The path of *url* below the mirror's root; ``None`` unless its scheme is http, https or ftp."""
    match = _URL.fullmatch(url)
    if not match:
        return None
    scheme, authority, path, query = match.groups("")
    *folders, last = path.split("/")
    host = _host_name(scheme, authority)
    if len(folders) < MAX_PATH:
        file = _plain_file_name(last, query) or _hashed_file_name(url, last, query)
        whole = "/".join([host, *map(_folder_name, folders), file])
        if len(whole.encode()) <= MAX_PATH:
            return whole
    return f"{host}/{_LONG_FOLDER}/{_hashed_file_name(url, last, query)}"


@lru_cache(maxsize=1024)
def _host_name(scheme: str, authority: str) -> str:
    """The host, then any unusual scheme and any port: ``example.org+http+8080``."""
    if match := _AUTHORITY.fullmatch(authority):
        host, port = match.groups("")
        usual_scheme = "http" if "." not in host or is_address(host) else "https"
        name = "+".join(filter(None, (host, "" if scheme == usual_scheme else scheme, port)))
        if _plain(name):
            return name
    return _hashed(authority.rpartition("@")[2], f"{scheme}://{authority}")


def _folder_name(segment: str) -> str:
    name = _plain(segment)
    return name if name and not _EXTENSION.search(name) else _hashed(unquote(segment), f"{segment}/")


def _plain_file_name(segment: str, query: str) -> str | None:
    if query or segment == _INDEX:
        return None
    name = _plain(segment or _INDEX)
    return name if name and _EXTENSION.search(name) else None


def _hashed_file_name(url: str, segment: str, query: str) -> str:
    name = unquote(segment or _INDEX)
    extension = match[0] if (match := _EXTENSION.search(name)) else ""
    return _hashed(name.removesuffix(extension) + unquote(query).replace("?", "@"), url, extension)


def _plain(segment: str) -> str | None:
    """The decoded *segment*, if it is safe, and no other that passes here gives a name that a disk takes for it."""
    name = unquote(segment)
    is_plain = (
        name.isprintable()
        and len(name.encode()) <= MAX_NAME
        and not _UNSAFE.search(name)
        and quote(name, _UNESCAPED) == segment
        and unicodedata.normalize("NFKC", name.upper().casefold()) == name
    )
    return name if is_plain else None


def _hashed(label: str, identity: str, extension: str = "") -> str:
    """*label* is for people to read; the hash of *identity* makes the name unique."""
    end = f"~{blake2b(identity.encode(errors='surrogatepass'), digest_size=8).hexdigest()}{extension}"
    printable = "".join([letter if letter.isprintable() else "_" for letter in label[:MAX_NAME]])
    return _UNSAFE.sub("_", printable).encode()[: MAX_NAME - len(end)].decode(errors="ignore") + end
