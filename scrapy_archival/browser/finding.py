"""Finding what the browser needs, before Playwright is imported."""

from __future__ import annotations

import shutil
from importlib.util import find_spec
from pathlib import Path

from scrapy_archival.errors import ArchiveError

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


def find_chromium(named: str) -> str:
    """The path of the program, once it is certain that Playwright is there to drive it."""
    if not find_spec("playwright"):
        raise ArchiveError("The browser needs Playwright. Run: pip install 'scrapy-archival[browser]'")
    if path := next(filter(None, map(shutil.which, [str(Path(named).expanduser())] if named else _NAMES)), None):
        return path
    if named:
        raise ArchiveError(f"ARCHIVE_BROWSER_PATH is {named!r}, which is not a program. Give the path of Chromium.")
    raise ArchiveError("No Chromium is on the PATH. Install it, or give its path in ARCHIVE_BROWSER_PATH.")


def read_script(path: Path | None) -> str:
    try:
        return path.read_text("utf-8-sig") if path else ""
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "it is not UTF-8")
        raise ArchiveError(f"ARCHIVE_BROWSER_SCRIPT: cannot read {path} ({reason}). Name a JavaScript file.") from None
