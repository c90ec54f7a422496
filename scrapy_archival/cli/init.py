"""Make a Scrapy project for archiving, with a settings file to edit. It can be deployed to Scrapyd as it is.

example:
  scrapy-archival init my-archive && cd my-archive && scrapy crawl archive -a seeds=https://example.org/
"""

from __future__ import annotations

import argparse
from importlib import resources
from pathlib import Path

from scrapy_archival.errors import ArchiveError

_FILES = ("scrapy.cfg", "setup.py", "archive_project/__init__.py", "archive_project/settings.py")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="created if need be")


def run(options: argparse.Namespace) -> int:
    folder: Path = options.folder
    for name in _FILES:
        if (folder / name).exists():
            raise ArchiveError(f"{folder / name} is already there. Name a new folder.")
    template = resources.files("scrapy_archival.project_template")
    for name in _FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(template.joinpath(name).read_bytes())
    print(f"Made a project in {folder}. In there, run: scrapy crawl archive -a seeds=https://example.org/")
    return 0
