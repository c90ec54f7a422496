"""Check archives: their structure, their digests, that each revisit has its original, and that a launch's
crawl.log, index and manifest agree with its records. Also list the embeds of archived pages that were not archived.

The status is 1 if anything is damaged or disagrees. Missing embeds alone leave it 0.

example:
  scrapy-archival verify archives/example.org
"""

from __future__ import annotations

import argparse
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from scrapy_archival.cli._reading import Monitor, add_originals, add_paths
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.cdx import IndexEntry, parse_index
from scrapy_archival.formats.crawl_log import read_log
from scrapy_archival.formats.holdings import ARCHIVE_NAME, Holding
from scrapy_archival.formats.indexing import entry_for
from scrapy_archival.formats.layout import CRAWL_LOG, CRAWL_MANIFEST, INDEX
from scrapy_archival.formats.ledger import Ledger
from scrapy_archival.formats.manifest import read_manifest
from scrapy_archival.formats.reading import Damage, read_records
from scrapy_archival.formats.reading_captures import grouped, read_captures
from scrapy_archival.formats.reading_heads import Record
from scrapy_archival.formats.reading_streams import ArchiveFile
from scrapy_archival.formats.scratch import scratch_database
from scrapy_archival.formats.shares import Helper, Send, share_starts
from scrapy_archival.formats.verifying import Findings, examine
from scrapy_archival.model import Status
from scrapy_archival.reader import Archive
from scrapy_archival.reports.words import counted

_SHARED_MEMBER = "it shares its gzip member, so replay tools cannot reach it; scrapy-archival convert mends that"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    add_originals(parser)
    parser.add_argument(
        "--extract",
        action="store_true",
        help="find embeds by parsing the pages, for archives that do not record their links (slower)",
    )


def run(options: argparse.Namespace) -> int:
    # What is damaged in the archives that are only consulted is not what was asked about.
    archive = Archive(*options.paths, originals=options.originals, on_damage=lambda damage: None)
    with Monitor() as monitor, scratch_database() as database:
        monitor.watch(file for holding in archive.holdings for file in holding.files + holding.copies)
        verifier = _Verifier(Ledger(database), monitor)
        for holding in archive.holdings:
            verifier.check(holding)
        if options.extract:
            verifier.extract_embeds(archive.files)
        verifier.check_references(entry for lookup in archive.surroundings for entry in lookup.entries())
        monitor.say(verifier.summary())
    return 1 if verifier.counts["problem"] else 0


@dataclass
class _Share:
    """What was found in a stretch of a file, besides its problems."""

    end: int
    records: int = 0
    knows_embeds: bool = False
    flaws: dict[str, list[int]] = field(default_factory=dict)  #: The first offset of each, and its count


