"""What only the running crawl knows, written to a small file so that watching it costs it nothing more."""

from __future__ import annotations

import fcntl
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from scrapy_archival.control.channel import control_folder
from scrapy_archival.job.directory import Job, is_locked

PREPARING, RUNNING, PAUSING, PAUSED, STOPPING = "PREPARING", "RUNNING", "PAUSING", "PAUSED", "STOPPING"
_MOST_SAMPLES = 200


class Sample(NamedTuple):
    seconds: float  #: Since the launch began, not counting the time between its runs
    archived: int
    queued: int


@dataclass(slots=True)
class Pulse:
    launch: str = ""
    state: str = PREPARING
    fetching: int = 0
    urls_per_second: float = 0.0
    bytes_per_second: float = 0.0
    disk_full: bool = False
    samples: list[Sample] = field(default_factory=list)  #: The launch so far, thinned as it grows
    spacing: float = 1.0

    def add(self, sample: Sample) -> None:
        samples = self.samples
        while samples and samples[-1].seconds >= sample.seconds:  # A crash has undone these.
            samples.pop()
        if len(samples) > 1 and samples[-1].seconds - samples[-2].seconds < self.spacing:
            samples.pop()
        samples.append(sample)
        if len(samples) > _MOST_SAMPLES:
            self.samples, self.spacing = samples[::2], 2 * self.spacing


def pulse_file(job: Job) -> Path:
    return control_folder(job) / "pulse.json"


def read_pulse(job: Job, launch: str) -> Pulse:
    """Of a crawl that has stopped, or has not yet reported, only the samples are given."""
    path = pulse_file(job)
    try:
        is_live = is_locked(path.with_suffix(".lock"))
        pulse = Pulse(**json.loads(path.read_bytes()))
    except (OSError, ValueError):  # It may be another user's, or emptied by a power cut, as it is never synced.
        return Pulse(launch)
    if pulse.launch != launch:
        return Pulse(launch)
    pulse.samples = list(map(Sample._make, pulse.samples))
    return pulse if is_live else Pulse(launch, samples=pulse.samples, spacing=pulse.spacing)


class PulseWriter:
    def __init__(self, job: Job, launch: str) -> None:
        self._path = pulse_file(job)
        self.pulse = read_pulse(job, launch)
        self.write()
        self._lock = self._path.with_suffix(".lock").open("ab")
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def write(self) -> None:
        draft = self._path.with_suffix(".part")
        with suppress(OSError):  # On a full disk the last one stands.
            draft.write_text(json.dumps({name: getattr(self.pulse, name) for name in Pulse.__slots__}))
            draft.replace(self._path)

    def close(self) -> None:
        self._lock.close()
