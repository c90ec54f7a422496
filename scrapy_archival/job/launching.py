"""Beginning a run, in a launch that is resumed or new, and ending it."""

from __future__ import annotations

import json
import time
from pathlib import Path

from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.job import recovery
from scrapy_archival.job.checkpoints import find_checkpoint, launch_from
from scrapy_archival.job.commit import Ledger
from scrapy_archival.job.directory import UNSORTED_INDEX, Job, Launch
from scrapy_archival.job.report_data import write_launch_reports
from scrapy_archival.settings import Config

_SORTED_AT_A_STOP = 100 << 20  # A larger index waits for the launch's end, so that Ctrl-C stays quick.


def begin(job: Job, config: Config) -> tuple[Launch, bool]:
    """The launch to work on, with every dead owner cleared up, and whether it is resumed. The job must be locked."""
    job.open_state()
    last = next(reversed(job.launches()), None)
    if last and not last.finished:
        recovery.recover(job, last)
    store = SqliteStore(job.db, owner=0)
    budgets = json.dumps([config.quotas, config.queue_budget, _site_budgets(config)], sort_keys=True)
    new_budgets = budgets != job.note("budgets")
    checkpoint = find_checkpoint(job, config.checkpoint) if config.checkpoint else ""
    goes_on = last and not config.new_launch and (not last.finished or (new_budgets and any(store.queue_states())))
    if last and goes_on and (checkpoint in ("", last.checkpoint) or _is_latest_of(last, config)):
        launch, resumed = last, True
        job.set_status(launch, "")
        recovery.reopen_index(job.launch_folder(launch))
    else:
        if last and not last.finished:
            end(job, last, "Abandoned for a new launch", finished=True)
        resumed = False
        if checkpoint:
            launch = launch_from(job, checkpoint)
        else:
            with job.db.transaction():
                launch = job.add_launch()
    with job.db.transaction():
        store.free_leases(time.time(), config.delay)
        if new_budgets:
            store.revive()
            job.set_note("budgets", budgets)
    job.set_note("name", config.name)
    job.point_latest_at(launch)
    return launch, resumed


def open_ledger(job: Job, launch: Launch, config: Config) -> Ledger:
    """Make this process an owner of files and queues."""
    owner = job.add_run(launch)
    return Ledger(job, launch, owner, SqliteStore(job.db, owner))


def end(job: Job, launch: Launch, status: str, *, finished: bool) -> None:
    """Close what is open, sort the index and write the reports. Only then does the launch count as finished."""
    folder = job.launch_folder(launch)
    recovery.recover(job, launch)
    if finished or _size(folder / UNSORTED_INDEX) <= _SORTED_AT_A_STOP:
        recovery.sort_index(folder)
    write_launch_reports(job, launch._replace(status=status))
    job.set_status(launch, status, finished)


def _is_latest_of(launch: Launch, config: Config) -> bool:
    """A launch from ``latest`` goes on under the same command, though it has since taken checkpoints of its own."""
    return config.checkpoint == "latest" and bool(launch.checkpoint)


def _site_budgets(config: Config) -> dict[str, object]:
    return {site: values["budget"] for site, values in config.sites.items() if "budget" in values}


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
