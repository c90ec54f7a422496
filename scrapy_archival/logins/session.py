"""What a request needs in order to be let in. No I/O: the caller fetches, and reports back."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from scrapy_archival.logins.challenges import Challenge, best_challenge
from scrapy_archival.logins.cookies import CookieJar
from scrapy_archival.logins.credentials import Login
from scrapy_archival.logins.forms import FormLogin, FormRequest
from scrapy_archival.logins.masking import is_secret_header
from scrapy_archival.logins.renewal import FormSession
from scrapy_archival.model import Capture
from scrapy_archival.urls import origin

if TYPE_CHECKING:
    from scrapy_archival.scope.sites import Sites

logger = logging.getLogger(__name__)

# One to answer the challenge, and one more in case its nonce went stale meanwhile.
_MAX_RETRIES = 2
_RETRIES_REMEMBERED = 1000


class Prepared(NamedTuple):
    headers: tuple[tuple[str, str], ...] = ()  #: They replace any default of the same name. Encode them as Latin-1.
    secret: bool = False  #: Over TLS, send only if the certificate verifies
    ftp_login: tuple[str, str] | None = None


_NOTHING = Prepared()


@dataclass(frozen=True, slots=True)
class LoginStep:
    """A request that has to be made before a site's URLs."""

    url: str
    method: str
    headers: tuple[tuple[str, str], ...] = field(repr=False)  #: All that :meth:`Logins.prepare` would add, too
    body: bytes = field(repr=False)
    secret: bool
    attempt: FormLogin = field(repr=False)
    request: FormRequest = field(repr=False)


class Logins:
    """Cookies, per-site headers and credentials for each request."""

    def __init__(self, sites: Sites, jar: CookieJar, *, trust_any_certificate: bool = False) -> None:
        self._sites = sites
        self._jar = jar
        self._verifies = not trust_any_certificate
        self._from_seeds: dict[str, Login] = {}
        self._challenges: dict[tuple[str, Login], Challenge] = {}
        self._forms: dict[Login, FormSession] = {}
        self._retried: deque[str] = deque(maxlen=_RETRIES_REMEMBERED)
        self._refused: set[str] = set()
        #: For :func:`~.masking.mask_secrets`. Whatever has been prepared is in it.
        self.secrets = jar.secrets

    def add(self, url: str, user: str, password: str) -> None:
        """Use a seed's user name and password on its origin."""
        login = self._from_seeds[origin(url)] = Login(user, password)
        if url.startswith("http:"):
            self._from_seeds.setdefault("https" + origin(url).removeprefix("http"), login)

    def prepare(self, url: str) -> Prepared:
        """What to add to a GET of *url*. Call it for each attempt, since Digest counts its answers."""
        return self._prepare(url, self._jar.header(url) if url.startswith("http") else None)

    def _prepare(self, url: str, cookie: str | None) -> Prepared:
        site = self._sites.for_url(url)
        login = site.login or (self._from_seeds.get(origin(url)) if self._from_seeds else None)
        if not url.startswith("http"):
            return Prepared(ftp_login=(login.user, login.password)) if login and url.startswith("ftp:") else _NOTHING
        if not (cookie or login or site.headers):
            return _NOTHING
        headers = {name.lower(): (name, value) for name, value in site.headers}
        secret = self.note_secret_headers(site.headers)
        if cookie:
            secret = secret or (bool(self.secrets) and not self.secrets.isdisjoint(cookie.split("; ")))
            headers["cookie"] = ("Cookie", f"{headers['cookie'][1]}; {cookie}" if "cookie" in headers else cookie)
        if login and login.is_form:
            secret = True  # The session's cookie is worth as much as the password.
        elif login and (challenge := self._challenges.get((origin(url), login))):
            headers["authorization"] = ("Authorization", challenge.answer(login, url))
            secret = True
        return Prepared(tuple(headers.values()), secret and self._verifies)

    def note_secret_headers(self, headers: Iterable[tuple[str, str]]) -> bool:
        """Have the secret ones among the operator's *headers* masked. Returns whether there are any."""
        secret = [(name.lower(), value) for name, value in headers if is_secret_header(name)]
        for name, value in secret:
            self.secrets.update(map(str.strip, value.split(";")) if name == "cookie" else [f"{name}: {value}"])
        return bool(secret)

    def challenged(self, capture: Capture) -> bool:
        """Take any response. True if it is a demand for a login, which one more try may get past."""
        if not (self._forms or capture.status == 401) or not capture.is_http:
            return False
        site = origin(capture.url)
        login = self._sites.for_url(capture.url).login or self._from_seeds.get(site)
        if login in self._forms:
            return self._forms[login].renews_for(capture)
        challenge = best_challenge(capture.headers.get("www-authenticate", [])) if capture.status == 401 else None
        if not login or login.is_form or not challenge:
            return False
        before = self._challenges.get((site, login))
        is_same = before is not None and (before.scheme, before.parameters) == (challenge.scheme, challenge.parameters)
        if not is_same:
            self._challenges[site, login] = challenge
        is_unanswered = b"\r\nauthorization:" not in capture.request.lower()
        # Some servers let a nonce lapse without saying "stale", so any new Digest challenge earns a try.
        is_new = before is None or before.scheme != challenge.scheme or (challenge.scheme == "digest" and not is_same)
        if (is_unanswered or is_new) and self._retried.count(capture.url) < _MAX_RETRIES:
            self._retried.append(capture.url)
            return True
        if site not in self._refused:
            self._refused.add(site)
            logger.warning("%s refused the login; check the user name and password", capture.url)
        return False

    def login_step(self, url: str) -> LoginStep | None:
        """The request to make before *url*, if any. Ask again after :meth:`step_done`, until there is none."""
        login = self._sites.for_url(url).login
        if not login or not login.is_form:
            return None
        if login not in self._forms:
            self._forms[login] = FormSession(login, url, self.secrets)
        attempt = self._forms[login].attempt
        if not (request := attempt.pending):
            return None
        # With an earlier session's cookie, the site would show some other page instead of the form.
        pairs = (self._jar.header(request.url) or "").split("; ")
        fresh = [pair for pair in pairs if pair in self.secrets or pair.partition("=")[0] in attempt.cookie_names]
        prepared = self._prepare(request.url, "; ".join(fresh))
        if request.body is None:
            return LoginStep(request.url, "GET", prepared.headers, b"", self._verifies, attempt, request)
        page = request.referrer or request.url
        ours = {"Content-Type": "application/x-www-form-urlencoded", "Origin": origin(page), "Referer": page}
        headers = [(name, value) for name, value in prepared.headers if name.title() not in ours]
        return LoginStep(request.url, "POST", (*headers, *ours.items()), request.body, self._verifies, attempt, request)

    def step_done(self, step: LoginStep, capture: Capture) -> None:
        """Report how *step* ended, failures included. Its cookies are taken from it here."""
        self._jar.accept(step.url, capture.headers.get("set-cookie", []))
        if step.attempt.pending is step.request:
            step.attempt.advance(capture)
