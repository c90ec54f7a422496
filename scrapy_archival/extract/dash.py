"""DASH manifests (ISO/IEC 23009-1): each segment of each representation."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import islice
from xml.etree.ElementTree import Element, fromstring

from scrapy_archival import urls
from scrapy_archival.extract.document import MAX_LINKS, Document

_MAX_ELEMENTS = 200_000
_LEVELS = ("Period", "AdaptationSet", "Representation")
_FIELD = re.compile(r"\$(\w*)(?:%0(\d\d?)d)?\$")
_DURATION = re.compile(r"P(?:0+Y)?(?:0+M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")
_LISTED = (("Initialization", "sourceURL"), ("RepresentationIndex", "sourceURL"), ("SegmentURL", "media"))


def extract(document: Document) -> None:
    if document.kind != "dash":
        return
    # A manifest needs no entities of its own, and refusing them rules out expansion attacks.
    if document.text.count("<") > _MAX_ELEMENTS or "<!ENTITY" in document.text:
        document.note("extractLimit:manifest")
        return
    root = fromstring(document.text.lstrip())
    segments = _segments(root, 0, document.url, _seconds(root.get("mediaPresentationDuration")), {}, None)
    for reference, base in islice(segments, MAX_LINKS):
        document.add(reference, "E", "dash", base)
    if next(segments, None):
        document.note("extractLimit:segments")


def _segments(
    element: Element, level: int, base: str, seconds: float, template: dict[str, str], timeline: Element | None
) -> Iterator[tuple[str, str]]:
    """References with their bases. Each level inherits a base, a template and a timeline, and may refine them."""
    if own_base := (element.findtext("{*}BaseURL") or "").strip():
        base = (urls.clean(own_base, base) or base)[: urls.MAX_URL_LENGTH]
    if (own_template := element.find("{*}SegmentTemplate")) is not None:
        names = ("media", "initialization", "startNumber", "timescale", "duration", "presentationTimeOffset")
        template = template | {name: own_template.attrib[name][:1000] for name in names if name in own_template.attrib}
        timeline = next(own_template.iterfind("{*}SegmentTimeline"), timeline)
    for name, attribute in _LISTED:
        yield from ((part.get(attribute, ""), base) for part in element.iterfind(f"*/{{*}}{name}[@{attribute}]"))
    if level < len(_LEVELS):
        for child in element.iterfind(f"{{*}}{_LEVELS[level]}"):
            length = _seconds(child.get("duration")) or seconds - _seconds(child.get("start"))
            yield from _segments(child, level + 1, base, length, template, timeline)
    elif template:
        fields = {
            "": "$",
            "RepresentationID": element.get("id", "")[:200],
            "Bandwidth": element.get("bandwidth", "")[:20],
        }
        if "initialization" in template:
            yield _fill(template["initialization"], fields), base
        if "media" in template:
            for number, time in enumerate(_times(template, timeline, seconds), int(template.get("startNumber", 1))):
                yield _fill(template["media"], fields | {"Number": str(number), "Time": str(time)}), base
    elif own_base and element.find("{*}SegmentList") is None:
        yield base, base


def _times(template: dict[str, str], timeline: Element | None, seconds: float) -> Iterator[int]:
    """When each segment starts, in the template's ticks."""
    time = int(template.get("presentationTimeOffset", 0))
    end = time + math.ceil(round(seconds * int(template.get("timescale", 1)), 6))
    if timeline is None:
        if "duration" in template:
            yield from range(time, end, int(template["duration"]))
        return
    for index, run in enumerate(timeline):
        time, length, repeats = int(run.get("t", time)), int(run.get("d", 1)), int(run.get("r", 0))
        if repeats < 0:  # Until the next run, or the end
            until = int(timeline[index + 1].get("t", end)) if index + 1 < len(timeline) else end
            repeats = max(0, (until - time - 1) // length)
        yield from range(time, time + length * (repeats + 1), length)
        time += length * (repeats + 1)


def _fill(pattern: str, fields: dict[str, str]) -> str:
    return _FIELD.sub(lambda match: fields.get(match[1], match[0]).zfill(int(match[2] or 0)), pattern)


def _seconds(duration: str | None) -> float:
    match = _DURATION.match(duration or "")
    return sum(float(n) * unit for n, unit in zip(match.groups("0"), (86400, 3600, 60, 1), strict=True)) if match else 0
