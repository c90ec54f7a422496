"""A crash before every write, sync, rename and commit of a small crawl, and of the recovery from one."""

import os
import random
import shutil
from collections import Counter

import pytest

from scrapy_archival.formats.mirror import mirror_path
from scrapy_archival.job.directory import Job
from tests.job.checks import assert_exact, places
from tests.job.crashes import Crashes, restore
from tests.job.offline import SITE, crawl
from tests.support.web import links

ROUTES = {"/": links("a.html", "b.html"), "/a.html": links("c.html"), "/b.html": "twin", "/c.html": "twin"}
URLS = [SITE + path for path in ("/robots.txt", "/favicon.ico", *ROUTES)]
MIRRORED = {mirror_path(SITE + "/b.html"): b"twin", mirror_path(SITE + "/c.html"): b"twin"} | {
    mirror_path(SITE + path): ROUTES[path].parts.partition(b"\r\n\r\n")[2] for path in ("/", "/a.html")
}
SETTINGS = {"ARCHIVE_WRITERS": "warc,arc,kw3,mirror", "WARC_MAX_SIZE": 2500}
SEED = int(os.environ.get("CRASH_SEED", "1"))


def crashes_of(root, chance):
    with pytest.MonkeyPatch.context() as patch, Crashes(root, chance).watching(patch) as crashes:
        crawl(root / "job", ROUTES, **SETTINGS)
    return crashes


def is_finished(folder):
    if not (folder / "latest").exists():
        return False
    with Job.existing(folder) as job:
        return job.launches()[-1].finished


def finish_and_check(picture, root):
    folder = restore(picture, root) / "job"
    if not is_finished(folder):
        crawl(folder, ROUTES, **SETTINGS)
    (launch,) = folder.glob("2*")
    assert_exact(launch, URLS)
    assert len(list(launch.glob("warcs/*"))) > 1
    assert Counter(url for url, _, _ in places(launch / "arcs")) == Counter(URLS)
    assert len(list(launch.glob("kw3/*/*/current/*"))) == len(URLS)
    mirror = launch / "mirror"
    assert {str(path.relative_to(mirror)): path.read_bytes() for path in mirror.rglob("*.html")} == MIRRORED
    assert not list(folder.glob("state/staged/*"))
    shutil.rmtree(root)


@pytest.mark.parametrize("kind", ["kills", "power_cuts"])
def test_a_crash_at_any_moment(tmp_path, kind):
    (tmp_path / "first").mkdir()
    pictures = list(getattr(crashes_of(tmp_path / "first", random.Random(SEED)), kind).values())
    assert len(pictures) > 50
    for number, picture in enumerate(pictures):
        finish_and_check(picture, tmp_path / str(number))


@pytest.mark.parametrize("kind", ["kills", "power_cuts"])
def test_a_second_crash_while_recovering(tmp_path, kind):
    chance = random.Random(SEED)
    (tmp_path / "first").mkdir()

    def untidiness(picture):
        return sum(path.suffix == ".open" or path.parent.parent.name == "staged" for path in picture)

    worst = max(crashes_of(tmp_path / "first", chance).kills.values(), key=untidiness)
    pictures = getattr(crashes_of(restore(worst, tmp_path / "second"), chance), kind).values()
    # Recovery is over once the second run has a staging folder.
    for number, picture in enumerate(pictures):
        if any(path.parts[-2:] == ("staged", "2") for path in picture):
            break
        finish_and_check(picture, tmp_path / str(number))
    assert number > 5
