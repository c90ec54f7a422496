"""What the logs and indexes of launches know of a URL. Recording alone and merging leave no database."""

from __future__ import annotations

import mmap
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from scrapy_archival.formats.cdx import parse_index
from scrapy_archival.formats.cdx_key import index_key
from scrapy_archival.formats.crawl_log import LogLine, parse_line
from scrapy_archival.formats.fields import one_word
from scrapy_archival.formats.layout import CRAWL_LOG, INDEX, UNSORTED_INDEX
from scrapy_archival.job.commit import Result
from scrapy_archival.job.explain_inquiry import Inquiry, Standing, Verdict
from scrapy_archival.reports.words import status_meaning


class LogInquiry(Inquiry):
    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        """*names* are those of the launches in *folder*, oldest first. An empty one is the folder itself."""
        super().__init__(folder, dict(enumerate(names)))

    def _results(self, url: str) -> list[Result]:
        results = []
        for number, name in self._launches.items():
            texts = _lines_with(self._folder / name / CRAWL_LOG, f" {one_word(url)} ")
            lines = [parse_line(text.decode(errors="replace")) for text in texts]
            # A failed attempt must not hide an earlier one that was archived.
            if own := sorted((line for line in lines if line and line.url == one_word(url)), key=_is_answered):
                results.append(self._result(url, number, own[-1]))
        return results

    def _standing(self, url: str, results: list[Result]) -> Standing:
        if results and results[-1].launch == max(self._launches):
            return Standing.after(results[-1])
        return Standing(Verdict.UNKNOWN, "it is not in crawl.log, and the folder keeps no queues or rejected links")

    def _path_of(self, result: Result) -> str:
        return result.file and f"{'warcs' if '.warc' in result.file else 'arcs'}/{result.file}"

    def _result(self, url: str, launch: int, line: LogLine) -> Result:
        note = " ".join(line.annotations if line.status > 0 else (status_meaning(line.status), *line.annotations))
        time = datetime.fromisoformat(line.time).timestamp()
        file, offset = self._place(url, launch) if line.status > 0 else ("", 0)
        return Result(
            url, launch, url, line.hops, line.via, line.seed, line.status, note, time, file=file, offset=offset
        )

    def _place(self, url: str, launch: int) -> tuple[str, int]:
        """Of the newest record."""
        folder, key = self._folder / self._launches[launch], index_key(one_word(url))
        lines = (line for index in (INDEX, UNSORTED_INDEX) for line in _lines_with(folder / index, key))
        entries = [entry for entry in parse_index(lines, str(folder / INDEX)) if entry.url == one_word(url)]
        return max(entries, key=lambda entry: (entry.timestamp, entry.place)).place[:2] if entries else ("", 0)


def _is_answered(line: LogLine) -> bool:
    return line.status > 0


def _lines_with(path: Path, text: str) -> Iterator[bytes]:
    """A last line that is still being written is left out."""
    if not path.exists() or not path.stat().st_size:
        return
    needle, end = text.encode(errors="replace"), 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        while (found := data.find(needle, end)) >= 0 and (end := data.find(b"\n", found)) >= 0:
            yield data[data.rfind(b"\n", 0, found) + 1 : end]
