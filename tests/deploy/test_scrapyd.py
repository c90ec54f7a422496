import itertools
import json

import pytest

from tests.deploy.examples import run_example
from tests.support.crawl import read_records
from tests.support.programs import need, wait_for
from tests.support.scrapyd import Scrapyd
from tests.support.web import Reply, Web, links

FAST = "-d setting=DOWNLOAD_DELAY=0 -d setting=ARCHIVE_DELAY_FACTOR=0"


@pytest.fixture(scope="module")
def packed():
    """The site whose seeds are in the egg."""
    web = Web({"/": links("/kept", "/private/a"), "/kept": "kept", "/robots.txt": None})
    yield web
    web.close()


@pytest.fixture(scope="module")
def scrapyd(tmp_path_factory, packed):
    folder = tmp_path_factory.mktemp("scrapyd")
    need("curl")
    (folder / "seeds.txt").write_text(f"{packed.url()}\r\n-{packed.url('/private/')}\r\n", "utf-8-sig")
    with Scrapyd(folder / "daemon") as daemon:
        edits = f"cp ../seeds.txt archive_project && sed -i 's|^url = .*|url = {daemon.url}|' scrapy.cfg"
        run_example("scrapyd.rst", "init", {"&& scrapyd-deploy": f"&& {edits} && scrapyd-deploy"}, cwd=folder)
        yield daemon


def example(scrapyd, holding, replacements=None, extra=""):
    replacements = {"http://localhost:6800/": scrapyd.url} | (replacements or {})
    return json.loads(run_example("scrapyd.rst", holding, replacements, extra=extra, cwd=scrapyd.folder).stdout)


def endless(_):
    return Reply(itertools.chain([b"HTTP/1.1 200 OK\r\n\r\n"], itertools.cycle([b"x" * 1000, 0.05])))


def test_two_jobs_at_once_with_seeds_in_the_egg(scrapyd, packed, serve):
    assert scrapyd.get("listspiders")["spiders"] == ["archive"]

    def until_the_other_job_has_run():
        while "/kept" not in packed.targets():
            yield 0.05
        yield links().parts

    web = serve({"/": Reply(until_the_other_job_has_run())})
    first = example(scrapyd, "WARC_PREFIX", {"https://example.org/": web.url()}, FAST)["jobid"]
    second = example(scrapyd, "package:", extra=FAST)["jobid"]
    logs = scrapyd.wait(first), scrapyd.wait(second)

    folders = [next(scrapyd.folder.glob(f"archives/{name}-*/latest")).resolve() for name in ("127.0.0.1", "seeds")]
    for folder, log in zip(folders, logs, strict=True):
        assert f"Files: {folder}" in log
    assert [path.name[:5] for path in folders[0].glob("warcs/*")] == ["NEWS-"]
    stored = [{record.url for record in read_records(folder, "response")} for folder in folders]
    assert stored == [
        {web.url("/robots.txt"), web.url()},
        {packed.url("/robots.txt"), packed.url(), packed.url("/kept")},
    ]


def test_cancel_in_mid_download_and_resume(scrapyd, serve):
    web = serve({"/": links("/long"), "/long": endless, "/robots.txt": "User-agent: *\nDisallow: /"})
    folder = scrapyd.folder / "relative/job"
    options = {"ARCHIVE_DIR": "relative/job", "ROBOTSTXT_OBEY": "false", "DEPTH_LIMIT": "0"}
    for downloads in 1, 2:
        job = scrapyd.schedule(web.url(), **options)
        wait_for(lambda: web.targets().count("/long") == downloads)  # noqa: B023
        example(scrapyd, "cancel.json", {"JOB_ID": job})
        if downloads == 2:
            scrapyd.cancel(job)
        log = scrapyd.wait(job)  # The download itself would never end.
        assert downloads == 2 or not list(folder.rglob("*.open")), log

    web.routes["/long"] = "short now"
    log = scrapyd.wait(scrapyd.schedule(web.url(), **options))
    assert f"Resuming {(folder / 'latest').resolve()}" in log
    stored = [record.url for record in read_records(folder, "response")]
    assert (web.targets().count("/"), stored.count(web.url()), stored.count(web.url("/long"))) == (1, 1, 1)
    assert not list(folder.rglob("*.open"))


def test_a_wrong_argument_is_explained_in_the_log(scrapyd):
    log = scrapyd.wait(scrapyd.schedule("package:archive_project/absent.txt"))
    assert "Cannot read the seeds in 'package:archive_project/absent.txt'" in log
    assert "Traceback" not in log
