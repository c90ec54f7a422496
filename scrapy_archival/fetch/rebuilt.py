"""Captures made from Scrapy's objects, for downloads whose bytes we did not see."""

from __future__ import annotations

import time
from dataclasses import replace
from http.client import responses as reasons
from pathlib import Path

from scrapy import Request, exceptions
from scrapy.http import BodyFileResponse, Headers, Response
from scrapy.http.request import NO_CALLBACK

from scrapy_archival.fetch.order import public_url
from scrapy_archival.formats.http import parse_head
from scrapy_archival.model import Body, Candidate, Capture, Status

REBUILT = "rebuilt"

_LONGEST_PATH = 50
_CUTS = {"dataloss": "disconnect", "download_stopped": "length"}
_FAILURES: dict[type[Exception], Status] = {
    exceptions.IgnoreRequest: Status.BLOCKED,
    exceptions.NotSupported: Status.UNFETCHABLE,
    exceptions.CannotResolveHostError: Status.DNS_FAILED,
    exceptions.DownloadConnectionRefusedError: Status.CONNECT_FAILED,
}


def is_local(request: Request) -> bool:
    """Whether no host is asked, so that there is no exchange to record or to pace."""
    return request.url[:6].lower().startswith(("data:", "file:", "about:"))


def candidate_of(request: Request) -> Candidate:
    """A spider's request, with as much of its hop path as Scrapy knows."""
    meta = request.meta
    redirects = meta.get("redirect_urls") or ()
    depth = meta.get("depth")
    if request.callback is NO_CALLBACK:
        hops = "P" if meta.get("is_robotstxt_request") else "E"
    else:
        hops = "L" * min(depth, _LONGEST_PATH) if isinstance(depth, int) else ""
    via = redirects[-1] if redirects else (request.headers.get(b"Referer") or b"").decode("latin-1")
    return Candidate(public_url(request.url), (hops + "R" * len(redirects))[-_LONGEST_PATH:], via and public_url(via))


def failure(candidate: Candidate, error: BaseException) -> Capture:
    status = next((status for kind, status in _FAILURES.items() if isinstance(error, kind)), Status.CONNECTION_LOST)
    return Capture(candidate, status=status, error=f"{type(error).__name__}: {error}")


def rebuild(request: Request, outcome: Response | BaseException, started: float) -> Capture:
    """What another handler made of *request*, which left for it at the Unix time *started*."""
    candidate = candidate_of(request)
    response = getattr(outcome, "response", None) if isinstance(outcome, exceptions.StopDownload) else outcome
    if isinstance(response, Response):
        capture = _of_response(candidate, request, response)
    else:
        assert isinstance(outcome, BaseException)
        capture = failure(candidate, outcome)
    capture.started, capture.duration = started, max(time.time() - started, 0.0)
    return capture


def _of_response(candidate: Candidate, request: Request, response: Response) -> Capture:
    if isinstance(response, BodyFileResponse):
        body = Body(file=Path(response.body_file).open("rb"))  # noqa: SIM115  The capture owns it.
    else:
        body = Body(response.body)
    capture = Capture(candidate, status=response.status, body=body, payload=body, annotations=[REBUILT])
    capture.warc_fields["WARC-Rebuilt"] = "from the response of another download handler"
    capture.truncated = next((cut for flag, cut in _CUTS.items() if flag in response.flags), "")
    capture.address = "" if request.meta.get("proxy") else str(response.ip_address or "")
    if not capture.is_http:
        capture.headers = {"content-type": [(response.headers.get(b"Content-Type") or b"").decode("latin-1")]}
        return capture
    capture.request = _request_bytes(request, candidate.url)
    # A browser follows redirects by itself, and what it returns is the last URL's.
    if response.url.startswith("http") and (last := public_url(response.url)) != candidate.url:
        capture.candidate, capture.request = (
            replace(candidate, url=last, hops=f"{candidate.hops}R", via=candidate.url),
            b"",
        )
    headers = response.headers.copy()
    headers.pop(b"Transfer-Encoding", None)
    if request.method != "HEAD" and response.status not in (204, 304):
        headers[b"Content-Length"] = str(body.size)
    capture.head = _head(f"HTTP/1.1 {response.status} {reasons.get(response.status, '')}", headers)
    capture.headers = parse_head(capture.head)[1]
    return capture


def _request_bytes(request: Request, url: str) -> bytes:
    authority, _, target = url.partition("://")[2].partition("/")
    headers = Headers({"Host": authority, **request.headers})
    if request.body:
        headers[b"Content-Length"] = str(len(request.body))
    return _head(f"{request.method} /{target} HTTP/1.1", headers) + request.body


def _head(first_line: str, headers: Headers) -> bytes:
    """Browsers give repeated headers as one value of several lines."""
    lines = [
        b"%s: %s" % (b"".join(name.split()), line)
        for name, values in headers.items()
        if not name.startswith(b":")
        for value in values
        for line in value.splitlines() or [b""]
    ]
    return b"\r\n".join([first_line.encode(), *lines, b"", b""])
