"""The pages from which a crawl is steered: hosts and their queues, seeds, exclusions and sites."""

from __future__ import annotations

import time
from collections.abc import Sequence

from scrapy_archival.console.counting import Counts
from scrapy_archival.console.lifecycle import ConsoleJob
from scrapy_archival.console.log_tail import tail
from scrapy_archival.console.pages.widgets import (
    NOT_LAUNCHED,
    action_form,
    button,
    field,
    live,
    search_form,
    section,
    titled_table,
)
from scrapy_archival.console.web import Call, link
from scrapy_archival.control.desk import CONTROL_LOG
from scrapy_archival.control.remote import Remote, queue_state
from scrapy_archival.errors import ArchiveError
from scrapy_archival.frontier.store import RETIRED_BY_OPERATOR, QueueState
from scrapy_archival.reports.charts import bar
from scrapy_archival.reports.markup import Content, Html, badge, clipped, note, table, tag, url_link
from scrapy_archival.reports.page import seed_detail, status_badge
from scrapy_archival.reports.words import counted, duration_text

_ROWS = 100
_CHANGES_SHOWN = 20
_TONES = {"ready": "good", "snoozed": "info", "retired": "warn", "empty": "quiet"}
_NOT_RUNNING = note("Launch or resume the job to change this. It starts paused.")
_counts = Counts()


def hosts_tab(call: Call, job: ConsoleJob) -> Content:
    if not job.remote:
        return NOT_LAUNCHED
    queues = job.remote.queues(call.field("q"), _ROWS + 1)
    found = queues_table(job, queues[:_ROWS], "hosts") if queues else note("No host has that in its name.")
    return section(
        "Hosts",
        note(
            "Each host has a queue. A retired one keeps its URLs but is not fetched, and the crawl can end without it."
        ),
        search_form(job, "hosts", "q", call.field("q"), "Part of a host's name"),
        live("queues", found, _more(queues)),
    )


def queues_table(job: ConsoleJob, queues: Sequence[QueueState], tab: str) -> Html:
    longest = max(queue.size for queue in queues)
    rows = [
        (
            tag("a", clipped(queue.name), href=link("job", job.name, "queue", name=queue.name)),
            _state(queue),
            tag("span", _wake(job, queue), class_="nowrap"),
            queue.size,
            bar(queue.size, longest),
            queue.spent,
            _switch(job, queue, tab),
        )
        for queue in queues
    ]
    return table(("Host", "State", "Next fetch", "Queued", "", "Budget spent", ""), rows, numeric=(3, 5, 6))


def queue_tab(call: Call, job: ConsoleJob) -> Content:
    if not job.remote:
        return NOT_LAUNCHED
    queue = job.remote.queue(call.field("name"))
    entries = job.remote.queued(queue.name, _ROWS)
    rows = [(url_link(entry.url), entry.hops or "seed", url_link(entry.via)) for entry in entries]
    urls = titled_table("Next in the queue", ("URL", "Hops", "Found on"), rows)
    return [
        section(clipped(queue.name), live("queue", queues_table(job, [queue], "hosts"), urls)),
        _site_section(job, queue.name.partition(" ")[0]),
    ]


def seeds_tab(call: Call, job: ConsoleJob) -> Content:
    if not job.remote:
        return NOT_LAUNCHED
    seeds = job.remote.seeds(call.field("q"), _ROWS + 1)
    rows = [(url_link(seed.url), status_badge(seed.status), seed_detail(seed)) for seed in seeds[:_ROWS]]
    found = table(("Seed", "Result", "Detail"), rows) if rows else note("No seed has that in its URL.")
    box = field(
        "seeds", "URLs, one on each line", hint="They widen the scope of this launch, as any seed does.", rows=3
    )
    adding = action_form(job, "seeds", box, button("Add seeds", "add-seeds")) if job.is_active else _NOT_RUNNING
    search = search_form(job, "seeds", "q", call.field("q"), "Part of a seed's URL")
    return [section("Seeds", search, live("seed-list", found, _more(seeds))), section("Add seeds", adding)]


