"""Heritrix's status documents, as XML or JSON."""

from __future__ import annotations

import json
import resource
import sys
from typing import Any
from xml.sax.saxutils import escape

from scrapy_archival import __version__
from scrapy_archival.console.folder import BEANS, JOB_LOG, SEEDS, SETTINGS, Jobs
from scrapy_archival.console.lifecycle import NASCENT, UNBUILT, ConsoleJob
from scrapy_archival.console.log_tail import tail
from scrapy_archival.console.web import Call, Reply, file_link, link
from scrapy_archival.control.pulse import RUNNING
from scrapy_archival.control.remote import FINISHED, Remote
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.layout import CRAWL_LOG
from scrapy_archival.formats.stamps import iso_milliseconds
from scrapy_archival.job.checkpoints import checkpoint_names
from scrapy_archival.reports.data import Totals
from scrapy_archival.reports.words import duration_text

Document = dict[str, Any]

#: Heritrix's report classes, and their files.
REPORTS = {
    "CrawlSummaryReport": "crawl-report.txt",
    "SeedsReport": "seeds-report.txt",
    "HostsReport": "hosts-report.txt",
    "SourceTagsReport": "source-report.txt",
    "MimetypesReport": "mimetype-report.txt",
    "ResponseCodeReport": "responsecode-report.txt",
    "FrontierSummaryReport": "frontier-summary-report.txt",
    "FrontierNonemptyReport": "frontier-nonempty-report.txt",
}
_FIGURES = ("uriTotalsReport", "rateReport", "loadReport", "elapsedReport", "threadReport", "frontierReport")
_KIB = 1024


def document_reply(call: Call, root: str, document: Document, status: int = 200) -> Reply:
    if "application/json" in call.accept:
        return Reply(json.dumps(document, indent=1) + "\n", status, "application/json")
    # One client gives lxml a string, and so fails on a declaration that names an encoding.
    xml = f"<?xml version=\"1.0\" standalone='yes'?>\n{_element(root, document)}\n"
    return Reply(xml, status, "application/xml; charset=utf-8")


def engine_document(call: Call, jobs: Jobs) -> Document:
    entries = []
    for folder in jobs.all():
        with ConsoleJob(folder) as job:
            entries.append({"key": job.name, **_identity(call, job)})
    return {
        "heritrixVersion": f"scrapy-archival {__version__}",
        "heapReport": _heap(),
        "jobsDir": str(jobs.path),
        "jobsDirUrl": call.origin + link(),
        "availableActions": ["rescan", "add", "create"],
        "profiles": [entry["key"] for entry in entries if entry["isProfile"]],
        "jobs": entries,
    }


def job_document(call: Call, job: ConsoleJob) -> Document:
    folder, remote = job.folder, job.remote if job.state not in (UNBUILT, NASCENT) else None
    warnings = [*filter(None, [job.fault]), *folder.warnings()]
    log = f"{remote.launch.name}/{CRAWL_LOG}" if remote else ""
    totals = remote.figures.totals() if remote else Totals()
    return {
        **_identity(call, job),
        "isRunning": job.is_active,
        "isLaunchable": "launch" in job.available_actions,
        "availableActions": job.available_actions,
        "alertCount": len(warnings),
        "configWarnings": warnings,
        "jobLogTail": tail(folder.file(JOB_LOG), 5).lines,
        "crawlLogTail": tail(folder.file(log), 10).lines,
        "crawlLogFilePath": str(folder.path / log) if log else None,
        "crawlLogFileUrl": call.origin + file_link(job.name, log) if log else None,
        "alertLogFilePath": str(folder.path / JOB_LOG),
        "alertLogFileUrl": call.origin + file_link(job.name, JOB_LOG),
        "checkpointName": (remote and remote.launch.checkpoint) or None,
        "checkpointFiles": checkpoint_names(job.job)[::-1],
        "reports": [{"className": name, "shortName": name.removesuffix("Report")} for name in REPORTS if remote],
        "configFiles": [_config_file(call, job, name) for name in (SEEDS, SETTINGS, BEANS)],
        "heapReport": _heap(),
        "sizeTotalsReport": _sizes(totals, remote.size_on_disk() if remote else 0),
        **(_figures(remote, totals, job.state) if remote else dict.fromkeys(_FIGURES)),
    }


