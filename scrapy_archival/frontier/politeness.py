"""How long a host rests after a request, and whether the request is made again."""

from __future__ import annotations

from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

from scrapy_archival.model import Capture, Status
from scrapy_archival.scope.sites import SiteSettings

MAX_CRAWL_DELAY = 300.0
MAX_RETRY_AFTER = 900.0
_MAX_BACK_OFF = 30.0
_SLOW_DOWN = frozenset({429, 503})
_NO_ANSWER = frozenset({Status.DNS_FAILED, Status.CONNECT_FAILED, Status.CONNECTION_LOST})


def least_pause(site: SiteSettings, crawl_delay: float) -> float:
    return max(site.delay, min(crawl_delay, MAX_CRAWL_DELAY))


def pause_after(capture: Capture, site: SiteSettings, crawl_delay: float) -> float:
    """The time from the end of this response to the host's next request, if nothing is wrong."""
    pause = max(least_pause(site, crawl_delay), min(site.delay_factor * capture.duration, site.delay_max))
    if site.bandwidth:
        pause = max(pause, (len(capture.head) + capture.body.size) / site.bandwidth - capture.duration)
    return pause


def retry_after(capture: Capture, now: float) -> float:
    """The wait that the response asks for, up to a cap."""
    value = capture.header("retry-after").strip()
    if value.replace(".", "", 1).isdecimal():
        return min(float(value), MAX_RETRY_AFTER)
    until = _http_date(value)
    if until is None:
        return 0.0
    # By the server's own clock too, which may be behind ours.
    return min(max(until - min(now, _http_date(capture.header("date")) or now), 0.0), MAX_RETRY_AFTER)


def _http_date(text: str) -> float | None:
    try:
        parts = parsedate_tz(text)
        return mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    """Failures are counted per host, in a row, so that a host in trouble is asked ever less often."""

    times: int
    statuses: frozenset[int]

    def host_failed(self, capture: Capture) -> bool:
        """Whether the host itself, not just this URL, seems unable to answer."""
        return capture.status in _NO_ANSWER or (capture.status in _SLOW_DOWN and capture.is_http)

    def failed(self, capture: Capture) -> bool:
        if capture.truncated == "disconnect" or "err=Timeout" in capture.annotations or self.host_failed(capture):
            return True
        return capture.status in self.statuses and capture.is_http

    def retries(self, capture: Capture, attempts: int, host_failures: int) -> bool:
        """Whether to repeat a failed fetch. A site full of broken pages does not get every retry for each."""
        return attempts <= self.times and (self.host_failed(capture) or host_failures <= self.times)

    def back_off(self, host_failures: int) -> float:
        """1, 3, 9, 27 and then 30 seconds, in no more steps than there are retries."""
        return min(3.0 ** min(host_failures - 1, self.times, 4), _MAX_BACK_OFF)

    def doubts_host(self, capture: Capture, host_failures: int) -> bool:
        """Whether more than one URL's worth of attempts has failed, so that it is time to ask if the host is there."""
        return self.host_failed(capture) and host_failures >= max(3, self.times + 2)
