"""Running the project's commands, and other people's programs."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
    # Else each of hundreds of crawls would compile Scrapy anew, which takes longer than the crawl.
    os.environ.setdefault("PYTHONPYCACHEPREFIX", str(ROOT / ".bytecode_cache"))
# No test goes through the machine's proxy.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}


def need(program):
    """The path of *program*. Without it a user's test is skipped, and CI's fails."""
    path = shutil.which(program, path=f"{BIN}{os.pathsep}{os.environ['PATH']}")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


def run(program, *arguments, **options):
    """Run a program to its end. Its output is text unless `text=False`."""
    options = {"capture_output": True, "text": True, "timeout": 120, "env": ENVIRONMENT} | options
    return subprocess.run([need(program), *map(str, arguments)], check=False, **options)


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return result
