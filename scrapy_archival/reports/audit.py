"""An audit's findings: a line of JSON for each page, and the part of a report that shows them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from scrapy_archival.reports.markup import Content, Html, badge, clipped, note, render, table, tag, url_link
from scrapy_archival.reports.summary import top
from scrapy_archival.reports.words import counted

FILE = "reports/audit.jsonl"
TITLE = "Replay audit"
_PAGES_SHOWN = 30
_MISSING_SHOWN = 8


class Missing(NamedTuple):
    url: str
    method: str
    reason: str


class PageAudit(NamedTuple):
    url: str
    requests: int  #: Different ones, the page's own among them
    missing: list[Missing]
    trouble: str = ""
    thumbnail: str = ""  #: A JPEG, in base 64

    def line(self) -> bytes:
        share = round(1 - len(self.missing) / (self.requests or 1), 4)
        fields = {"url": self.url, "completeness": share} | self._asdict()
        return json.dumps(fields | {"missing": [missing._asdict() for missing in self.missing]}).encode() + b"\n"


@dataclass(slots=True)
class Totals:
    pages: int = 0
    incomplete: int = 0
    troubled: int = 0
    requests: int = 0
    missing: int = 0

    @classmethod
    def of(cls, pages: Iterable[PageAudit]) -> Self:
        totals = cls()
        for page in pages:
            totals.pages += 1
            totals.incomplete += bool(page.missing)
            totals.troubled += bool(page.trouble)
            totals.requests += page.requests
            totals.missing += len(page.missing)
        return totals

    def __str__(self) -> str:
        return (
            f"{completeness(self.requests, self.missing)} complete: the archive answers "
            f"{self.requests - self.missing:,} of {counted(self.requests, 'request')} by {counted(self.pages, 'page')}."
            + f" Something is missing from {counted(self.incomplete, 'page')}." * bool(self.incomplete)
            + f" {counted(self.troubled, 'page')} did not run to the end." * bool(self.troubled)
        )


def completeness(requests: int, missing: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{1000 * (requests - missing) // requests / 10:g}%" if requests else "0%"


def read_audit(launch_folder: Path) -> Iterator[PageAudit]:
    if (path := launch_folder / FILE).exists():
        with path.open("rb") as lines:
            for fields in map(json.loads, lines):
                del fields["completeness"]
                yield PageAudit(**fields | {"missing": [Missing(**missing) for missing in fields["missing"]]})


def summary(launch_folder: Path) -> Html:
    """The pages that lack most come first. Empty if the launch has not been audited."""
    pages = top(read_audit(launch_folder), _PAGES_SHOWN, lambda page: 2 * len(page.missing) + bool(page.trouble))
    if not pages.rows:
        return Html()
    totals = Totals.of(read_audit(launch_folder))
    return render(
        [
            note(f"Each page was opened in a browser that had only the archive. {totals}"),
            table(("As replayed", "Page", "Complete", "Missing"), map(_row, pages.rows)),
            note(f"{pages.omitted:,} more in {FILE}.") if pages.omitted else None,
        ]
    )


def _row(page: PageAudit) -> list[Content]:
    picture = page.thumbnail and tag("img", src=f"data:image/jpeg;base64,{page.thumbnail}", alt="", class_="thumbnail")
    tone = "bad" if page.missing else "warn" if page.trouble else "good"
    missing: list[Content] = [
        [url_link(url), tag("small", clipped(reason if method == "GET" else f"{method}: {reason}"))]
        for url, method, reason in page.missing[:_MISSING_SHOWN]
    ]
    if more := len(page.missing[_MISSING_SHOWN:]):
        missing.append(tag("small", f"and {more:,} more"))
    figure = badge(completeness(page.requests, len(page.missing)), tone)
    return [
        picture,
        [url_link(page.url), tag("small", clipped(page.trouble))],
        [figure, tag("small", counted(page.requests, "request"))],
        missing,
    ]
