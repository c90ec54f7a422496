"""A worker process, from its start to its exit."""

from __future__ import annotations

import gc
import logging
import sys

from scrapy_archival.engine.workers.messages import Ready
from scrapy_archival.engine.workers.parent_line import ParentLine, ParentLog
from scrapy_archival.errors import ArchiveError


def main(descriptor: int) -> None:
    gc.disable()  # Importing makes much, and no garbage.
    parent = ParentLine(descriptor)
    log = ParentLog(parent)
    logging.root.addHandler(log)
    logger = logging.getLogger("scrapy_archival")
    try:
        from scrapy_archival.engine.workers.worker_crawler import crawl  # Slow, so only once the parent is watched

        parent.send(Ready())
        briefing = parent.receive()
        gc.freeze()
        gc.enable()
        sys.exit(0 if crawl(parent, briefing, log) else 1)
    except ArchiveError as error:
        logger.error("%s", error)
    except Exception:
        logger.exception("It cannot start.")
    sys.exit(1)
