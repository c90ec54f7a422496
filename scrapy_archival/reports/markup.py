"""HTML in which every string is text unless it was made here."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import TypeAlias

from scrapy_archival.formats.fields import one_line

#: Text, a number, :class:`Html`, ``None`` for nothing, or any nesting of those.
Content: TypeAlias = "str | float | Iterable[Content] | None"

_VOID_ELEMENTS = frozenset({"br", "hr", "img", "input", "link", "meta"})
_LONGEST_TEXT = 160
_LONGEST_LINK = 2000
_CREDENTIALS = re.compile(r"(?<=://)[^/?#]*@")


class Html(str):
    """Markup, which is not escaped again."""

    __slots__ = ()


def render(content: Content) -> Html:
    if isinstance(content, Html):
        return content
    if isinstance(content, str | int | float):
        return Html(escape(str(content)))
    return Html("".join(map(render, content or ())))


def tag(element: str, /, *children: Content, **attributes: str | float | bool | None) -> Html:
    """``class_`` gives ``class`` and ``aria_label`` ``aria-label``. ``None`` and ``False`` leave an attribute out."""
    start = element
    for key, value in attributes.items():
        if value is not None and value is not False:
            name = key.rstrip("_").replace("_", "-")
            start += f" {name}" if value is True else f' {name}="{escape(str(value))}"'
    return Html(f"<{start}>" if element in _VOID_ELEMENTS else f"<{start}>{render(children)}</{element}>")


def clipped(text: str) -> str:
    """Crawled text at a length to show, with control characters, those that reverse text too, made visible."""
    return one_line(text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…")


def url_link(url: str) -> Html:
    """A crawled URL without any password in it. It is a link only if it leads to the web."""
    url = _CREDENTIALS.sub("", url, count=1)
    if url.startswith(("http://", "https://")) and len(url) <= _LONGEST_LINK:
        return tag("a", clipped(url), href=one_line(url), rel="noreferrer nofollow", class_="url")
    return tag("span", clipped(url), class_="url")


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], numeric: Sequence[int] = ()) -> Html:
    """The columns numbered in *numeric*, from zero, are set to the right. Integers get thousands separators."""

    def row(element: str, cells: Sequence[Content]) -> Html:
        return tag(
            "tr",
            (
                tag(element, f"{cell:,}" if type(cell) is int else cell, class_="number" if i in numeric else None)
                for i, cell in enumerate(cells)
            ),
        )

    whole = tag("table", tag("thead", row("th", headings)), tag("tbody", (row("td", cells) for cells in rows)))
    return tag("div", whole, class_="table")


def note(*content: Content) -> Html:
    return tag("p", content, class_="note")


def badge(text: str, tone: str) -> Html:
    """*tone* is ``good``, ``info``, ``warn``, ``bad`` or ``quiet``."""
    return tag("span", text, class_=f"badge {tone}")


def figure_card(value: str, label: str, detail: str = "") -> Html:
    return tag("div", tag("span", label), tag("strong", value), tag("small", detail), class_="card")
