"""The files that describe a job, and the folder of all jobs. No path leads out of a job."""

from __future__ import annotations

import json
import re
import shutil
import time
from pathlib import Path
from typing import Any

from w3lib.encoding import read_bom

from scrapy_archival.console import beans
from scrapy_archival.console.plan import Plan, read_settings
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.formats.stamps import iso_milliseconds

SEEDS, SETTINGS, BEANS, JOB_LOG = "seeds.txt", "settings.json", "crawler-beans.cxml", "job.log"
_PROFILE = "profile"
_NAME = re.compile(r"\w[\w .,+()@=-]{0,59}(?<! )")


class OutsideJobError(ArchiveError):
    pass


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name

    @property
    def is_profile(self) -> bool:
        """A profile is only there to be copied."""
        return (self.path / _PROFILE).exists()

    @property
    def is_job(self) -> bool:
        return not self.path.is_symlink() and any((self.path / n).exists() for n in (SEEDS, SETTINGS, BEANS, "state"))

    @property
    def has_plan(self) -> bool:
        """One that was started by a command has none."""
        return any((self.path / name).exists() for name in (SEEDS, BEANS))

    def file(self, relative: str) -> Path:
        """With links followed. The crawl's state holds cookies, and is never given out."""
        try:
            path = (self.path / relative).resolve()
        except (OSError, ValueError, RuntimeError):
            path = self.path.parent
        if not path.is_relative_to(self.path) or path.is_relative_to(self.path / "state"):
            raise OutsideJobError(f"{relative[:200]!r} is not among the job's files. Keep what it needs in its folder.")
        return path

    def read(self, name: str) -> bytes:
        path = self.file(name)
        return path.read_bytes() if path.is_file() else b""

    def read_text(self, name: str) -> str:
        data = self.read(name)
        return data.decode(read_bom(data)[0] or "utf-8", "replace").removeprefix("\ufeff")

    def write(self, name: str, data: bytes) -> None:
        with replacing(self.file(name)) as file:
            file.write(data)

    def write_settings(self, settings: dict[str, Any]) -> None:
        self.write(SETTINGS, f"{json.dumps(settings, indent=2, ensure_ascii=False)}\n".encode())

    def plan(self) -> Plan:
        plan = self.beans_plan()
        plan.override(read_settings(self.read(SETTINGS)))
        return plan

    def beans_plan(self) -> Plan:
        data = self.read(BEANS)
        return beans.read_beans(data, self._named_file) if data else Plan()

    def warnings(self) -> list[str]:
        try:
            return self.plan().warnings
        except ArchiveError as error:
            return [str(error)]

    def log(self, text: str, level: str = "INFO") -> None:
        with self.file(JOB_LOG).open("a", encoding="utf-8") as file:
            file.write(f"{iso_milliseconds(time.time())} {level} {one_line(text)}\n")

    def _named_file(self, name: str) -> str:
        if not self.file(name).is_file():
            raise ArchiveError(f"{BEANS} names the file {name[:200]!r}, which the job does not have. Upload it.")
        return self.read_text(name)


class Jobs:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    def all(self) -> list[JobFolder]:
        names = sorted((path.name for path in self.path.iterdir()), key=str.casefold)
        return list(filter(None, map(self.find, names)))

    def find(self, name: str) -> JobFolder | None:
        if not re.fullmatch(r"[^./][^/]{0,200}", name) or not name.isprintable():
            return None
        folder = JobFolder(self.path / name)
        try:
            return folder if folder.is_job else None
        except OSError:
            return None

    def check_new_name(self, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise ArchiveError("Name the job with up to 60 letters, digits, spaces and hyphens, and no slash.")
        if (self.path / name).exists() or (self.path / name).is_symlink():
            raise ArchiveError(f"There is already a job named {name!r}. Choose another name.")

    def create(self, name: str, like: JobFolder | None = None, *, as_profile: bool = False) -> JobFolder:
        self.check_new_name(name)
        folder = JobFolder(self.path / name)
        folder.path.mkdir()
        for file, data in {SEEDS: b"", SETTINGS: b"{}\n", BEANS: beans.EMPTY.encode()}.items():
            folder.write(file, data)
        for path in like.path.iterdir() if like else ():
            if is_plan_file(path.name) and path.is_file() and not path.is_symlink():
                shutil.copyfile(path, folder.path / path.name)
        if as_profile:
            folder.write(_PROFILE, b"")
        folder.log(f"Copied from {like.name}." if like else "Created.")
        return folder


def is_plan_file(name: str) -> bool:
    """Other text files may be named in crawler-beans.cxml."""
    return name in (SETTINGS, BEANS) or bool(re.fullmatch(r"\w[\w .-]{0,100}\.txt", name))
