"""Logging in through an HTML form, one request at a time."""

from __future__ import annotations

import logging
import re
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlencode

from scrapy_archival.content import decoded
from scrapy_archival.logins.credentials import Login, may_receive
from scrapy_archival.model import Capture
from scrapy_archival.urls import clean, origin

if TYPE_CHECKING:
    from parsel import Selector

logger = logging.getLogger(__name__)

_MAX_PAGE_SIZE = 1 << 20
_MAX_REQUESTS = 10
_USER_FIELD = re.compile(r"user|login|mail|account|name", re.IGNORECASE)
_TYPE = "translate(@type, 'PASWORD', 'pasword')"


class FormRequest(NamedTuple):
    url: str
    body: bytes | None = None  #: For a POST
    referrer: str = ""


class _Form(NamedTuple):
    action: str
    fields: tuple[tuple[str, str], ...] = ()
    user_field: str = "username"
    password_field: str = "password"
    encoding: str = "utf-8"


def _find_form(capture: Capture, password_field: str) -> _Form | None:
    """The page's login form, filled in as a browser would have it."""
    from parsel import Selector
    from w3lib.encoding import html_to_unicode

    encoding, text = html_to_unicode(capture.header("content-type"), decoded(capture, _MAX_PAGE_SIZE))
    page = Selector(text=text or " ", type="html")
    wanted = "@name = $name" if password_field else f"{_TYPE} = 'password' and @name"
    forms = page.xpath(f"//form[.//input[{wanted}]]", name=password_field)
    if not forms:
        return None
    # A form for signing up, on the same page, asks for more.
    form = min(forms, key=lambda form: len(form.xpath(".//input[not(@type = 'hidden' or @type = 'checkbox')]")))
    base = clean(page.xpath("//base/@href").get(""), capture.url) or capture.url
    action = clean(form.attrib["action"], base) if form.attrib.get("action") else capture.url
    fields, typed = _read_controls(form)
    return _Form(
        action or "",
        fields,
        user_field=next((name for name in typed if _USER_FIELD.search(name)), typed[0] if typed else ""),
        password_field=form.xpath(f".//input[{wanted}]/@name", name=password_field).get(""),
        encoding="utf-8" if re.search(r"utf", encoding + form.attrib.get("accept-charset", "").lower()) else encoding,
    )


def _read_controls(form: Selector) -> tuple[tuple[tuple[str, str], ...], list[str]]:
    """What the form would send untouched, and the names of the boxes that a user name could be typed in."""
    fields, typed, has_button = [], [], False
    for control in form.xpath(".//*[self::input or self::button or self::select or self::textarea][not(@disabled)]"):
        tag, name, value = control.root.tag, control.attrib.get("name"), control.attrib.get("value", "")
        kind = control.attrib.get("type", {"input": "text", "button": "submit"}.get(tag, tag)).lower()
        if kind == "submit":
            is_sent, has_button = not has_button, True
        elif kind in ("checkbox", "radio"):
            is_sent, value = "checked" in control.attrib, control.attrib.get("value", "on")
        else:
            is_sent = kind not in ("button", "reset", "file", "image")
        if tag == "textarea":
            value = control.xpath("string()").get("")
        elif tag == "select" and (options := control.xpath(".//option[@selected]") or control.xpath(".//option")):
            value = options[0].attrib.get("value", options[0].xpath("normalize-space()").get(""))
        if name and is_sent:
            fields.append((name, value))
            if kind in ("text", "email", "tel"):
                typed.append(name)
    return tuple(fields), typed


class FormLogin:
    """One attempt to log in. However it ends, it is not made again."""

    def __init__(self, login: Login, secrets: set[str]) -> None:
        """The fields that hold the operator's values are added to *secrets*, as they are sent."""
        self._login = login
        self._secrets = secrets
        self._origin = origin(login.form or login.action)
        self._requests = 0
        self._has_posted = False
        #: The request to make next; ``None`` once the attempt is over.
        self.pending: FormRequest | None = FormRequest(login.form) if login.form else self._post(_Form(login.action))

    def advance(self, capture: Capture) -> None:
        """Take the response to :attr:`pending`."""
        self._requests += 1
        self.pending = None
        if problem := self._take(capture):
            where = self._login.form or self._login.action
            logger.warning("The login at %s failed: %s. The crawl goes on without it", where, problem)

    def _take(self, capture: Capture) -> str | None:
        if 300 <= capture.status < 400:
            target = clean(capture.header("location"), capture.url) or ""
            if may_receive(self._origin, target) and self._requests < _MAX_REQUESTS:
                self.pending = FormRequest(target)
            elif not self._has_posted:
                return f"it redirects to {target}; give the page that shows the form as its form"
            return None
        # Some sites send the form itself with a 401 or a 403.
        form = _find_form(capture, self._login.password_field) if capture.status > 0 else None
        if self._has_posted and form:
            return "the site shows the form again; check the user name and password"
        if form is None:
            if not 200 <= capture.status < 300:
                return capture.error or f"the site answered {capture.status}"
            if self._has_posted:
                return None
            if not self._login.action:
                return "the page has no form with a password; if a script makes it, give its action and field names"
        return self._submit(form or _Form(""), capture.url)

    def _submit(self, form: _Form, page: str) -> str | None:
        if self._login.action:
            # An action written as a bare path must not lead from the https page back to http.
            upgraded = self._login.action.replace("http://", "https://", 1)
            is_upgraded = self._login.action.startswith("http:") and origin(upgraded) == origin(page)
            form = form._replace(action=upgraded if is_upgraded else self._login.action)
        elif not may_receive(origin(page), form.action):
            return f"the form posts to {form.action}, another origin; if you trust that, give it as the action"
        self.pending = self._post(form)._replace(referrer=page)
        return None

    def _post(self, form: _Form) -> FormRequest:
        login = self._login
        given = {
            login.user_field or form.user_field: login.user,
            login.password_field or form.password_field: login.password,
        }
        given = {name: value for name, value in (given | dict(login.fields)).items() if name}

        def encoded(name: str, value: str) -> str:
            return urlencode({name: value}, encoding=form.encoding, errors="xmlcharrefreplace")

        ours = [encoded(name, value) for name, value in given.items()]
        self._secrets.update(ours)
        self._has_posted = True
        theirs = [encoded(name, value) for name, value in form.fields if name not in given]
        return FormRequest(form.action, "&".join(theirs + ours).encode())
