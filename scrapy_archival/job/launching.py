"""Beginning a run, in a launch that is resumed or new, and ending it."""

from __future__ import annotations

import json
import time
from pathlib import Path

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.layout import UNSORTED_INDEX
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.job import cluster, recovery
from scrapy_archival.job.checkpoints import find_checkpoint, launch_from
from scrapy_archival.job.commit import Ledger
from scrapy_archival.job.directory import Job, Launch
from scrapy_archival.job.report_data import write_launch_reports
from scrapy_archival.job.worker_lock import wait_for_workers
from scrapy_archival.settings import Config

_SORTED_AT_A_STOP = 100 << 20  # A larger index waits for the launch's end, so that Ctrl-C stays quick.


def begin(job: Job, config: Config) -> tuple[Launch, bool]:
    """The launch to work on, with every dead owner cleared up, and whether it is resumed. The job must be locked."""
    if config.conditional and (others := [name for name in config.writers if name != "warc"]):
        raise ArchiveError(
            f"ARCHIVE_CONDITIONAL does not go with the {others[0]} writer, which would lack every unchanged page. "
            "Leave one of them out."
        )
    wait_for_workers(job.folder)
    job.open_state()
    last = next(reversed(job.launches()), None)
    if last and not last.finished:
        recovery.recover(job, last)
    launch = (_begin_as_node if config.frontier_url else _begin_alone)(job, last, config)
    job.set_note("name", config.name)
    job.point_latest_at(launch)
    return launch, launch is last


def open_ledger(job: Job, launch: Launch, config: Config) -> Ledger:
    """Make this process an owner of files and queues."""
    owner = job.add_run(launch)
    if config.frontier_url:
        # Only a change to this node's own budgets counts, as other nodes may well have other ones.
        shared = cluster.join(job, config, revive=job.note("budgets") not in ("", _budgets(config)))
        job.set_note("budgets", _budgets(config))
        return Ledger(job, launch, owner, shared)
    return join(job, launch, owner)


def join(job: Job, launch: Launch, owner: int) -> Ledger:
    """Take a share of the queues in the job's own database."""
    store = SqliteStore(job.db, owner)
    store.join()
    return Ledger(job, launch, owner, store)


def clear_up_after(job: Job, launch: Launch, owner: int, config: Config) -> None:
    """Close the files of one dead owner and give its queues to the others, who may be running meanwhile."""
    recovery.recover_owner(job, launch, owner)
    with job.db.transaction():
        SqliteStore(job.db, owner=0).free_leases(time.time(), config.delay, owner)


def end(job: Job, launch: Launch, status: str, *, finished: bool) -> None:
    """Close what is open, sort the index and write the reports. Only then does the launch count as finished."""
    folder = job.launch_folder(launch)
    recovery.recover(job, launch)
    if finished or _size(folder / UNSORTED_INDEX) <= _SORTED_AT_A_STOP:
        recovery.sort_index(folder)
    write_launch_reports(job, launch._replace(status=status))
    job.set_status(launch, status, finished)


def _begin_alone(job: Job, last: Launch | None, config: Config) -> Launch:
    store = SqliteStore(job.db, owner=0)
    new_budgets = _budgets(config) != job.note("budgets")
    checkpoint = find_checkpoint(job, config.checkpoint) if config.checkpoint else ""
    goes_on = last and not config.new_launch and (not last.finished or (new_budgets and store.has_spent_queues()))
    if goes_on and cluster.shared_launch_of(job):
        raise ArchiveError(
            f"The queues of the launch in {job.folder} are in Redis. "
            "Set ARCHIVE_FRONTIER_URL to go on with it, or ARCHIVE_NEW_LAUNCH=1 to begin again."
        )
    if last and goes_on and (checkpoint in ("", last.checkpoint) or _is_latest_of(last, config)):
        launch = _resume(job, last)
    elif checkpoint:
        _abandon(job, last)
        launch = launch_from(job, checkpoint)
    else:
        _abandon(job, last)
        with job.db.transaction():
            launch = job.add_launch()
    with job.db.transaction():
        store.free_leases(time.time(), config.delay)
        store.limit_postponement(time.time(), _longest_revisit_interval(config))
        if new_budgets:
            store.revive()
            job.set_note("budgets", _budgets(config))
    return launch


def _begin_as_node(job: Job, last: Launch | None, config: Config) -> Launch:
    shared = cluster.choose_shared_launch(job, last, config)
    if last and shared == cluster.shared_launch_of(job):
        return _resume(job, last)
    _abandon(job, last)
    with job.db.transaction():
        launch = job.add_launch()
        cluster.set_shared_launch(job, shared)
    return launch


def _resume(job: Job, launch: Launch) -> Launch:
    job.set_status(launch, "")
    recovery.reopen_index(job.launch_folder(launch))
    return launch


def _abandon(job: Job, launch: Launch | None) -> None:
    if launch and not launch.finished:
        end(job, launch, "Abandoned for a new launch", finished=True)


def _is_latest_of(launch: Launch, config: Config) -> bool:
    """A launch from ``latest`` goes on under the same command, though it has since taken checkpoints of its own."""
    return config.checkpoint == "latest" and bool(launch.checkpoint)


def _budgets(config: Config) -> str:
    sites = {site: values["budget"] for site, values in config.sites.items() if "budget" in values}
    return json.dumps([config.quotas, config.queue_budget, sites], sort_keys=True)


def _longest_revisit_interval(config: Config) -> float:
    least = max([config.revisit_interval, *(float(site.get("revisit_interval", 0)) for site in config.sites.values())])
    return least and max(least, config.revisit_interval_max)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
