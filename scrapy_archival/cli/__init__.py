"""``scrapy-archival COMMAND``. Each command is a module of this package, imported only when it is asked for.

A command's module has a docstring, which is its help and ends in an example, ``add_arguments(parser)`` and
``run(options) -> int``.
"""

from __future__ import annotations

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from scrapy_archival import __version__
from scrapy_archival.errors import ArchiveError

COMMANDS = {
    "crawl": "archive sites, with no project",
    "init": "make a Scrapy project for archiving",
    "control": "watch, pause, steer or stop a running crawl",
    "console": "serve the web console and Heritrix's REST API",
    "explain": "say whether a URL was archived, or why not",
    "audit": "replay a job's pages offline, and report or fetch what is missing",
    "recover": "rebuild a job's damaged state from its WARC files",
    "journal": "export a job's frontier as a Heritrix journal",
    "merge": "join the logs, indexes and reports of a cluster's nodes",
    "verify": "check a job or an archive file",
    "index": "make a CDXJ or CDX index",
    "wacz": "pack a launch as a WACZ file",
    "convert": "rewrite ARC or WARC files as WARC, ARC, Kw3 or a mirror",
    "links": "list the links that a URL, file or archive would give",
    "hoppath": "show the path from a seed to a URL in a crawl.log",
    "bundle": "tar the files that a crawl manifest lists",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        prog="scrapy-archival",
        usage="%(prog)s COMMAND [options]",
        description="commands:\n" + "\n".join(f"  {name:12}{summary}" for name, summary in COMMANDS.items()),
        epilog="example:\n  scrapy-archival crawl https://example.org/",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="see COMMAND --help")
    command = parser.parse_args(arguments[:1]).command
    return run_command(f"scrapy-archival {command}", command, arguments[1:])


def run_command(program: str, module_name: str, arguments: Sequence[str]) -> int:
    """Run a command's module, turning the errors that users can mend into one line and a failing status."""
    module = import_module(f"{__name__}.{module_name}")
    parser = argparse.ArgumentParser(
        prog=program, description=module.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    module.add_arguments(parser)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Crawled text may be outside the locale's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = module.run(parser.parse_args(arguments))
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (ArchiveError, OSError) as error:
        about_a_file = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}."
        print(f"{program}: {about_a_file or error}", file=sys.stderr)
        return 1
    return status
