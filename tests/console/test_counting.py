import threading

import pytest

from scrapy_archival.console.counting import Counts
from scrapy_archival.control.remote import Remote
from scrapy_archival.errors import ArchiveError
from tests.job.offline import SITE, crawl
from tests.support.programs import wait_for
from tests.support.web import links


def test_a_long_count_is_made_once_and_holds_up_no_page(tmp_path, monkeypatch):
    crawl(tmp_path, {"/": links("a1", "a2", "b")}, ARCHIVE_QUOTAS={"host_urls": 1})
    counts, begun, may_end, matches = Counts(), [], threading.Event(), Remote.matches

    def slow_matches(remote, pattern):
        begun.append(pattern)
        may_end.wait(30)
        return matches(remote, pattern)

    monkeypatch.setattr(Remote, "matches", slow_matches)
    assert [counts.matches(tmp_path, r"/a\d") for _ in range(2)] == [None, None]
    may_end.set()
    assert wait_for(lambda: counts.matches(tmp_path, r"/a\d")) == (2, [f"{SITE}/a1", f"{SITE}/a2"])
    assert len(begun) == 1
    wait_for(lambda: counts.matches(tmp_path, r"/a\d"))
    assert len(begun) == 2
    with pytest.raises(ArchiveError, match="not a regular expression"):
        wait_for(lambda: counts.matches(tmp_path, "("))
