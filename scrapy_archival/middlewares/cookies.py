"""One cookie jar for the archive spider's crawl and for the requests of its subclass."""

from __future__ import annotations

from collections.abc import Iterator

from scrapy import Request
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http import Response

from scrapy_archival.engine.job_archiver import job_archiver_of
from scrapy_archival.fetch.order import public_url
from scrapy_archival.logins.cookies import CookieJar
from scrapy_archival.scrapy_internals import use_bundled_suffix_list


class SharedCookiesMiddleware(CookiesMiddleware):
    """The default jar is the job's. Those that ``meta["cookiejar"]`` names are Scrapy's."""

    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        use_bundled_suffix_list()

    def process_request(self, request: Request) -> Request | Response | None:  # type: ignore[override]
        if not (jar := self._shared_jar(request)):
            return super().process_request(request)
        url = public_url(request.url)
        jar.accept(url, list(_given_cookies(request)))
        request.headers.pop("Cookie", None)
        if header := jar.header(url):
            request.headers["Cookie"] = header.encode("latin-1")
        return None

    def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        if not (jar := self._shared_jar(request)):
            return super().process_response(request, response)
        jar.accept(
            public_url(request.url), [value.decode("latin-1") for value in response.headers.getlist("Set-Cookie")]
        )
        return response

    def _shared_jar(self, request: Request) -> CookieJar | None:
        archiver, meta = job_archiver_of(self.crawler), request.meta
        is_default = meta.get("cookiejar") is None and not meta.get("dont_merge_cookies")
        return archiver.crawl.cookies if is_default and archiver.is_open and request.url.startswith("http") else None


def _given_cookies(request: Request) -> Iterator[str]:
    """As ``Set-Cookie`` values."""
    given = request.cookies
    for cookie in (
        [{"name": name, "value": value} for name, value in given.items()] if isinstance(given, dict) else given
    ):
        text = {key: _as_sent(value) for key, value in cookie.items() if value is not None}
        if "name" in text and "value" in text:
            attributes = [f"{key}={text[key]}" for key in ("domain", "path") if key in text]
            is_secure = cookie.get("secure", request.url.startswith("https:"))
            yield "; ".join([f"{text['name']}={text['value']}", *attributes, *["Secure"] * bool(is_secure)])


def _as_sent(value: object) -> str:
    return (value if isinstance(value, bytes) else str(value).encode()).decode("latin-1")
