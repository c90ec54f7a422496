"""The middleware nearest to the download handler for the requests that the frontier makes itself."""

from __future__ import annotations

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.responsetypes import responsetypes

from scrapy_archival.content import decoded
from scrapy_archival.engine.job_archiver import JobArchiver
from scrapy_archival.frontier.dispatcher import Turn
from scrapy_archival.model import Capture, Status


class TurnRecorder:
    def __init__(self, archiver: JobArchiver, largest_parsed: int) -> None:
        self._archiver = archiver
        self._largest_parsed = largest_parsed

    def process_response(self, request: Request, response: Response) -> Response:
        if "archive_turn" not in request.meta:  # The turn has failed, and a middleware has made up a response.
            return response
        turn, capture = self._take(request, Status.BLOCKED, "a downloader middleware answered instead of the site")
        is_for_spider = turn.wants_response and capture.status > 0
        if is_for_spider:
            response = self._readable(response, capture)
            request.meta.update(self._archiver.cite(capture), depth=turn.candidate.depth)
        if self._archiver.crawl.fetched(turn, capture) and is_for_spider:
            request.callback = None  # The spider's parse
            self._archiver.requests.hold(request, turn)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        status = Status.BLOCKED if isinstance(exception, IgnoreRequest) else Status.RUNTIME_ERROR
        self._archiver.crawl.fetched(*self._take(request, status, f"{type(exception).__name__}: {exception}"))

    def abandon(self, request: Request) -> None:
        """The download was broken off because the crawl is stopping."""
        if capture := request.meta.pop("archive_capture", None):
            capture.close()
        self._archiver.crawl.abandon(request.meta.pop("archive_turn"))

    def _take(self, request: Request, status: Status, error: str) -> tuple[Turn, Capture]:
        """*status* and *error* are for a request that never reached a handler."""
        turn: Turn = request.meta.pop("archive_turn")
        return turn, request.meta.pop("archive_capture", None) or Capture(turn.candidate, status=status, error=error)

    def _readable(self, response: Response, capture: Capture) -> Response:
        """Decompressed, as a callback expects it. A body that is too large for memory is only archived."""
        limit = self._largest_parsed
        body = decoded(capture, limit + 1) if response.body else b""
        flags = [*response.flags, *(["dataloss"] if capture.truncated else [])]
        if len(body) > limit or (capture.payload.size and not response.body):
            body, flags = b"", [*flags, "body_omitted"]
        headers = response.headers.copy()
        headers.pop(b"Content-Encoding", None)
        kind = responsetypes.from_args(headers=headers, url=response.url, body=body)
        # Not with replace(), which would keep an encoding that was guessed from the compressed bytes.
        details = {name: getattr(response, name) for name in ("status", "certificate", "ip_address", "protocol")}
        return kind(response.url, headers=headers, body=body, flags=flags, **details)
