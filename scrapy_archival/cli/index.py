"""Make a sorted CDXJ or CDX index, for pywb and other replay tools.

example:
  scrapy-archival index archives/example.org -o index.cdxj
"""

from __future__ import annotations

import argparse
import sys
from contextlib import nullcontext
from pathlib import Path

from scrapy_archival.cli._reading import Monitor, add_paths, check_target
from scrapy_archival.formats.cdx import CDX_LEGEND, IndexEntry
from scrapy_archival.formats.holdings import find_holdings
from scrapy_archival.formats.indexing import addressable_entries
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.formats.sorting import Sorter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
    parser.add_argument("-f", "--format", choices=("cdxj", "cdx"), help="default: cdxj, or cdx if FILE ends in .cdx")


def run(options: argparse.Namespace) -> int:
    target: Path | None = options.output
    is_cdx = options.format == "cdx" if options.format else bool(target and target.suffix == ".cdx")
    spell = IndexEntry.cdx if is_cdx else IndexEntry.cdxj
    files = [file for holding in find_holdings(options.paths) for file in holding.files]
    if target:
        check_target(target, files)
    with Monitor() as monitor, replacing(target) if target else nullcontext(sys.stdout.buffer) as output:
        monitor.watch(files)
        with Sorter() as sorter:
            sorter.extend(spell(entry) for file in files for entry in addressable_entries(file, monitor.complain))
            monitor.watch(files, prints=not target)
            if is_cdx:
                output.write(CDX_LEGEND)
            output.writelines(sorter)
    return monitor.status
