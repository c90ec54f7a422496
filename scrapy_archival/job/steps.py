"""What is done to every capture, in one fixed order: mask, extract, deduplicate, write."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scrapy_archival.formats.outputs import Outputs
from scrapy_archival.formats.warc import payload_digest
from scrapy_archival.job.commit import Payload
from scrapy_archival.job.dedup import Originals, checksum, may_share_payload
from scrapy_archival.model import Capture, Original

SHA1_COLLISION = "sha1Collision"  #: The annotation of a payload whose digest stands for another

_thread = threading.local()


@dataclass(slots=True, eq=False)
class Work:
    """A capture on its way to the disk."""

    capture: Capture
    key: str
    final: bool = True  #: False for an attempt that will be repeated, which is archived but not logged
    is_document: bool = True  #: False for a prerequisite
    unchanged: Payload | None = None  #: What a 304 says is still current
    interval: float = 0.0
    crc: int = 0


class NamedWriter(NamedTuple):
    name: str
    write: Callable[[Capture], object]
    applies: Callable[[Capture], bool] | None = None


def current_outputs() -> Outputs:
    """Where the capture that this thread is writing goes."""
    outputs: Outputs = _thread.outputs
    return outputs


@dataclass(slots=True)
class Steps:
    writers: Sequence[NamedWriter]
    examiners: Sequence[Callable[[Work], object]]
    date: Callable[[Capture], str]
    originals: Originals | None = None  #: Without it, nothing is a revisit

    def examine(self, work: Work) -> None:
        capture = work.capture
        for examiner in self.examiners:
            examiner(work)
        capture.digest = capture.digest or payload_digest(capture.payload)
        work.crc = checksum(capture)

    def write(self, works: list[Work], outputs: Outputs, unsaved: Mapping[str, Payload]) -> list[Payload]:
        """Call the writers, and return the payloads that are new. After a failure this may be called again."""
        _thread.outputs = outputs
        known = self._known(works, unsaved)
        new: list[Payload] = []
        for work in works:
            capture = work.capture
            shares = may_share_payload(capture)
            same = known.get(capture.digest) if shares else None
            if same and same.crc not in (work.crc, -1):
                same, shares = None, False
                _annotate(capture, SHA1_COLLISION)
            same = work.unchanged or same
            capture.original = same and Original(same.url, same.date, same.digest, same.record_id, same.file)
            if same:
                _annotate(capture, "duplicate:server-not-modified" if work.unchanged else "duplicate:digest")
            elif "duplicate:digest" in capture.annotations:
                capture.annotations.remove("duplicate:digest")
            self._call_writers(capture)
            place = capture.place
            if shares and not same and place and ".warc" in place.file:
                new.append(
                    Payload(capture.digest, work.crc, capture.url, self.date(capture), capture.record_id, *place[:2])
                )
                if self.originals:
                    known[capture.digest] = new[-1]
        return new

    def _known(self, works: list[Work], unsaved: Mapping[str, Payload]) -> dict[str, Payload]:
        if not self.originals:
            return {}
        digests = [work.capture.digest for work in works]
        # Memory first: a commit puts a payload in the database before it takes it out of there.
        known = {digest: payload for digest in digests if (payload := unsaved.get(digest))}
        return self.originals.find(digests) | known

    def _call_writers(self, capture: Capture) -> None:
        for name, write, applies in self.writers:
            if applies and not applies(capture):
                _annotate(capture, f"unwritten:{name}")
            else:
                write(capture)


def _annotate(capture: Capture, annotation: str) -> None:
    if annotation not in capture.annotations:
        capture.annotations.append(annotation)
