"""Charts as inline SVG. Their colours come from the style sheet's tones."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scrapy_archival.reports.markup import Html, render, tag
from scrapy_archival.reports.words import duration_text, short_count

_WIDTH, _HEIGHT = 480, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 18, 10, 26
_MOST_TICKS = 5
_TIME_STEPS = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_DAY = 86400


class Line(NamedTuple):
    label: str
    tone: str
    points: Sequence[tuple[float, float]]  #: Seconds from the start, and a value


class Share(NamedTuple):
    label: str
    tone: str
    amount: int


def bar(value: float, largest: float, tone: str = "info") -> Html:
    """A bar for a table's cell, beside the number that it shows."""
    width = max(100 * value / largest, 0.6) if value > 0 else 0
    filled = tag("rect", width=f"{width:.1f}%", height="100%", rx=2, class_=tone)
    return tag("svg", filled, class_="bar", aria_hidden="true")


def stacked_bar(shares: Sequence[Share]) -> Html:
    """The parts of a whole, side by side, and their legend."""
    shares = [share for share in shares if share.amount > 0]
    total = sum(share.amount for share in shares)
    parts, left = [], 0.0
    for label, tone, amount in shares:
        width = 100 * amount / total
        parts.append(tag("rect", tag("title", label), x=f"{left:.2f}%", width=f"{width:.2f}%", height=16, class_=tone))
        left += width
    legend = _legend([(f"{amount:,} {label}", tone) for label, tone, amount in shares])
    return render([tag("svg", parts, class_="stack", aria_hidden="true"), legend])


def time_chart(title: str, lines: Sequence[Line]) -> Html:
    """Values over time. The first line is shaded."""
    points = [point for line in lines for point in line.points]
    span = max((seconds for seconds, _ in points), default=0) or 1
    peak = max((value for _, value in points), default=0) or 1
    step = _round_step(peak / _MOST_TICKS)
    steps = math.ceil(peak / step)
    plot = _Plot(span, steps * step)
    drawing = [*plot.value_axis(step, steps), *plot.time_axis()]
    for number, line in enumerate(lines):
        drawing += plot.line(line, shaded=number == 0)
    svg = tag("svg", drawing, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", class_="chart", role="img", aria_label=title)
    return tag("figure", tag("figcaption", title), svg, _legend([(line.label, line.tone) for line in lines]))


class _Plot(NamedTuple):
    span: float
    ceiling: float

    def x(self, seconds: float) -> float:
        return round(_LEFT + (_WIDTH - _LEFT - _RIGHT) * seconds / self.span, 1)

    def y(self, value: float) -> float:
        return round(_HEIGHT - _BOTTOM - (_HEIGHT - _TOP - _BOTTOM) * value / self.ceiling, 1)

    def value_axis(self, step: float, steps: int) -> Iterator[Html]:
        for value in (step * number for number in range(steps + 1)):
            y = self.y(value)
            yield tag("line", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=y, y2=y)
            yield tag("text", short_count(value), x=_LEFT - 8, y=y, dy=4, text_anchor="end")

    def time_axis(self) -> Iterator[Html]:
        least = self.span / _MOST_TICKS
        step = next((step for step in _TIME_STEPS if step >= least), 0) or int(_DAY * _round_step(least / _DAY))
        for seconds in range(0, int(self.span) + 1, step):
            yield tag("text", duration_text(seconds, 2, " "), x=self.x(seconds), y=_HEIGHT - 8, text_anchor="middle")

    def line(self, line: Line, shaded: bool) -> Iterator[Html]:
        path = " ".join(f"{self.x(seconds)},{self.y(value)}" for seconds, value in line.points)
        if shaded and line.points:
            first, last = (f"{self.x(line.points[end][0])},{self.y(0)}" for end in (0, -1))
            yield tag("polygon", points=f"{first} {path} {last}", class_=line.tone)
        yield tag("polyline", points=path, class_=line.tone)


def _round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20 and so on, or of their tenths, that is not below *least*."""
    power: float = 10.0 ** math.floor(math.log10(least))
    return next((factor * power for factor in (1, 2, 5) if factor * power >= least), 10 * power)


def _legend(entries: Sequence[tuple[str, str]]) -> Html:
    return tag("ul", (tag("li", tag("i", class_=tone), label) for label, tone in entries), class_="legend")
