"""Getting and putting a job's files. What a crawl stored is only ever given as a download."""

from __future__ import annotations

import heapq
import os
import re
from pathlib import Path
from urllib.parse import quote

from scrapy_archival.console.folder import SETTINGS, JobFolder, is_plan_file
from scrapy_archival.console.log_tail import tail
from scrapy_archival.console.plan import read_settings
from scrapy_archival.console.web import HTML, SANDBOX, TEXT, Call, RefusalError, Reply, file_link
from scrapy_archival.control.action_directory import ACTION_FILE

#: For a report, which has its style and images inside it.
REPORT_POLICY = f"{SANDBOX}; style-src 'unsafe-inline'; img-src data:"

_OUR_TEXT = re.compile(r"(?:\d{14}/(?:logs|reports|actions-done)/)?[^/]+\.(?:txt|log|json|cxml|exception)")
_OUR_PAGE = re.compile(r"\d{14}/reports/[^/]+\.html")
_MOST_PAGED_LINES = 10_000


def get_file(call: Call, folder: JobFolder, relative: str) -> Reply:
    path = folder.file(relative)
    if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises on a name that is too long.)
        names = [f"{relative}/{entry.name}".lstrip("/") + "/" * entry.is_dir() for entry in listing(folder, path)]
        urls = "".join(f"{call.origin}{file_link(folder.name, name)}\r\n" for name in names)
        return Reply(urls, content_type="text/uri-list")
    if not os.path.isfile(path):  # noqa: PTH113
        raise RefusalError(404, f"The job has no file {relative[:200]!r}.")
    if call.field("format") == "paged":
        return _paged(call, path)
    real = str(path.relative_to(folder.path))
    if _OUR_PAGE.fullmatch(real):
        return Reply(path, content_type=HTML, headers={"Content-Security-Policy": REPORT_POLICY})
    if _OUR_TEXT.fullmatch(real):
        return Reply(path, content_type=TEXT)
    download = f"attachment; filename*=UTF-8''{quote(path.name, safe='', errors='replace')}"
    return Reply(path, content_type="application/octet-stream", headers={"Content-Disposition": download})


def put_file(call: Call, folder: JobFolder, relative: str) -> Reply:
    """The answer names whatever in the job's configuration is not understood."""
    parent, _, name = relative.rpartition("/")
    is_action = parent == "action" and ACTION_FILE.fullmatch(name)
    if not is_action and (parent or not is_plan_file(name)):
        allowed = "seeds.txt, settings.json, crawler-beans.cxml, other .txt files, and action files into action/"
        raise RefusalError(403, f"Only these can be uploaded: {allowed}.")
    path, data = folder.file(relative), call.body.read()
    if name == SETTINGS:
        read_settings(data)
    path.parent.mkdir(exist_ok=True)
    status = 200 if path.exists() else 201
    folder.write(relative, data)
    folder.log(f"Uploaded {relative}.")
    return Reply("".join(f"{warning}\n" for warning in folder.warnings()), status)


def listing(folder: JobFolder, path: Path, limit: int = 100_000) -> list[Path]:
    """The first by name."""
    return heapq.nsmallest(limit, (entry for entry in path.iterdir() if entry != folder.path / "state"))


def _paged(call: Call, path: Path) -> Reply:
    """Heritrix's ``?format=paged&pos=-1&lines=-128&reverse=y``, as plain text."""
    position, count = call.field("pos") or "-1", call.field("lines") or "-128"
    if not re.fullmatch(r"-1|\d{1,18}", position) or not re.fullmatch(r"-[1-9]\d{0,8}", count):
        raise RefusalError(400, "A file is paged from its end: give pos=-1 or an offset, and lines below zero.")
    before = None if position == "-1" else int(position)
    lines = tail(path, min(-int(count), _MOST_PAGED_LINES), before=before).lines
    return Reply("".join(f"{line}\n" for line in (lines if call.field("reverse") == "y" else reversed(lines))))
