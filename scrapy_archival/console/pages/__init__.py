"""The console's pages. They are made with :mod:`scrapy_archival.reports.markup`, in which every string is text."""

from __future__ import annotations

from collections.abc import Callable

from scrapy_archival.console.lifecycle import ConsoleJob
from scrapy_archival.console.pages import form, history, inquiry, overview, steering
from scrapy_archival.console.web import Call
from scrapy_archival.reports.markup import Content

#: The parts of a job's page, by the last part of their path.
TABS: dict[str, Callable[[Call, ConsoleJob], Content]] = {
    "": overview.overview_tab,
    "hosts": steering.hosts_tab,
    "queue": steering.queue_tab,
    "seeds": steering.seeds_tab,
    "steer": steering.steer_tab,
    "log": inquiry.log_tab,
    "why": inquiry.why_tab,
    "launches": history.launches_tab,
    "settings": form.settings_tab,
}