class _Verifier:
    def __init__(self, ledger: Ledger, monitor: Monitor) -> None:
        self.counts: Counter[str] = Counter()
        self._ledger = ledger
        self._monitor = monitor
        self._knows_embeds = False

    def check(self, holding: Holding) -> None:
        if holding.is_being_written:
            self._monitor.say(
                f"note: {holding.path} is being written, or its crawl was killed and has yet to be resumed, "
                "so its log and index are not compared with it"
            )
            holding.logs = []
        elif not holding.files and not holding.index:
            self._monitor.say(f"note: {holding.path} has no WARC or ARC file")
            holding.logs = []
        elif holding.is_launch and holding.index and not holding.logs:
            self._report([f"{holding.path / CRAWL_LOG} is missing"])
        elif holding.is_launch and not holding.index:
            self._monitor.say(f"note: {holding.path} has no {INDEX}; scrapy-archival index makes one")
        for file in holding.files + holding.copies:
            self._check_file(file, holding)
        if holding.index:
            self._report(self._index_problems(holding, holding.index))
        if holding.logs:
            lines = chain.from_iterable(map(read_log, holding.logs))
            writer = "arc" if any(file.path.is_relative_to(holding.path / "arcs") for file in holding.files) else "warc"
            self._report(self._ledger.log_problems(str(holding.logs[0]), lines, writer))
        if holding.is_launch:
            self._report(_manifest_problems(holding))
        if holding.is_package:
            from scrapy_archival.formats.wacz_reading import package_problems

            self._report(f"{holding.path}: {problem}" for problem in package_problems(holding.path))

    def extract_embeds(self, files: list[ArchiveFile]) -> None:
        from scrapy_archival.extract import LinkFinder

        finder = LinkFinder()
        self._knows_embeds = True
        for capture in chain.from_iterable(read_captures(file, lambda reported_already: None) for file in files):
            with closing(capture):
                finder.find(capture)
                self._ledger.add_embeds(capture.url, [link.url.encode() for link in capture.links if link.hop == "E"])

    def check_references(self, entries_elsewhere: Iterable[IndexEntry]) -> None:
        for entry in entries_elsewhere:
            self._ledger.know(entry)
        self._report(self._ledger.orphans())
        for url, page, status in self._ledger.missing_embeds():
            self.counts["missing embed"] += 1
            self._monitor.say(f"missing embed: {url} of {page}{_reason(status)}")

    def summary(self) -> str:
        files, records, problems, embeds = (
            counted(self.counts[name], name) for name in ("file", "record", "problem", "missing embed")
        )
        embeds = embeds if self._knows_embeds else "embeds not checked (see --extract)"
        return f"{'FAILED' if self.counts['problem'] else 'OK'}: {files}, {records}, {problems}, {embeds}"

    def _report(self, problems: Iterable[Damage | str]) -> None:
        for problem in problems:
            self.counts["problem"] += 1
            self._monitor.say(problem)

    def _check_file(self, file: ArchiveFile, holding: Holding) -> None:
        self.counts["file"] += 1
        if not file.size:
            self._report([Damage(file.label, 0, "the file is empty")])
        flaws: dict[str, list[int]] = {}
        starts = share_starts(file)
        with ExitStack() as stack:
            helpers = {
                start: stack.enter_context(closing(Helper(partial(self._help, file, holding, start, starts))))
                for start in starts
            }
            start = 0
            while start < file.size:
                if start and helpers[start].succeeds():
                    share = self._adopt(helpers[start])
                else:
                    share = self._check_share(file, holding, start, starts, self._report)
                self.counts["record"] += share.records
                self._knows_embeds |= share.knows_embeds
                for flaw, (offset, count) in share.flaws.items():
                    flaws.setdefault(flaw, [offset, 0])[1] += count
                start = file.progress = share.end
        for flaw, (offset, count) in flaws.items():
            others = f" (and {count - 1:,} more)" if count > 1 else ""
            self._monitor.say(f"note: {Damage(file.label, offset, flaw)}{others}")

    def _help(self, file: ArchiveFile, holding: Holding, start: int, starts: list[int], send: Send) -> None:
        with self._ledger.diverted(partial(send, "rows")):
            share = self._check_share(file, holding, start, starts, partial(send, "problems"))
        send("share", share)

    def _adopt(self, helper: Helper) -> _Share:
        for kind, *content in helper.messages():
            if kind == "rows":
                self._ledger.adopt(*content)
            elif kind == "problems":
                self._report(*content)
        share: _Share = content[0]
        return share

    def _check_share(
        self, file: ArchiveFile, holding: Holding, start: int, starts: list[int], report: Callable[[list[Damage]], None]
    ) -> _Share:
        """The records from *start* up to the next that is at one of *starts*."""
        share, ends, is_copy = _Share(file.size), set(starts) - {start}, file in holding.copies

        def records() -> Iterator[tuple[Record, Findings]]:
            for item in read_records(file, examine, lambda damage: report([damage]), start):
                if item[0].place.offset in ends:
                    share.end = item[0].place.offset
                    return
                yield item

        for group in grouped(records()):
            share.records += len(group)
            for record, findings in group:
                for problem in findings.problems:
                    about = f"the {record.type} record{record.url and ' of '}{record.url}: {problem}"
                    report([Damage(file.label, record.place.offset, about)])
                for flaw in record.flaws if record.place.length else [*record.flaws, _SHARED_MEMBER]:
                    share.flaws.setdefault(flaw, [record.place.offset, 0])[1] += 1
                if findings.embeds is not None:
                    share.knows_embeds = True
                    self._ledger.add_embeds(record.url, findings.embeds)
            self._note(file, group, holding, is_copy)
        return share

    def _note(self, file: ArchiveFile, group: list[tuple[Record, Findings]], holding: Holding, is_copy: bool) -> None:
        """Put down what can be checked only when all has been read."""
        request = b"".join([findings.request for _, findings in group])
        for record, findings in group:
            if not findings.summary:
                continue
            entry = entry_for(record, findings.summary).with_request(request)
            if not is_copy:
                self._ledger.know(entry)
            if record.type == "revisit":
                self._ledger.add_revisit(file.label, record)
            if holding.index:
                is_required = not is_copy and record.type != "metadata"
                self._ledger.add_for_index(file.label, record, _signature(entry, holding), is_required=is_required)
            if holding.logs and not is_copy:
                self._ledger.add_for_log(file.label, record, entry, findings.payload_digest)

    def _index_problems(self, holding: Holding, index: ArchiveFile) -> Iterator[Damage | str]:
        faults: list[str] = []

        def lines() -> Iterator[tuple[str, IndexEntry]]:
            previous = b""
            with index.path.open("rb") as file:
                for number, line in enumerate(file, 1):
                    if line < previous and not faults:
                        faults.append(f"{index.label}: line {number} is out of order, so searches will miss captures")
                    previous = line
                    try:
                        yield from ((_signature(entry, holding), entry) for entry in parse_index([line], ""))
                    except ArchiveError:
                        self._report([f"{index.label}: line {number} is not a line of an index"])

        yield from self._ledger.index_problems(index.label, lines())
        yield from faults


def _manifest_problems(holding: Holding) -> Iterator[str]:
    """Checksums show what nothing else does, such as the loss of a whole request record."""
    manifest = holding.path / CRAWL_MANIFEST
    files = {file.name: file for file in holding.files + holding.copies}
    for entry in read_manifest(manifest) if manifest.exists() else ():
        if entry.sha256 and ARCHIVE_NAME.fullmatch(name := entry.path.name):  # The job may have been moved.
            if name not in files:
                yield f"{manifest}: {name} is listed but missing"
                continue
            with files[name].open() as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != entry.sha256:
                    yield f"{files[name].label}: it does not have the checksum that {manifest} gives"


def _signature(entry: IndexEntry, holding: Holding) -> str:
    """What a record and its line must agree on. A WACZ's index may be by a tool that describes things otherwise."""
    return f"{entry.place} {entry.timestamp}" if holding.is_package else entry.cdxj().decode()


def _reason(status: int | None) -> str:
    if status is None:
        return ""
    name = next((known.name for known in Status if known == status), "not written")
    return f" ({status}, {name.lower().replace('_', ' ')})"
