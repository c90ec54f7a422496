"""A request and its reply, as the handlers see them."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from urllib.parse import quote, urlencode

TEXT = "text/plain; charset=utf-8"
HTML = "text/html; charset=utf-8"
#: For all that is not one of our own pages: it runs nothing, loads nothing and has no origin.
SANDBOX = "sandbox; default-src 'none'; frame-ancestors 'none'"


@dataclass(frozen=True, slots=True)
class Call:
    method: str
    origin: str  #: Ours, as the client names it
    parts: list[str]  #: Of the path, decoded
    fields: dict[str, list[str]]  #: From the query, or from the form of a POST
    accept: str
    body: IO[bytes]

    @property
    def wants_html(self) -> bool:
        return "text/html" in self.accept

    def field(self, name: str) -> str:
        return self.fields.get(name, [""])[0].strip()


@dataclass(slots=True)
class Reply:
    body: str | Path = ""
    status: int = 200
    content_type: str = TEXT
    headers: dict[str, str] = field(default_factory=dict)


class RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def link(*parts: str, **query: str | int) -> str:
    """The path of something under /engine."""
    path = "/".join(quote(part, safe="", errors="surrogateescape") for part in ("", "engine", *parts))
    given = {name: value for name, value in query.items() if value != ""}
    return f"{path}?{urlencode(given)}" if given else path


def file_link(job: str, relative: str, **query: str | int) -> str:
    return link("job", job, "jobdir", *relative.split("/"), **query)


def see_other(call: Call, path: str, text: str = "") -> Reply:
    return Reply(text and f"{text}\n", 303, headers={"Location": call.origin + path})
