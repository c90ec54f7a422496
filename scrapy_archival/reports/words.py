"""Numbers and status codes, as people read them."""

from __future__ import annotations

from http import HTTPStatus

from scrapy_archival.model import Status

_SIZE_UNITS = ("KiB", "MiB", "GiB", "TiB", "PiB")
_TIME_UNITS = (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1))
_MEANINGS: dict[int, str] = {status.value: status.phrase for status in HTTPStatus} | {
    Status.DNS_RESOLVED: "Name resolved",
    Status.WHOIS_ANSWERED: "Whois answered",
    Status.NOT_TRIED: "Not tried yet",
    Status.DNS_FAILED: "Name not found",
    Status.CONNECT_FAILED: "No response",
    Status.CONNECTION_LOST: "Connection lost",
    Status.RUNTIME_ERROR: "Internal error",
    Status.HOST_UNRESOLVED: "Host's name was not found",
    Status.UNFETCHABLE: "URL cannot be fetched",
    Status.ROBOTS_UNREACHABLE: "robots.txt unreachable",
    Status.PREREQUISITE_FAILED: "Prerequisite failed",
    Status.OUT_OF_SCOPE: "Out of scope",
    Status.BLOCKED_BY_OPERATOR: "Blocked by the operator",
    Status.BLOCKED: "Blocked",
    Status.OVER_QUOTA: "Over quota",
    Status.ROBOTS_DENIED: "Denied by robots.txt",
}


def status_meaning(status: int) -> str:
    """Empty for a code that has no agreed meaning."""
    return _MEANINGS.get(status, "")


def size_text(size: float) -> str:
    """Such as ``3.0 KiB``."""
    text = f"{size:.0f} B"
    for unit in _SIZE_UNITS:
        if size < 1024:
            break
        size /= 1024
        text = f"{size:.{1 if size < 100 else 0}f} {unit}"
    return text


def duration_text(seconds: float, units: int = len(_TIME_UNITS), separator: str = "") -> str:
    """Such as ``1m4s100ms``, in no more than *units* units."""
    rest = max(0, round(seconds * 1000))
    parts: list[str] = []
    for unit, length in _TIME_UNITS:
        count, rest = divmod(rest, length)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return separator.join(filter(None, parts[:units])) or "0s"


def short_decimal(number: float) -> str:
    """At most two decimal places, and no trailing zeros."""
    return f"{number:.2f}".rstrip("0").rstrip(".")


def short_count(number: float) -> str:
    """Such as ``1.5M``, for an axis."""
    for unit, scale in ("G", 1e9), ("M", 1e6), ("k", 1e3):
        if number >= scale:
            return short_decimal(number / scale) + unit
    return f"{number:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
