"""A launch that fetches only what an audit has found missing.

It renders the incomplete pages again, served from the whole job, so what a missing script would have asked for is
fetched too.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from scrapy_archival.control.orders import KIND, Order
from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats import journal
from scrapy_archival.frontier.sqlite_store import SqliteStore
from scrapy_archival.job import launching
from scrapy_archival.job.crawl import MANNERS
from scrapy_archival.job.directory import Job
from scrapy_archival.model import Candidate

_PATCH = "patch"
# Which hosts the operator has named, the seeds' + and - lines, and the sites' cookies.
_KEPT_FACTS = "kind IN ('seed host', 'cookies') OR (kind = 'launch' AND key IN ('open addresses', 'directives'))"
_KEPT_ORDERS = ("exclude", "reject", "site")


def is_patch(job: Job) -> bool:
    """Whether the job's newest launch is one."""
    return bool(job.launch_note(_PATCH))


def manners_of(job: Job) -> tuple[dict[str, Any], list[str]]:
    """The settings and ``exclude`` patterns of the newest launch that a patch keeps to."""
    settings, excluded = json.loads(job.launch_note(MANNERS) or "[{}, []]")
    return settings, excluded


def make_ready(job: Job) -> None:
    """Close a patch that was broken off, and refuse a job that a new launch would take something from."""
    launch = job.launches()[-1]
    if job.is_node:
        raise ArchiveError(f"{job.folder} is one node of a cluster, and lacks the others' files. It cannot be patched.")
    if not launch.finished and not is_patch(job):
        raise ArchiveError(f"The crawl in {job.folder} is not finished. Run its command again, and then patch it.")
    if not launch.finished:
        launching.end(job, launch, "Abandoned for a new patch", finished=True)


def begin_patch(job: Job, pages: Iterable[Candidate]) -> dict[str, Any]:
    """Add the launch to the locked job. Returns the settings of the crawl that is to carry it out."""
    db, path = job.db, job.folder / "state/patch.gz"
    journal.write_journal(path, ((journal.QUEUED, page) for page in pages))
    settings, excluded = manners_of(job)
    facts = {(kind, key): value for kind, key, value in db.execute(f"SELECT * FROM facts WHERE {_KEPT_FACTS}")}
    given = db.execute("SELECT value FROM facts WHERE kind = ? ORDER BY key + 0", KIND)
    orders = [order for (text,) in given if (order := Order.read(text)).action in _KEPT_ORDERS]
    orders += [Order("exclude", pattern) for pattern in excluded]
    facts |= {(KIND, str(number)): json.dumps([_PATCH, *order]) for number, order in enumerate(orders, 1)}
    with db.transaction():
        launch = job.add_launch(results_from=job.launches()[-1].results_from)
        SqliteStore(db, owner=0).save_facts(facts | {("launch", _PATCH): "1"})
    job.point_latest_at(launch)
    return {**settings, "ARCHIVE_DIR": str(job.folder), "ARCHIVE_IMPORT_JOURNAL": str(path), "ARCHIVE_BROWSER": 1}
