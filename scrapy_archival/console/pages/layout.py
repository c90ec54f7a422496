"""What is around every page, and around every page of a job."""

from __future__ import annotations

from http import HTTPStatus
from typing import NamedTuple

from scrapy_archival import __version__
from scrapy_archival.console.lifecycle import ConsoleJob
from scrapy_archival.console.pages.assets import asset_link
from scrapy_archival.console.pages.widgets import action_form, button, live
from scrapy_archival.console.web import HTML, Reply, link
from scrapy_archival.control.pulse import PAUSED, PAUSING, RUNNING
from scrapy_archival.reports.markup import Content, Html, badge, note, tag
from scrapy_archival.reports.page import date_text

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_TITLES = {
    "": "Overview",
    "hosts": "Hosts",
    "seeds": "Seeds",
    "log": "Crawl log",
    "steer": "Steer",
    "why": "Find a URL",
    "launches": "Reports and files",
    "settings": "Settings",
}
_TONES = {RUNNING: "good", PAUSED: "warn", PAUSING: "warn"}


class Notice(NamedTuple):
    text: str
    is_refusal: bool = False


def page(title: str, *content: Content, status: int = 200) -> Reply:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title} · Archive console"),
        tag("link", rel="icon", href=asset_link("icon.svg")),
        tag("link", rel="stylesheet", href=asset_link("console.css")),
        tag("script", src=asset_link("console.js"), type="module"),
    )
    top = [
        tag("a", "Archive console", href=link(), class_="brand"),
        tag("a", "Jobs", href=link()),
        tag("a", "New job", href=link("new")),
    ]
    offline = "The console does not answer, so these figures are old. Crawls go on without it."
    body = tag(
        "body",
        tag("a", "Skip to the content", href="#content", class_="skip"),
        tag("nav", top, class_="top", aria_label="Console"),
        tag("p", offline, id="offline", class_="notice warn", role="alert", hidden=True),
        tag("main", content, id="content"),
        tag("footer", f"scrapy-archival {__version__}. Times are in UTC. Links to crawled URLs lead to the live web."),
    )
    document = f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}"
    return Reply(document, status, HTML, {"Content-Security-Policy": _POLICY})


def error_page(status: int, message: str) -> Reply:
    title = HTTPStatus(status).phrase
    return page(title, tag("h1", title), tag("p", message), tag("a", "Back to the jobs", href=link()), status=status)


def notice_box(notice: Notice | None) -> Html | None:
    if not notice:
        return None
    tone, role = ("bad", "alert") if notice.is_refusal else ("good", "status")
    return tag("p", notice.text, class_=f"notice {tone}", role=role)


def state_badge(job: ConsoleJob) -> Html:
    if job.is_active:
        return badge(job.state.capitalize(), _TONES.get(job.state, "info"))
    if job.has_failed or job.fault:
        return badge("Failed" if job.fault or not job.remote or job.remote.launch.status else "Interrupted", "bad")
    if not job.remote:
        return badge("Profile" if job.folder.is_profile else "Not launched", "quiet")
    return badge("Finished", "info") if job.remote.launch.finished else badge("Stopped", "quiet")


def job_page(job: ConsoleJob, tab: str, content: Content, notice: Notice | None = None, status: int = 200) -> Reply:
    tab = "hosts" if tab == "queue" else tab
    tabs = [
        tag("a", title, href=link("job", job.name, name).rstrip("/"), aria_current="page" if name == tab else None)
        for name, title in _TITLES.items()
    ]
    title = tag("div", tag("h1", job.name), note(state_badge(job), " ", _standing(job)))
    return page(
        f"{job.name} · {_TITLES[tab]}",
        live("heading", tag("header", title, _controls(job, tab), class_="heading")),
        tag("nav", tabs, class_="tabs", aria_label="Job"),
        notice_box(notice),
        content,
        status=status,
    )


def _standing(job: ConsoleJob) -> str:
    if not job.remote:
        return ""
    launch = job.remote.launch
    why = "The disk is full" if job.remote.pulse.disk_full else job.remote.ending
    facts = [why if why.startswith(("The", "Stopped at")) else "", f"Launched {date_text(launch.started)}"]
    return " · ".join(filter(None, facts))


def _controls(job: ConsoleJob, tab: str) -> Html:
    if job.is_launchable:
        label = "Launch" if not job.remote else "Launch again" if job.remote.launch.finished else "Resume"
        return action_form(job, tab, button(label, "launch", "primary"), style="controls")
    buttons = {
        "pause": button("Pause", "pause", "primary"),
        "unpause": button("Unpause", "unpause", "primary"),
        "checkpoint": button("Checkpoint", "checkpoint"),
        "terminate": button("Stop", "terminate", "danger", "Stop the crawl and close its files? It can be resumed."),
    }
    return action_form(job, tab, [buttons.get(action) for action in job.available_actions], style="controls")
