"""Cookies and credentials, and keeping the operator's secrets out of what is written."""

from scrapy_archival.logins.session import Logins, LoginStep, Prepared

__all__ = ["LoginStep", "Logins", "Prepared"]
