"""The headers of the crawl's own requests, and what their responses teach about cookies and logins."""

from __future__ import annotations

from scrapy_archival.frontier.dispatcher import Turn
from scrapy_archival.frontier.facts import Facts
from scrapy_archival.logins import Logins, Prepared
from scrapy_archival.logins.cookies import CookieJar
from scrapy_archival.model import Capture
from scrapy_archival.scope.sites import Sites
from scrapy_archival.settings import Config
from scrapy_archival.urls import origin


class Requester:
    def __init__(self, config: Config, sites: Sites, cookies: Facts) -> None:
        self.jar = CookieJar(lambda domain: cookies.get(domain) or None, cookies.set)
        if config.cookies_file:
            self.jar.add_file(config.cookies_file)
        self.logins = Logins(sites, self.jar, trust_any_certificate=config.trust_any_certificate)
        self._keeps_cookies = config.cookies
        self._sends_referer = config.referer
        # Every replay tool can undo gzip. Other encodings are read if they come, but not invited.
        headers = {"User-Agent": config.user_agent, "Accept-Encoding": "gzip" if config.compression else None}
        headers |= {name.title(): value for name, value in config.headers.items()}
        self._headers = [(name, str(value)) for name, value in headers.items() if value]

    def prepare(self, turn: Turn) -> None:
        url, via = turn.candidate.url, turn.candidate.via
        headers = list(self._headers)
        if via and self._sends_referer and (referer := _referer(url, via)):
            headers.append(("Referer", referer))
        step = turn.login_step
        prepared = Prepared(step.headers, step.secret) if step else self.logins.prepare(url)
        if prepared.headers:
            replaced = {name.lower() for name, _ in prepared.headers}
            headers = [*(header for header in headers if header[0].lower() not in replaced), *prepared.headers]
        turn.headers, turn.verify_tls, turn.ftp_login = headers, prepared.secret, prepared.ftp_login

    def learn(self, turn: Turn, capture: Capture) -> bool:
        """Returns whether the request is worth making again, with a credential."""
        if self._keeps_cookies and (cookies := capture.headers.get("set-cookie")):
            self.jar.accept(capture.url, cookies)
        if turn.login_step:
            self.logins.step_done(turn.login_step, capture)
            return False
        return capture.status == 401 and self.logins.challenged(capture)


def _referer(url: str, via: str) -> str:
    """As browsers have it: the whole URL within an origin, else only the origin, and nothing from https to http."""
    source = origin(via)
    if not via.startswith("http") or (via.startswith("https") and not url.startswith("https")):
        return ""
    return via if url.startswith(f"{source}/") and via.startswith(f"{source}/") else f"{source}/"
