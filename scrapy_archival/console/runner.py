"""The process of a crawl that the console launches. It reads the settings itself, so no password is in its command."""

from __future__ import annotations

import sys
from pathlib import Path

from scrapy_archival.cli import run_command
from scrapy_archival.console.folder import JobFolder
from scrapy_archival.console.lifecycle import ENDED, seeds_file, set_stage


def main(path: str, *settings: str) -> int:
    folder = JobFolder(Path(path))
    plan = folder.plan()
    plan.settings.setdefault("ARCHIVE_START_PAUSED", True)
    arguments = [str(seeds_file(folder, plan)), *plan.crawl_options()]
    for setting in (f"ARCHIVE_DIR={folder.path}", f"ARCHIVE_NAME={folder.name[:100]}", *settings):
        arguments += ["-s", setting]
    try:
        status = run_command("scrapy-archival crawl", "crawl", arguments)
    except SystemExit as ending:
        status = int(bool(ending.code))
    if not status:
        set_stage(folder, ENDED)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
