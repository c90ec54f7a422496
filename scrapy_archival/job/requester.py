"""The headers of the crawl's own requests, and what their responses teach about cookies and logins."""

from __future__ import annotations

from collections.abc import Sequence

from scrapy_archival.frontier.dispatcher import Turn
from scrapy_archival.frontier.facts import Facts
from scrapy_archival.logins import Logins, Prepared
from scrapy_archival.logins.cookies import CookieJar
from scrapy_archival.model import Capture
from scrapy_archival.scope.sites import Sites
from scrapy_archival.settings import Config
from scrapy_archival.urls import hostname, origin, registered_domain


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
        self.logins.note_secret_headers(self._headers)

    def prepare(self, turn: Turn) -> None:
        url, via = turn.candidate.url, turn.candidate.via
        headers = list(self._headers)
        if via and self._sends_referer and (referer := _referer(url, via)):
            headers.append(("Referer", referer))
        step = turn.login_step
        prepared = Prepared(step.headers, step.secret) if step else self.logins.prepare(url)
        if step:
            turn.method, turn.body = step.method, step.body
        if prepared.headers:
            headers = _overlaid(headers, prepared.headers)
        turn.headers, turn.verify_tls, turn.ftp_login = headers, prepared.secret, prepared.ftp_login

    def prepare_for_page(self, turn: Turn, asked: Sequence[tuple[str, str]]) -> None:
        """Instead of :meth:`prepare`, for a request that a page in the browser has made with these headers."""
        url, by_name = turn.candidate.url, {name.lower(): value for name, value in asked}
        headers = _overlaid(self._headers, asked)
        # Our jar knows nothing of SameSite, and one site must not act in the operator's name on another.
        sender = registered_domain(hostname(by_name.get("origin", url)))
        is_trusted = turn.method == "GET" or sender == registered_domain(hostname(url))
        prepared = self.logins.prepare(url) if is_trusted else Prepared()
        headers = _overlaid(headers, prepared.headers)
        # Scripts set cookies too. Where the jar has the same one, its value is the site's latest.
        cookies = (by_name.get("cookie", "") * self._keeps_cookies, dict(prepared.headers).get("Cookie", ""))
        pairs = {pair.partition("=")[0]: pair for text in cookies for pair in text.split("; ") if pair}
        unwanted = ("cookie",) if self._sends_referer else ("cookie", "referer")
        turn.headers = [header for header in headers if header[0].lower() not in unwanted]
        turn.headers += [("Cookie", "; ".join(pairs.values()))] if pairs else []
        turn.verify_tls = prepared.secret

    def learn(self, turn: Turn, capture: Capture) -> bool:
        """Returns whether the request is worth making again, with a credential."""
        if self._keeps_cookies and (cookies := capture.headers.get("set-cookie")):
            self.jar.accept(capture.url, cookies)
        if turn.login_step:
            self.logins.step_done(turn.login_step, capture)
            return False
        return self.logins.challenged(capture)


def _overlaid(headers: Sequence[tuple[str, str]], others: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    replaced = {name.lower() for name, _ in others}
    return [*(header for header in headers if header[0].lower() not in replaced), *others]


def _referer(url: str, via: str) -> str:
    """As browsers have it: the whole URL within an origin, else only the origin, and nothing from https to http."""
    source = origin(via)
    if not via.startswith("http") or (via.startswith("https") and not url.startswith("https")):
        return ""
    return via if url.startswith(f"{source}/") and via.startswith(f"{source}/") else f"{source}/"
