"""The ways in which a fetch can fail or be cut short."""

from __future__ import annotations

import errno
from enum import Enum

from scrapy_archival.model import Capture, Status


class Fault(Enum):
    """An annotation; the status if no response had begun; and ``WARC-Truncated`` if one had."""

    BAD_REQUEST = "err=BadRequest", Status.UNFETCHABLE
    BLOCKED = "privateAddress", Status.BLOCKED
    DNS = "err=DnsFailure", Status.DNS_FAILED
    REFUSED = "err=ConnectionRefused", Status.CONNECT_FAILED
    CONNECT = "err=ConnectFailure", Status.CONNECT_FAILED
    CONNECT_TIMEOUT = "err=ConnectTimeout", Status.CONNECT_FAILED, "time"
    PROXY = "err=ProxyFailure", Status.CONNECT_FAILED
    TLS = "err=TlsFailure", Status.CONNECT_FAILED
    UNTRUSTED = "err=UntrustedCertificate", Status.CONNECT_FAILED
    LOST = "err=ConnectionLost", Status.CONNECTION_LOST, "disconnect"
    SILENCE = "err=Timeout", Status.CONNECTION_LOST, "time"
    TIME_LIMIT = "err=TimeLimit", Status.CONNECTION_LOST, "time"
    SIZE_LIMIT = "err=SizeLimit", Status.CONNECTION_LOST, "length"
    LONG_HEAD = "err=HeadTooLong", Status.CONNECTION_LOST, "length"
    PROTOCOL = "err=ProtocolError", Status.CONNECTION_LOST
    STOPPED = "midFetchAbort", Status.CONNECTION_LOST, "length"
    CANCELLED = "err=Cancelled", Status.CONNECTION_LOST
    WITHHELD = "err=Withheld", Status.RUNTIME_ERROR
    DISK_FULL = "err=DiskFull", Status.RUNTIME_ERROR
    SPOOL = "err=SpoolError", Status.RUNTIME_ERROR
    UNEXPECTED = "err=Unexpected", Status.RUNTIME_ERROR

    def __init__(self, annotation: str, status: Status, truncation: str = "unspecified") -> None:
        self.annotation = annotation
        self.status = status
        self.truncation = truncation


class FetchError(Exception):
    """A fault, with a message for people."""

    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault

    @classmethod
    def of_spool(cls, error: OSError) -> FetchError:
        fault = Fault.DISK_FULL if error.errno in (errno.ENOSPC, errno.EDQUOT) else Fault.SPOOL
        return cls(fault, f"cannot write the body to disk: {reason(error)}")

    def mark(self, capture: Capture) -> None:
        capture.error = str(self)
        capture.annotations.append(self.fault.annotation)
        if capture.status > 0:
            capture.truncated = self.fault.truncation
        else:
            capture.status = self.fault.status


def spool_error(capture: Capture) -> OSError | None:
    """Why the body could not be kept while it came in, if that is so."""
    failed = Fault.SPOOL.annotation in capture.annotations or Fault.DISK_FULL.annotation in capture.annotations
    return OSError(f"{capture.url}: {capture.error}") if failed else None


def reason(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
