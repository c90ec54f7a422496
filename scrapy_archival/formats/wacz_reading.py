"""The inside of a WACZ file."""

from __future__ import annotations

import gzip
import hashlib
import json
import shutil
import struct
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.reading_streams import ArchiveFile

MANIFEST = "datapackage.json"
MANIFEST_DIGEST = "datapackage-digest.json"

_INDEX_SUFFIXES = (".cdx", ".cdxj", ".cdx.gz", ".cdxj.gz")
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends in the lengths of the name and the extra field that follow it.
# The last is for a member that is encrypted, or compressed in an unknown way.
_FAULTS = (BadZipFile, zlib.error, gzip.BadGzipFile, EOFError, struct.error, RuntimeError)


def packaged_files(path: Path) -> tuple[list[ArchiveFile], ArchiveFile | None]:
    """The archive files, and the index if there is just one."""
    with _opened(path) as package:
        members = [member for member in package.infolist() if not member.is_dir()]
        files = [_extent(package, path, member) for member in members if member.filename.startswith("archive/")]
        indexes = [m for m in members if m.filename.startswith("indexes/") and m.filename.endswith(_INDEX_SUFFIXES)]
        if len(indexes) != 1:
            return files, None
        return files, _unpacked(package, path, indexes[0], gunzip=indexes[0].filename.endswith(".gz"))


def package_problems(path: Path) -> Iterator[str]:
    """Where the members are not what the manifest says."""
    with _opened(path) as package:
        try:
            listed = {item["path"]: str(item["hash"]) for item in json.loads(package.read(MANIFEST))["resources"]}
            if MANIFEST_DIGEST in package.namelist():
                listed[MANIFEST] = str(json.loads(package.read(MANIFEST_DIGEST))["hash"])
        except (KeyError, TypeError, ValueError, *_FAULTS):
            yield f"{MANIFEST} is missing or unreadable"
            return
        for name, label in listed.items():
            if problem := _member_problem(package, name, label):
                yield f"{name} {problem}"
        for name in sorted(set(package.namelist()) - {*listed, MANIFEST, MANIFEST_DIGEST}):
            if not name.endswith("/"):
                yield f"{name} is not listed in {MANIFEST}"


def _member_problem(package: ZipFile, name: str, label: str) -> str:
    algorithm, _, wanted = label.rpartition(":")
    try:
        with package.open(name) as member:
            found = hashlib.file_digest(member, algorithm or "md5").hexdigest()  # type: ignore[call-overload]
    except KeyError:
        return "is listed but missing"
    except (ValueError, *_FAULTS) as error:
        return f"cannot be checked ({error})"
    return "" if found == wanted else "does not have the hash that is listed for it"


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as package:
            yield package
    except _FAULTS as error:
        raise ArchiveError(f"{path} is not a sound WACZ file ({error}). Use a whole copy, or pack it again.") from None


def _extent(package: ZipFile, path: Path, member: ZipInfo) -> ArchiveFile:
    """A member that is stored, as the format asks, is read where it lies."""
    if member.compress_type != ZIP_STORED:
        return _unpacked(package, path, member)
    with path.open("rb") as file:
        file.seek(member.header_offset)
        start = member.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size)))
    return ArchiveFile(path, *_names(path, member), member.file_size, start)


def _unpacked(package: ZipFile, path: Path, member: ZipInfo, gunzip: bool = False) -> ArchiveFile:
    """A copy on disk, which lasts as long as the value."""
    with tempfile.NamedTemporaryFile(delete=False) as copy:
        file = ArchiveFile(Path(copy.name), *_names(path, member), 0)
        weakref.finalize(file, file.path.unlink, missing_ok=True)
        with package.open(member) as packed, gzip.open(packed) as inflated:
            shutil.copyfileobj(inflated if gunzip else packed, copy)
        file.size = copy.tell()
    return file


def _names(path: Path, member: ZipInfo) -> tuple[str, str]:
    return member.filename.partition("/")[2], one_line(f"{path}/{member.filename}")
