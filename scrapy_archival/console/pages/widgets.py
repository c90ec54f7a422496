"""The parts that several pages are made of."""

from __future__ import annotations

from collections.abc import Sequence

from scrapy_archival.console.lifecycle import ConsoleJob
from scrapy_archival.console.web import link
from scrapy_archival.reports.markup import Content, Html, note, table, tag


def section(title: str, *content: Content) -> Html:
    return tag("section", tag("h2", title), content)


def titled_table(title: str, headings: Sequence[str], rows: Sequence[Sequence[Content]]) -> Content:
    return [tag("h3", title), table(headings, rows)] if rows else None


def live(name: str, *content: Content) -> Html:
    """A part that the script keeps fresh."""
    return tag("div", content, id=name, data_live=True)


def button(label: str, action: str, style: str | None = None, confirm: str | None = None) -> Html:
    return tag("button", label, name="action", value=action, class_=style, data_confirm=confirm)


def action_form(job: ConsoleJob, tab: str, *content: Content, style: str | None = None, **hidden: str) -> Html:
    """A form that acts on the job, and comes back to *tab*."""
    values = [tag("input", type="hidden", name=name, value=value) for name, value in {"tab": tab, **hidden}.items()]
    return tag("form", values, content, method="post", action=link("job", job.name), class_=style)


def search_form(job: ConsoleJob, tab: str, name: str, value: str, label: str, submit: str = "Search") -> Html:
    box = tag("input", type="search", name=name, value=value, placeholder=label, aria_label=label, spellcheck="false")
    return tag("form", box, tag("button", submit), action=link("job", job.name, tab), role="search", class_="row")


def field(
    name: str,
    label: str,
    value: str = "",
    hint: str = "",
    faults: Sequence[str] = (),
    *,
    rows: int = 0,
    example: str = "",
) -> Html:
    """A labelled box, with its mistakes beside it."""
    attributes = {
        "id": name,
        "name": name,
        "placeholder": example or None,
        "spellcheck": "false",
        "aria_invalid": "true" if faults else None,
        "aria_describedby": f"{name}-about",
    }
    box = tag("textarea", value, rows=rows, **attributes) if rows else tag("input", value=value, **attributes)
    about = tag("div", fault_lines(faults), tag("small", hint) if hint else None, id=f"{name}-about")
    return tag("div", tag("label", label, for_=name), box, about, class_="field")


def fault_lines(faults: Sequence[str]) -> list[Html]:
    return [tag("p", fault, class_="fault") for fault in faults]


def choice(kind: str, name: str, value: str, label: str, hint: str = "", **flags: bool) -> Html:
    box = tag("input", type=kind, name=name, value=value, **flags)
    return tag("label", box, tag("span", label, tag("small", hint) if hint else None), class_="choice")


NOT_LAUNCHED = tag("section", note("There is nothing here until the job has been launched."), class_="empty")
