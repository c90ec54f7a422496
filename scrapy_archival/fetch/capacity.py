"""How many downloads and connections a process can afford, in open files and in memory."""

from __future__ import annotations

import resource

from scrapy_archival.spool import MEMORY_LIMIT

_MOST_DOWNLOADS = 1024
_FILES_PER_DOWNLOAD = 4  # Its connection, an idle one, and two spool files
_FILES_FOR_THE_REST = 128
_MAX_IDLE = 512
_MEMORY_FOR_BODIES = 128 << 20


def open_file_limit() -> int:
    """Negative if there is none."""
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def make_room_for_downloads() -> int:
    """Raise the limit on open files as far as is useful and allowed. Returns how many downloads then fit."""
    wanted = _MOST_DOWNLOADS * _FILES_PER_DOWNLOAD
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = min(wanted, hard) if hard >= 0 else wanted
    if 0 <= soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return files // _FILES_PER_DOWNLOAD


def connection_limit(concurrency: int, open_files: int) -> int:
    """How many connections, idle or not, leave room for two spool files a request and for the rest of the crawl."""
    room = open_files - 2 * concurrency - _FILES_FOR_THE_REST if open_files >= 0 else concurrency + _MAX_IDLE
    return max(min(room, concurrency + _MAX_IDLE), concurrency, 1)


def memory_for_body(downloads: int) -> int:
    """How much of its body a download may keep in memory, when it is one of so many."""
    return min(MEMORY_LIMIT, _MEMORY_FOR_BODIES // downloads)
