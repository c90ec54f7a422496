"""What the parent and its workers do alike, so that none waits a second to hear of work, or of its end."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable

from scrapy_archival.engine.job_archiver import JobArchiver
from scrapy_archival.job.commit import Commit
from scrapy_archival.job.steps import Work


class Sharer(JobArchiver):
    _had_work = False

    @abstractmethod
    def _nudge_others(self) -> None: ...

    def _written(self, works: list[Work]) -> None:
        super()._written(works)
        crawl = self.crawl
        if self._had_work and not crawl.turns and not any(queue.has_work for queue in crawl.frontier.queues.values()):
            crawl.recorder.commit_soon()

    def _sealed(self, commit: Commit) -> Callable[[], None]:
        announce, batch = self._announcement(commit), commit.batch
        is_news = bool(batch.released) or (self._had_work and not batch.load)

        def saved() -> None:
            announce()
            self._had_work = bool(batch.load or self.crawl.frontier.last_update.leased)
            if is_news:
                self._nudge_others()

        return saved

    def _announcement(self, commit: Commit) -> Callable[[], None]:
        return super()._sealed(commit)