def _identity(call: Call, job: ConsoleJob) -> Document:
    launches, state = job.job.launches() if job.remote else [], job.state
    descriptions = {UNBUILT: "Unbuilt", NASCENT: "Ready", FINISHED: f"Finished: {job.exit_status}"}
    return {
        "shortName": job.name,
        "url": call.origin + link("job", job.name),
        "isProfile": job.folder.is_profile,
        "launchCount": len(launches),
        "lastLaunch": iso_milliseconds(launches[-1].started) if launches else None,
        "hasApplicationContext": state != UNBUILT,
        "isLaunchInfoPartial": False,
        "statusDescription": descriptions.get(state, f"Active: {state}"),
        **({"crawlControllerState": state} if state != UNBUILT else {}),
        **({"crawlExitStatus": job.exit_status} if state == FINISHED else {}),
        "primaryConfig": str(job.folder.path / BEANS),
        "primaryConfigUrl": call.origin + file_link(job.name, BEANS),
    }


def _config_file(call: Call, job: ConsoleJob, name: str) -> Document:
    url = call.origin + file_link(job.name, name)
    return {"key": name, "name": name, "path": str(job.folder.path / name), "url": url, "editable": True}


def _heap() -> Document:
    """The most memory that the console has used."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else _KIB)
    return dict.fromkeys(("usedBytes", "totalBytes", "maxBytes"), peak)


def _sizes(totals: Totals, on_disk: int) -> Document:
    sizes = {"sizeOnDisk": on_disk}
    for name, count, size in (
        ("total", totals.successes, totals.size),
        ("novel", totals.novel, totals.novel_bytes),
        ("dupByHash", totals.duplicate, totals.duplicate_bytes),
        ("notModified", totals.not_modified, totals.not_modified_bytes),
    ):
        sizes |= {name: size, f"{name}Count": count}
    return sizes


def _figures(remote: Remote, totals: Totals, state: str) -> Document:
    pulse, queues, seconds = remote.pulse, remote.queue_counts(), remote.figures.seconds()
    active = queues["ready"] + queues["snoozed"]
    return {
        "uriTotalsReport": {
            "downloadedUriCount": totals.successes,
            "queuedUriCount": totals.queued,
            "totalUriCount": totals.successes + totals.queued,
            "futureUriCount": 0,
        },
        "rateReport": {
            "currentDocsPerSecond": pulse.urls_per_second,
            "averageDocsPerSecond": totals.successes / seconds if seconds else 0.0,
            "currentKiBPerSec": int(pulse.bytes_per_second / _KIB),
            "averageKiBPerSec": int(totals.size / seconds / _KIB) if seconds else 0,
        },
        "loadReport": {
            "busyThreads": pulse.fetching,
            "totalThreads": pulse.fetching,
            "congestionRatio": active / max(pulse.fetching, 1),
            "averageQueueDepth": totals.queued // max(active, 1),
            "deepestQueueDepth": queues["longest"],
        },
        "elapsedReport": {"elapsedMilliseconds": round(1000 * seconds), "elapsedPretty": duration_text(seconds)},
        "threadReport": {"toeCount": pulse.fetching, "steps": [], "processors": []},
        "frontierReport": {
            "lastReachedState": {RUNNING: "RUN", FINISHED: "FINISH"}.get(state, "PAUSE"),
            "totalQueues": queues["all"],
            "inProcessQueues": pulse.fetching,
            "readyQueues": queues["ready"],
            "snoozedQueues": queues["snoozed"],
            "activeQueues": active,
            "inactiveQueues": 0,
            "ineligibleQueues": 0,
            "retiredQueues": queues["retired"],
            "exhaustedQueues": queues["empty"],
        },
    }


def _element(name: str, value: Any) -> str:
    if value is None:
        return f"<{name}/>"
    if isinstance(value, dict):
        inner = "".join(_element(*item) for item in value.items())
    elif isinstance(value, list):
        inner = "".join(_element("value", item) for item in value)
    else:
        inner = escape(one_line(value)) if isinstance(value, str) else json.dumps(value)
    return f"<{name}>{inner}</{name}>"
