"""Making writes durable, and knowing when the disk is full."""

from __future__ import annotations

import ctypes
import errno
import logging
import os
import shutil
import sqlite3
from pathlib import Path

from scrapy_archival.formats.layout import OPEN_SUFFIX

logger = logging.getLogger(__name__)

_DEFAULT_RESERVE = 512 << 20
_SYNCFS = getattr(ctypes.CDLL(None, use_errno=True), "syncfs", None)


def while_open(path: Path) -> Path:
    return path.with_name(path.name + OPEN_SUFFIX)


def write_at(descriptor: int, data: bytes, offset: int) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.pwrite(descriptor, rest, offset + len(data) - len(rest)) :]


def sync_path(path: Path) -> None:
    """Sync a file, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_volume(folder: Path) -> None:
    """Sync everything on the folder's file system, which is far cheaper than a thousand files one by one."""
    if _SYNCFS is None:
        os.sync()
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if _SYNCFS(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(folder))
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Create it, and any parents, so that a power cut cannot take them away."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_path(folder.parent)


def is_full(error: BaseException) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


class DiskGuard:
    """Says when fetching has to wait for room."""

    def __init__(self, folder: Path, reserve: int | None) -> None:
        self._folder = folder
        self._reserve = min(_DEFAULT_RESERVE, shutil.disk_usage(folder).total // 20) if reserve is None else reserve
        self._needed = self._reserve
        self.full = False

    def check(self, write_failed: bool = False) -> None:
        """*write_failed* says that a write is waiting for room, whatever the free space seems to be."""
        free = shutil.disk_usage(self._folder).free
        was_full, self.full = self.full, write_failed or free < self._needed
        if self.full and not was_full:
            logger.error(
                "Paused: the disk is too full, with %d MB free in %s. The crawl goes on by itself when there is room "
                "(at least %d MB; see ARCHIVE_MIN_FREE).",
                free >> 20,
                self._folder,
                self._needed >> 20,
            )
        elif was_full and not self.full:
            logger.warning("Going on: there is room on the disk again.")
            self._needed = self._reserve

    def overflowed(self) -> None:
        """A download did not fit. It will not fit the next time either, unless more is free than now."""
        self._needed = max(self._reserve, shutil.disk_usage(self._folder).free + (1 << 20))
        self.check()
