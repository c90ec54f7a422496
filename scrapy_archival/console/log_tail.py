"""The end of a log, read backwards, at a cost that does not grow with the log."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

_BLOCK = 1 << 18
_SEARCHED_AT_ONCE = 48 << 20


class Tail(NamedTuple):
    lines: list[str]  #: Newest first
    rest: int  #: How many bytes before them have not been looked at


def tail(path: Path, count: int, containing: str = "", before: int | None = None) -> Tail:
    """The last *count* lines that hold a text, whatever its case. A search stops early, to be continued *before*."""
    if not path.is_file():
        return Tail([], 0)
    needle, lines = containing.encode(errors="replace").lower(), list[str]()
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        end = size if before is None else min(size, before)
        floor = max(0, end - _SEARCHED_AT_ONCE)
        while end > floor:
            start = file.seek(max(0, end - _BLOCK))
            block = file.read(end - start)
            cut = block.find(b"\n", 0, -1) + 1 if start else 0  # The first line began in the block before.
            block, end = block[cut:], start + cut
            lowered, position = block.lower() if needle else block, len(block)
            while position and (found := lowered.rfind(needle, 0, position - (not needle))) >= 0:
                position = block.rfind(b"\n", 0, found) + 1
                line_end = block.find(b"\n", position)
                lines.append(block[position : line_end if line_end >= 0 else None].decode(errors="replace"))
                if len(lines) >= count:
                    return Tail(lines, end + position)
    return Tail(lines, end)
