"""One launch folder from the newest launches of a shared job's nodes."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.crawl_log import read_log
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.layout import CRAWL_LOG, INDEX, UNSORTED_INDEX
from scrapy_archival.formats.replacing import replacing
from scrapy_archival.formats.sorting import Sorter
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.job.cluster import shared_launch_of
from scrapy_archival.job.directory import PROGRESS_LOG, Job, Launch
from scrapy_archival.job.report_data import LaunchFigures
from scrapy_archival.reports.data import ArchiveFile
from scrapy_archival.reports.files import write_reports

STORED_TWICE = "reports/stored-twice.txt"

# The first copy of a row wins, apart from counts, which add up, and a seed's redirect, which only one node has seen.
_COPIES = (
    """INSERT INTO counts SELECT * FROM node.counts WHERE true
    ON CONFLICT DO UPDATE SET urls = urls + excluded.urls, size = size + excluded.size""",
    """INSERT INTO seeds SELECT * FROM node.seeds WHERE true
    ON CONFLICT DO UPDATE SET redirect = max(redirect, excluded.redirect)""",
    "INSERT OR IGNORE INTO dropped SELECT * FROM node.dropped",
)


class _Node(NamedTuple):
    job: Job
    launch: Launch

    @property
    def folder(self) -> Path:
        return self.job.launch_folder(self.launch)

    @property
    def last_heard(self) -> float:
        return float(self.job.db.value("SELECT max(saved) FROM outbox") or 0)


def merge(node_folders: Sequence[Path], target: Path) -> int:
    """Returns how many URLs were stored more than once."""
    with ExitStack() as stack:
        nodes = [_open_node(stack, folder) for folder in dict.fromkeys(map(Path.resolve, node_folders))]
        for node in nodes[1:]:
            if shared_launch_of(node.job) != shared_launch_of(nodes[0].job):
                raise ArchiveError(
                    f"{node.job.folder} and {nodes[0].job.folder} last worked on different launches. "
                    "Give the nodes of one."
                )
        if target.exists() and any(target.iterdir()):
            raise ArchiveError(f"{target} is not empty. Name a new folder.")
        (target / "reports").mkdir(parents=True)
        logs = {path.relative_to(node.folder) for node in nodes for path in node.folder.glob("logs/*.log")}
        for log in logs - {Path(PROGRESS_LOG)}:
            _write_sorted((node.folder / log for node in nodes), target / log)
        _write_sorted((node.folder / index for node in nodes for index in (INDEX, UNSORTED_INDEX)), target / INDEX)
        repeats = _write_repeats(nodes, target)
        _write_reports(nodes, target)
        return repeats


def _open_node(stack: ExitStack, folder: Path) -> _Node:
    job = stack.enter_context(Job.existing(folder))
    if not shared_launch_of(job):
        raise ArchiveError(f"{folder} is not a node of a shared job. Give the ARCHIVE_DIR of each node.")
    if job.is_running:
        raise ArchiveError(f"The node in {folder} is running. Wait for it, or stop it.")
    if job.db.row("SELECT 1 FROM runs"):
        raise ArchiveError(f"The node in {folder} has not closed its files. Run its command once more, then merge.")
    return _Node(job, job.launches()[-1])


def _write_sorted(sources: Iterable[Path], target: Path) -> None:
    """A log's lines begin with their time, and an index's with their key."""
    target.parent.mkdir(exist_ok=True)
    with Sorter(target.parent) as sorter, replacing(target) as output:
        for source in filter(Path.exists, sources):
            with source.open("rb") as lines:
                sorter.extend(lines)
        output.writelines(sorter)


def _write_repeats(nodes: Sequence[_Node], target: Path) -> int:
    repeats = 0
    with Sorter(target) as sorter, replacing(target / STORED_TWICE) as output:
        for node in nodes:
            sorter.extend(_stored(node))
        for _, group in itertools.groupby(sorter, lambda line: line.partition(b" ")[0]):
            if len(lines := list(group)) > 1:
                repeats += 1
                output.writelines(lines)
    return repeats


def _stored(node: _Node) -> Iterator[bytes]:
    """Prerequisites are left out, since they are fetched again whenever they expire."""
    log, name = node.folder / CRAWL_LOG, one_line(str(node.job.folder))
    for line in read_log(log) if log.exists() else ():
        if line.status > 0 and not line.hops.endswith("P"):
            yield f"{line.url} {line.time} {name}\n".encode(errors="replace")


def _write_reports(nodes: Sequence[_Node], target: Path) -> None:
    latest = max(nodes, key=lambda node: node.last_heard)  # Which knows what is still queued
    figures = [LaunchFigures(*node) for node in nodes]
    archives = [
        _link(file, node.folder, target) for node, own in zip(nodes, figures, strict=True) for file in own.archives()
    ]
    with tempfile.TemporaryDirectory(dir=target) as scratch, Job(Path(scratch)) as job:
        job.lock()
        job.open_state()
        launch = job.add_launch(min(node.launch.name for node in nodes))
        for node in nodes:
            _copy_figures(node, job, launch, with_queues=node is latest)
        job.db.execute("DELETE FROM dropped WHERE key IN (SELECT key FROM results)")
        SqliteStore(job.db, owner=0).set_queued(LaunchFigures(*latest).totals().queued)
        data = replace(
            LaunchFigures(job, launch).report_data(),
            name=latest.job.note("name"),
            status=latest.launch.status,
            started=min(node.launch.started for node in nodes),
            duration=max(own.seconds() for own in figures),
            archives=archives,
        )
        write_reports(data, target)


def _copy_figures(node: _Node, job: Job, launch: Launch, *, with_queues: bool) -> None:
    db = job.db
    columns = ", ".join(name for (name,) in db.execute("SELECT name FROM pragma_table_info('results')"))
    db.execute("ATTACH ? AS node", str(node.job.db.path))
    for statement in _COPIES:
        db.execute(statement)
    # Where one node failed and another succeeded, the success stands.
    db.execute(
        f"REPLACE INTO main.results SELECT {columns.replace('launch', '?1')} FROM node.results AS theirs "
        "WHERE launch = ?2 AND NOT EXISTS (SELECT 1 FROM main.results WHERE key = theirs.key AND status > 0)",
        launch.number,
        node.launch.number,
    )
    if with_queues:
        db.execute("INSERT INTO main.queues SELECT * FROM node.queues")
    db.execute("DETACH node")


def _link(file: ArchiveFile, folder: Path, target: Path) -> ArchiveFile:
    """The index names files without their folders, so a replay tool needs all of them in one place."""
    if (folder / file.path).exists():
        (target / file.path).parent.mkdir(exist_ok=True)
        (target / file.path).symlink_to(folder / file.path)
    return file
