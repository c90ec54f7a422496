"""Archivists add files to a job's folders, take some away, and keep finished jobs where nothing can be written."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.job.explain import explain
from scrapy_archival.job.recording import Recording
from tests.job.checks import tool
from tests.job.offline import SITE, crawl
from tests.support.web import links

ROUTES = {"/": links("1"), "/1": links("2"), "/2": links("3"), "/3": "the end"}


def test_other_peoples_files_are_left_alone(tmp_path, capsys):
    crawl(tmp_path, ROUTES, stop_after=2)
    launch = (tmp_path / "latest").resolve()
    warc = next(launch.glob("warcs/*")).name
    theirs = [launch / name for name in ("logs/terminal.log", f"warcs/{warc}.md5", f"warcs/._{warc}")]
    for path in theirs:
        path.write_text("theirs")
    shutil.copytree(launch, f"{launch}-copy")
    crawl(tmp_path, ROUTES, stop_after=1)
    tool(capsys, "recover", tmp_path, "--force")
    theirs[0].write_text("theirs, and more")
    assert "/3" in crawl(tmp_path, ROUTES)
    assert (tmp_path / "latest").resolve() == launch
    assert [path.read_text() for path in theirs] == ["theirs, and more", "theirs", "theirs"]


def test_a_stopped_launch_goes_on_after_its_folder_was_shipped(tmp_path):
    crawl(tmp_path / "job", ROUTES, stop_after=2)
    (tmp_path / "job/latest").resolve().rename(tmp_path / "shipped")
    assert "/3" in crawl(tmp_path / "job", ROUTES)


def test_a_folder_of_recordings_is_not_taken_for_a_damaged_job(tmp_path, capsys):
    recording, _ = Recording.begin(tmp_path, "shop")
    recording.end("Finished")
    with pytest.raises(ArchiveError, match="only holds recordings"):
        crawl(tmp_path, ROUTES)
    assert "left as it is" in tool(capsys, "recover", tmp_path)


def test_a_job_is_read_without_writing_to_it(tmp_path, monkeypatch):
    crawl(tmp_path, ROUTES)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Root may write anywhere.
    changed = (tmp_path / "state").stat().st_mtime_ns
    assert explain(tmp_path, f"{SITE}/3").verdict == "archived"
    assert (tmp_path / "state").stat().st_mtime_ns == changed


def test_damage_that_a_tool_meets_late_is_named_too(tmp_path, capsys):
    crawl(tmp_path, ROUTES)
    path = tmp_path / "state/job.sqlite"
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'counts'"
        (offset,) = database.execute(query).fetchone()
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"garbage" * 99)
    assert "scrapy-archival recover" in tool(capsys, "control", tmp_path, "status", status=1)