def steer_tab(call: Call, job: ConsoleJob) -> Content:
    if not job.remote:
        return NOT_LAUNCHED
    lines = tail(job.folder.file(f"{job.remote.launch.name}/{CONTROL_LOG}"), _CHANGES_SHOWN).lines
    rows = [(tag("span", line[:19].replace("T", " "), class_="nowrap"), line.partition(" ")[2]) for line in lines]
    changes = table(("Time", "Change"), rows) if rows else note("Nothing has been changed in this launch.")
    return [
        _exclusion_section(job, job.remote, call.field("pattern")),
        _site_section(job),
        section("Latest changes", live("changes", changes)),
    ]


def _exclusion_section(job: ConsoleJob, remote: Remote, pattern: str) -> Html:
    try:
        preview, faults = _preview(job, pattern) if pattern else None, []
    except ArchiveError as error:
        preview, faults = None, [str(error)]
    hint = "A regular expression, found anywhere in a URL. Nothing changes until you have seen what it matches."
    box = field("pattern", "Pattern", pattern, hint, faults, example=r"/calendar/|[?&]sort=")
    in_force = [tag("li", tag("span", text, class_="pattern")) for text in remote.exclusions()]
    return section(
        "Exclude URLs",
        tag("form", box, tag("button", "Count matches"), action=link("job", job.name, "steer")),
        tag("div", preview, id="preview", aria_live="polite"),
        [tag("h3", "Excluded in this launch"), tag("ul", in_force)] if in_force else None,
    )


def _preview(job: ConsoleJob, pattern: str) -> Content:
    if not (matches := _counts.matches(job.job.folder, pattern)):
        again = tag("noscript", " Reload the page for the number.")
        return tag("p", "Counting the queued URLs that match…", again, id="counting", class_="note")
    count, examples = matches
    confirm = button(f"Exclude, and drop {counted(count, 'URL')}", "exclude", "primary")
    return [
        tag("h3", f"This would drop {counted(count, 'queued URL')}, and refuse any more that match."),
        table(("For example",), [(url_link(url),) for url in examples]) if examples else None,
        action_form(job, "steer", confirm, pattern=pattern) if job.is_active else _NOT_RUNNING,
    ]


def _site_section(job: ConsoleJob, site: str = "") -> Html:
    boxes = [
        field("site", "Site", site, "A host takes in its subdomains.", example="example.org"),
        field("delay", "Delay", hint="The least pause between requests, in seconds."),
        field("budget", "Budget", hint="URLs before its queue retires; 0 for no limit."),
    ]
    changing = action_form(job, "steer", tag("div", boxes, class_="fields"), button("Change the site", "site"))
    sites = job.remote.sites() if job.remote else {}
    rows = [(name, ", ".join(f"{key} {value}" for key, value in values.items())) for name, values in sites.items()]
    return section(
        "Delay and budget",
        changing if job.is_active else _NOT_RUNNING,
        titled_table("Changed in this launch", ("Site", "Settings"), rows),
    )


def _state(queue: QueueState) -> Content:
    state = queue_state(queue)
    why = tag("small", queue.retired) if queue.retired not in ("", RETIRED_BY_OPERATOR) else None
    return [badge(state.capitalize(), _TONES[state]), why]


def _wake(job: ConsoleJob, queue: QueueState) -> str:
    state = queue_state(queue)
    if not job.is_active or state in ("retired", "empty"):
        return ""
    return "now" if state == "ready" else f"in {duration_text(max(1, round(queue.wake - time.time())), 2, ' ')}"


def _switch(job: ConsoleJob, queue: QueueState, tab: str) -> Html | None:
    if not job.is_active or queue.retired not in ("", RETIRED_BY_OPERATOR):
        return None
    action = "revive" if queue.retired else "retire"
    press = tag("button", action.capitalize(), name="action", value=action, aria_label=f"{action} {queue.name}")
    return action_form(job, tab, press, host=queue.name)


def _more(rows: Sequence[object]) -> Html | None:
    return note(f"These are the first {_ROWS}. Search for others.") if len(rows) > _ROWS else None
