"""The spellings of times and digests that archive formats share."""

from __future__ import annotations

import time
from functools import lru_cache

_BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
_PAIRS = [first + second for first in _BASE32 for second in _BASE32]
_SHIFTS = range(150, -1, -10)


def sha1_label(digest: bytes) -> str:
    """``sha1:`` and base 32. Three times as fast as :func:`base64.b32encode`, which is plain Python."""
    number = int.from_bytes(digest)
    return "sha1:" + "".join([_PAIRS[number >> shift & 1023] for shift in _SHIFTS])


def bare_digest(label: str) -> str:
    """Without the algorithm, as some indexes give it."""
    return label.rpartition(":")[2]


@lru_cache(maxsize=256)
def _format_second(pattern: str, second: int) -> str:
    return time.strftime(pattern, time.gmtime(second))


def digits14(when: float) -> str:
    return _format_second("%Y%m%d%H%M%S", int(when))


def digits17(when: float) -> str:
    return f"{digits14(when)}{int(when % 1 * 1000):03d}"


def iso_seconds(when: float) -> str:
    return _format_second("%Y-%m-%dT%H:%M:%SZ", int(when))


def iso_milliseconds(when: float) -> str:
    return f"{iso_seconds(when)[:-1]}.{int(when % 1 * 1000):03d}Z"
