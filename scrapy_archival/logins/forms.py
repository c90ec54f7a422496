"""Logging in through an HTML form, one request at a time."""

from __future__ import annotations

import logging
import re
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlencode

from scrapy_archival.content import decoded
from scrapy_archival.logins.credentials import Login, may_receive, upgraded
from scrapy_archival.model import Capture
from scrapy_archival.urls import as_sent, clean, origin, target

if TYPE_CHECKING:
    from parsel import Selector

logger = logging.getLogger(__name__)

_MAX_PAGE_SIZE = 1 << 20
_MAX_REQUESTS = 10
_SAME_METHOD = (307, 308)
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


def _location(capture: Capture) -> str:
    return clean(as_sent(capture.header("location")), capture.url) or ""


class FormLogin:
    """One attempt to log in."""

    def __init__(self, login: Login, url: str, secrets: set[str]) -> None:
        """It is for the sake of *url*. The fields that hold the operator's values are added to *secrets*."""
        self._login = login
        self._secrets = secrets
        self._requests = 0
        self._has_posted = False
        self.url = upgraded(login.form or login.action, url)
        self._pages = {self.url} if login.form else set()
        self.has_failed = False
        self.cookie_names: set[str] = set()  #: Of those that the site has set in this attempt
        #: The request to make next; ``None`` once the attempt is over.
        self.pending: FormRequest | None = FormRequest(self.url) if login.form else self._post(_Form(self.url))

    def advance(self, capture: Capture) -> None:
        """Take the response to :attr:`pending`."""
        self._requests += 1
        self.cookie_names.update(value.partition("=")[0].strip() for value in capture.headers.get("set-cookie", ()))
        request, self.pending = self.pending, None
        if request and (problem := self._take(request, capture)):
            self.has_failed = True
            logger.warning("The login at %s failed: %s. The crawl goes on without it", self.url, problem)

    def is_asked_for(self, capture: Capture) -> bool:
        """Whether the site has answered a request for another page by demanding this login."""
        if capture.status != 401 and not (300 <= capture.status < 400 and self._shows_form(_location(capture))):
            return False
        return not self._shows_form(capture.url)

    def _shows_form(self, url: str) -> bool:
        """Sites add to the query where to go back to."""
        parts = set(re.split("[?&]", target(url)))
        return any(
            may_receive(origin(page), url) and parts.issuperset(re.split("[?&]", target(page))) for page in self._pages
        )

    def _take(self, request: FormRequest, capture: Capture) -> str | None:
        if 300 <= capture.status < 400:
            location = _location(capture)
            posts_again = capture.status in _SAME_METHOD and request.body is not None
            is_trusted = may_receive(origin(request.url if posts_again else self.url), location)
            if is_trusted and self._requests < _MAX_REQUESTS:
                self.pending = request._replace(url=location) if posts_again else FormRequest(location)
            elif posts_again:
                return f"it sends the post on to {location}; if you trust that, give it as the action"
            elif not self._has_posted:
                return f"it redirects to {location}; give the page that shows the form as its form"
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
        self._pages.add(page)
        if self._login.action:
            form = form._replace(action=upgraded(self._login.action, page))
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
