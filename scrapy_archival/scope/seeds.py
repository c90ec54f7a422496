"""The ``seeds`` argument: URLs, a file, standard input, or a resource in a package."""

from __future__ import annotations

import gzip
import hashlib
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import resources
from pathlib import Path
from typing import IO, cast

from w3lib.encoding import read_bom

from scrapy_archival.content import GZIP_MAGIC
from scrapy_archival.errors import ArchiveError
from scrapy_archival.logins.masking import mask_url
from scrapy_archival.scope.pipes import Pipe, killable
from scrapy_archival.scope.seed_lines import (
    BARE_HOST,
    SCHEME,
    BadLine,
    Directive,
    Entry,
    Seed,
    SeedReader,
    parse_entry,
)
from scrapy_archival.urls import authority, is_address, suffix_list

__all__ = ["BadLine", "Directive", "Seed", "job_name", "read_seeds", "seeds_fingerprint"]

_STDIN = "-"
_PACKAGE = "package:"
_MAX_LINE = 1 << 20
# Top-level domains that are more often the ending of a file's name.
_FILE_ENDINGS = (".md", ".zip", ".py", ".sh")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_seeds(argument: str) -> Iterator[Entry]:
    """Stream what *argument* holds. A missing file is reported by the call, before anything is read."""
    if _is_urls(argument):
        return (parse_entry(text, number) for number, text in enumerate(_split_urls(argument), 1))
    may_be_table = argument.lower().removesuffix(".gz").endswith((".csv", ".tsv"))
    return iter(SeedReader(_read_lines(argument), may_be_table))


def job_name(argument: str) -> str:
    """A name for the job's directory, the same whenever the same seeds are asked for."""
    if _is_urls(argument):
        entries = [entry for entry in read_seeds(argument) if not isinstance(entry, BadLine)]
        label = next((authority(entry.url) for entry in entries if isinstance(entry, Seed)), "")
        identity = repr(sorted({entry.url if isinstance(entry, Seed) else repr(tuple(entry)) for entry in entries}))
    elif _is_stream(argument):
        raise ArchiveError("Seeds from standard input or a pipe cannot name the job; add -s ARCHIVE_NAME=some-name")
    else:
        label = Path(argument.removesuffix(".gz")).stem
        identity = argument if argument.startswith(_PACKAGE) else str(_path(argument).resolve())
    label = re.sub(r"[^a-z0-9.]+", "-", label.lower())[:40].strip(".-") or "seeds"
    return f"{label}-{hashlib.sha256(identity.encode(errors='surrogatepass')).hexdigest()[:8]}"


def seeds_fingerprint(argument: str) -> str | None:
    """A digest that changes when the seeds do; ``None`` if they can be read only once."""
    if _is_urls(argument):
        # A stored digest of a password would let it be guessed.
        entries = [entry.url if isinstance(entry, Seed) else entry for entry in read_seeds(argument)]
        return hashlib.sha256(ascii(entries).encode()).hexdigest()
    if _is_stream(argument):
        return None
    with _opened(argument) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _path(argument: str) -> Path:
    return Path(argument).expanduser() if argument.startswith("~/") else Path(argument)


def _is_stream(argument: str) -> bool:
    return argument == _STDIN or not (argument.startswith(_PACKAGE) or _path(argument).is_file())


def _is_urls(argument: str) -> bool:
    """Whether the argument is URLs itself, as opposed to naming something that can be read."""
    text = argument.strip()
    if not text.strip(", "):
        raise ArchiveError("No seeds were given; add -a seeds=https://example.org/ or -a seeds=FILE")
    if argument == _STDIN or argument.startswith(_PACKAGE):
        return False
    if SCHEME.match(text.lstrip("+-")):
        return True
    try:
        if _path(argument).exists() and not _path(argument).is_dir():
            return False
    except (OSError, ValueError):  # A list of hosts can be too long for a file's name.
        pass
    if "://" in text or _is_host(re.split(r"[,\s]", text.lstrip("+-"))[0]):
        return True
    raise ArchiveError(
        f"There is no seeds file {mask_url(text)[:200]!r} (from {Path.cwd()}); "
        "check the path or, for a site, start with http://"
    )


def _is_host(text: str) -> bool:
    """Whether *text* starts with what can only be a host: ``example.org``, but not ``seeds.txt``."""
    if not (match := BARE_HOST.match(text)):
        return False
    host = match["host"].lower()
    if match["port"] or host == "localhost" or is_address(host):
        return True
    return not text.endswith(tuple(e for e in _FILE_ENDINGS if host.endswith(e))) and bool(suffix_list()(host).suffix)


def _split_urls(argument: str) -> Iterator[str]:
    """Split at the commas and spaces that a new seed follows. Any other comma is part of its URL."""
    first, *rest = re.split(r"([,\s]+)", argument.strip(", \t\r\n"))
    parts, in_query = [first], "?" in first
    for separator, piece in zip(rest[::2], rest[1::2], strict=True):
        start = piece.lstrip("+-")
        is_url = re.match(r"[a-zA-Z]+://", start) or SCHEME.match(start)
        # A query may well list hosts.
        if is_url or not _has_path(parts[0]) or (_is_host(start) and not (in_query and separator == ",")):
            yield "".join(parts)
            parts, in_query = [piece], "?" in piece
        else:
            parts += separator, piece
            in_query = in_query or "?" in piece
    yield "".join(parts)


def _has_path(text: str) -> bool:
    """Whether *text* has come to a part in which commas may stand: a path, a query, a password or a SURT."""
    return bool(re.search(r"[/?(]|:\D", SCHEME.sub("", text[:1000], 1)))


@contextmanager
def _opened(argument: str) -> Iterator[io.BufferedReader]:
    try:
        with _open(argument) as file:
            reader = cast(io.BufferedReader, file)
            yield io.BufferedReader(Pipe(reader)) if _is_stream(argument) else reader
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise ArchiveError(
            f"Cannot read the seeds in {argument!r} ({reason}); check that it is there and whole"
        ) from None


def _open(argument: str) -> IO[bytes] | nullcontext[IO[bytes]]:
    if argument == _STDIN:
        return nullcontext(sys.stdin.buffer)
    if not argument.startswith(_PACKAGE):
        with killable() if _is_stream(argument) else nullcontext():  # A named pipe waits for its writer.
            return _path(argument).open("rb")
    module, _, resource = argument.removeprefix(_PACKAGE).partition("/")
    try:
        return resources.files(module).joinpath(resource).open("rb")
    except (ImportError, TypeError, ValueError):
        raise ArchiveError(f"There is no package {module!r} to read seeds from; write package:NAME/FILE") from None


def _read_lines(argument: str) -> Iterator[str]:
    with _opened(argument) as file:
        stream = cast(io.BufferedReader, gzip.open(file)) if file.peek(2).startswith(GZIP_MAGIC) else file  # noqa: SIM115
        start = stream.peek(4)
        if start.startswith(_WORKBOOKS):
            raise ArchiveError(f"{argument!r} is a workbook or a zip file; save the seeds as CSV or plain text")
        text = io.TextIOWrapper(stream, read_bom(start)[0] or "utf-8", errors="replace")
        while line := text.readline(_MAX_LINE):
            if len(line) == _MAX_LINE:
                raise ArchiveError(f"{argument!r} has a line of over a million characters; put one URL on each line")
            yield line.removeprefix("\ufeff")
