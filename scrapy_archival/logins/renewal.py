"""Logging in again when a form's session has ended."""

from __future__ import annotations

import logging

from scrapy_archival.logins.credentials import Login
from scrapy_archival.logins.forms import FormLogin
from scrapy_archival.model import Capture

logger = logging.getLogger(__name__)

# A wrong password can pass for a right one, and sites lock an account that keeps trying.
_MAX_FUTILE = 5


class FormSession:
    def __init__(self, login: Login, url: str, secrets: set[str]) -> None:
        self._login = login
        self._secrets = secrets
        self._retried: set[str] = set()
        self._futile = 0  # URLs in a row that a new login did not open
        self.attempt = FormLogin(login, url, secrets)

    def renews_for(self, capture: Capture) -> bool:
        """Take any response from the site. True if its request is worth making again, after a new login."""
        url, attempt = capture.url, self.attempt
        is_refused = attempt.is_asked_for(capture)
        if url in self._retried:
            self._retried.remove(url)
            self._futile = self._futile + 1 if is_refused else 0
            if self._futile == _MAX_FUTILE:
                logger.warning("The login at %s does not open %s and others, and is not renewed", attempt.url, url)
            return False
        # robots.txt waits for no login, and a browser's post must not be made twice.
        is_page = is_refused and capture.request.startswith(b"GET ") and not capture.candidate.hops.endswith("P")
        if not is_page or attempt.has_failed or self._futile >= _MAX_FUTILE:
            return False
        if not attempt.pending:
            logger.info("%s asks for a login, so the one at %s is made again", url, attempt.url)
            self.attempt = FormLogin(self._login, url, self._secrets)
        self._retried.add(url)
        return True
