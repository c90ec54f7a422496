"""An explanation in words."""

from __future__ import annotations

from collections.abc import Iterator

from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.stamps import iso_seconds
from scrapy_archival.job.explain_inquiry import Explanation, Verdict, Visit

HOP_NAMES = {
    "": "seed",
    "L": "link",
    "E": "embed",
    "X": "guess",
    "R": "redirect",
    "P": "prerequisite",
    "I": "inferred",
    "M": "manifest",
    "S": "form",
}


def explanation_lines(answer: Explanation) -> list[str]:
    return [one_line(line) for line in _lines(answer)]


def heading(answer: Explanation) -> str:
    if answer.verdict == Verdict.ARCHIVED:
        return "Archived"
    return "Not archived by this node" if answer.is_partial else "Not archived"


def _lines(answer: Explanation) -> Iterator[str]:
    yield answer.url
    if answer.same_as:
        yield f"Counts as the same URL as {answer.same_as} (ARCHIVE_CANONICALISE)."
    if answer.verdict != Verdict.ARCHIVED:
        yield f"{heading(answer)} ({answer.verdict}): {answer.reason}"
    else:
        yield f"Archived, but not by the newest launch: {answer.reason}" if answer.reason else "Archived."
    for visit in answer.visits:
        yield from _visit_lines(visit)
    if answer.path:
        yield "Path:"
        yield from (f"  {HOP_NAMES.get(letter, letter):13}{url}" for letter, url in answer.path)
    if answer.near_misses:
        yield "Similar URLs:"
        yield from (f"  {verdict:13}{url}" for url, verdict in answer.near_misses)


def _visit_lines(visit: Visit) -> Iterator[str]:
    note = f" ({visit.note})" if visit.note else ""
    yield f"  {visit.launch and f'launch {visit.launch}: '}status {visit.status} at {iso_seconds(visit.time)}{note}"
    if visit.file:
        yield f"    {visit.file} offset {visit.offset}{' (the file is no longer there)' * visit.moved}"
