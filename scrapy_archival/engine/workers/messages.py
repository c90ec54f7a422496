"""What a parent and a worker tell each other, as pickles on a socket that only the two of them have."""

from __future__ import annotations

import pickle
import struct
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pathlib import Path

    from scrapy_archival.engine.announcer import News
    from scrapy_archival.engine.workers.likeness import Likeness
    from scrapy_archival.job.admission import Wish
    from scrapy_archival.job.directory import Launch
    from scrapy_archival.scope.seeds import Seed

LENGTH = struct.Struct("!Q")
REPORTS = "reports by worker"  #: The kind of the count that tells whether a dead worker's last report was committed


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return LENGTH.pack(len(data)) + data


class Briefing(NamedTuple):
    """The parent's first message."""

    number: int
    owner: int
    parent_id: int
    name: str
    folder: Path
    launch: Launch
    wish: Wish
    likeness: Likeness
    wants_captures: bool
    wants_items: bool
    logins: list[Seed]


class Login(NamedTuple):
    """To a worker: a seed with a password has been added."""

    seed: Seed


class CloseFiles(NamedTuple):
    """To a worker: close every archive file, say :class:`FilesClosed`, and write nothing until :class:`GoOn`."""


class GoOn(NamedTuple):
    pass


class Stop(NamedTuple):
    """To a worker: commit, give up your queues, and exit."""


class Nudge(NamedTuple):
    """Either way: queues have been given up, or a process has run out of work, so a commit is worth making now."""


class Ready(NamedTuple):
    """A worker's first message: it has started, and waits for its briefing."""


class FilesClosed(NamedTuple):
    pass


class Report(NamedTuple):
    """What a worker's next commit will make true. It is sent first, so that no death can lose it."""

    news: News
    items: list[dict[str, object]]


class Committed(NamedTuple):
    """The last report holds."""


class Standing(NamedTuple):
    fetching: int = 0
    paused: bool = False


class Logged(NamedTuple):
    logger: str
    level: int
    text: str
