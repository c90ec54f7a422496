"""Watch or steer a job, however it was started. Changes are logged in logs/control.log, and hold after a resume.

examples:
  scrapy-archival control archives/example status --json
  scrapy-archival control archives/example exclude '/calendar/' --dry-run
  scrapy-archival control archives/example site example.org delay=5 budget=10000
"""

from __future__ import annotations

import argparse
import json
import time
from itertools import chain
from pathlib import Path

from scrapy_archival.control.channel import Message
from scrapy_archival.control.remote import SITE_SETTINGS, Remote, queue_state
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.stamps import iso_seconds
from scrapy_archival.frontier.store import QueueState
from scrapy_archival.job.directory import Job
from scrapy_archival.reports.words import counted, duration_text, size_text
from scrapy_archival.scope.seeds import read_seeds

#: What to print as JSON, and as lines of text.
Outcome = tuple[Message, list[str]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB", help="the job directory")
    parser.add_argument("--json", action="store_true", help="answer in JSON")
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        sub = actions.add_parser(name, help=summary, description=summary, prog=f"{parser.prog} JOB {name}")
        sub.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="answer in JSON")
        return sub

    action("status", "show the state, the totals and the changes in force")
    action("pause", "start no more fetches")
    action("unpause", "go on fetching")
    action("checkpoint", "close the archive files and save the state").add_argument("name", nargs="?", default="")
    action("terminate", "stop, and wait until the files are closed; the job can be resumed")
    action("add-seeds", "add URLs, or files of them").add_argument("seeds", nargs="+", metavar="SEEDS")
    exclude = action("exclude", "refuse the URLs in which a pattern is found, and drop those that are queued")
    exclude.add_argument("pattern", metavar="REGEX")
    exclude.add_argument("-n", "--dry-run", action="store_true", help="only count the queued URLs that match")
    site = action("site", "change a site's delay or budget")
    site.add_argument("site", metavar="SITE", help="a host, which takes in its subdomains, or a URL prefix")
    site.add_argument("values", nargs="+", metavar="NAME=VALUE", help=", ".join(SITE_SETTINGS))
    queues, queue = action("queues", "list the queues, longest first"), action("queue", "show a host's next URLs")
    queues.add_argument("text", nargs="?", default="", metavar="TEXT", help="only those with this in their name")
    for sub in queues, queue:
        sub.add_argument("--limit", type=int, default=50, metavar="N", help="show this many (50)")
    for sub in queue, action("retire", "keep a host's queue, but fetch nothing of it"), action("revive", "undo retire"):
        sub.add_argument("host", metavar="HOST")


def run(options: argparse.Namespace) -> int:
    with Job.existing(options.job) as job:
        answer, lines = _act(Remote(job), options)
    print(json.dumps(answer, indent=2) if options.json else "\n".join(map(one_line, lines)))
    return 0


def _act(remote: Remote, options: argparse.Namespace) -> Outcome:
    match options.action:
        case "checkpoint":
            name = remote.checkpoint(options.name)
            return {"checkpoint": name}, [f"Took the checkpoint {name}."]
        case "add-seeds":
            count, left_out = remote.add_seeds(chain(*map(read_seeds, options.seeds)))
            faults = [f"Line {line.number}, {line.text!r}, is left out: {line.reason}." for line in left_out]
            answer = {"seeds": count, "left_out": [line._asdict() for line in left_out]}
            return answer, [*faults, f"Added {counted(count, 'seed')}."]
        case "exclude":
            return _exclude(remote, options.pattern, dry_run=options.dry_run)
        case "site":
            remote.change_site(options.site, dict(pair.partition("=")[::2] for pair in options.values))
            values = Remote(remote.job).sites()[options.site]
            return {"site": options.site, **values}, [_site_line(options.site, values)]
        case "queues":
            queues = remote.queues(options.text, options.limit)
            return {"queues": list(map(_queue_fields, queues))}, list(map(_queue_line, queues)) or ["No queues."]
        case "queue":
            queue = remote.queue(options.host)
            urls = [entry.url for entry in remote.queued(queue.name, options.limit)]
            return {**_queue_fields(queue), "urls": urls}, [_queue_line(queue), *urls]
        case "retire" | "revive":
            name = getattr(remote, options.action)(options.host)
            queue = Remote(remote.job).queue(name)
            return _queue_fields(queue), [_queue_line(queue)]
        case "pause" | "unpause" | "terminate":
            getattr(remote, options.action)()
    status = Remote(remote.job).status()
    return status, _status_lines(status)


def _exclude(remote: Remote, pattern: str, *, dry_run: bool) -> Outcome:
    count, examples = remote.matches(pattern)
    if not dry_run:
        remote.exclude(pattern)
    summary = f"{'This would drop' if dry_run else 'Excluded. Dropping'} {counted(count, 'queued URL')}"
    lines = [summary + (", such as:" if examples else "."), *(f"  {url}" for url in examples)]
    return {"pattern": pattern, "excluded": not dry_run, "queued": count, "examples": examples}, lines


def _status_lines(status: Message) -> list[str]:
    why = "the disk is full" if status["disk_full"] else status["ending"].removeprefix("Stopped ").strip("()")
    lines = [
        f"{status['name']}, launch {status['launch']}: {status['state']}"
        + (f" ({why})" if why.upper() not in ("", status["state"]) else ""),
        f"{status['archived']:,} archived ({size_text(status['bytes'])}), {status['queued']:,} queued, "
        f"{status['failed']:,} failed, {status['disregarded']:,} disregarded "
        f"in {duration_text(status['seconds'], 2, ' ')}",
    ]
    if not status["ending"]:
        lines.append(f"{status['urls_per_second']:g} URLs a second, {status['fetching']} being fetched")
    lines += [f"Excluded: {pattern}" for pattern in status["exclusions"]]
    lines += [_site_line(site, values) for site, values in status["sites"].items()]
    return lines + [f"Retired: {name}" for name in status["retired"]]


def _site_line(site: str, values: Message) -> str:
    return f"Site {site}: {', '.join(f'{name}={value}' for name, value in values.items())}"


def _queue_fields(queue: QueueState) -> Message:
    state = queue_state(queue)
    wakes = iso_seconds(queue.wake) if state == "snoozed" else None
    fields = {"queue": queue.name, "state": state, "queued": queue.size, "spent": queue.spent}
    return fields | {"wakes": wakes, "retired_because": queue.retired or None}


def _queue_line(queue: QueueState) -> str:
    state = queue_state(queue)
    if state == "snoozed":
        state += f" for {duration_text(queue.wake - time.time(), 2, ' ')}"
    return f"{queue.name}: {queue.size:,} queued, {queue.spent:,} spent, {queue.retired or state}"
