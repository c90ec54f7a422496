"""A user name and password, and where they may go."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from scrapy_archival.errors import ArchiveError
from scrapy_archival.urls import clean, origin

_KEYS = ("user", "password", "form", "action", "user_field", "password_field", "fields")


def may_receive(owner: str, url: str) -> bool:
    """Whether *url* is on the origin *owner*, or on its upgrade from http to https."""
    return origin(url) in (owner, _over_tls(owner))


def upgraded(url: str, like: str) -> str:
    """*url* over https, if *like* shows that its site is reached so."""
    return _over_tls(url) if origin(_over_tls(url)) == origin(like) else url


def _over_tls(url: str) -> str:
    return f"https{url[4:]}" if url.startswith("http:") else url


@dataclass(frozen=True, slots=True)
class Login:
    user: str = field(repr=False)
    password: str = field(repr=False)
    form: str = ""  #: The page with the login form
    action: str = ""  #: Where to post, if not where the form says
    user_field: str = ""
    password_field: str = ""
    fields: tuple[tuple[str, str], ...] = field(default=(), repr=False)  #: More to post

    @property
    def is_form(self) -> bool:
        return bool(self.form or self.action)

    @classmethod
    def from_spec(cls, spec: object, base: str) -> Self:
        """Read a ``login`` entry of the site at the origin *base*. An error never shows a value."""
        if not isinstance(spec, Mapping) or "password" not in spec:
            raise ArchiveError('has no password; write {"user": "...", "password": "..."}')
        if spec.keys() - set(_KEYS):
            raise ArchiveError(f"has an unknown key; choose from {', '.join(_KEYS)}")
        fields = spec.get("fields", {})
        if not isinstance(fields, Mapping):
            raise ArchiveError('has fields that are not a table; write {"name": "value"}')
        texts = {"user": "", **{key: value for key, value in spec.items() if key != "fields"}}
        if not all(
            isinstance(text, str) and text.isprintable() for text in (*texts.values(), *fields, *fields.values())
        ):
            raise ArchiveError("has a value that is not one line of text; put each in quotes")
        for key in texts.keys() & {"form", "action"}:
            texts[key] = clean(texts[key], f"{base}/") or ""
            if not texts[key].startswith(("http://", "https://")):
                raise ArchiveError(f"has a {key} that is not an http or https URL; write, for example, /login")
        login = cls(**texts, fields=tuple(fields.items()))
        if not login.is_form and (fields or login.user_field or login.password_field):
            raise ArchiveError('names fields but no form; add "form" with the URL of the login page')
        return login
