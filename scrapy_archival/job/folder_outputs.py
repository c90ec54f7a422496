"""Outputs with no job behind them."""

from __future__ import annotations

import itertools
import os
import shutil
from pathlib import Path
from typing import Self

from scrapy_archival.job import disk
from scrapy_archival.job.lane_outputs import LaneOutputs, publish


class FolderOutputs(LaneOutputs):
    """Writes into *folder*. An archive file keeps its ``.open`` name unless it is completed."""

    def __init__(self, folder: Path) -> None:
        staging = folder / f".staged-{os.getpid()}"
        super().__init__(folder, staging, itertools.count(), lambda announced: None, "staged")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if not error_type:
            self.complete_files()
            self.settle()
        shutil.rmtree(self._staging, ignore_errors=True)

    def settle(self) -> None:
        """Give staged files and complete ones their names."""
        marks = self.mark()
        publish(self._staging, self._folder, marks.staged)
        for file in marks.files:
            if file.sha256:
                os.fsync(file.descriptor)
                os.close(file.descriptor)
                disk.while_open(file.path).rename(file.path)
