import asyncio
import os
import signal
import threading
from pathlib import PurePath

import aioftp
import boto3
import pytest
from botocore.config import Config
from moto.server import DomainDispatcherApplication, create_backend_app
from scrapy.settings import Settings
from werkzeug.serving import make_server

from scrapy_archival.engine.upload_destination import Destination
from scrapy_archival.errors import ArchiveError
from tests.deploy.examples import run_example
from tests.support.programs import ENVIRONMENT, wait_for
from tests.support.web import Reply, links

KEY, SECRET = "dummy-key-id", "dummy-secret-key"
# With these, and keys and an endpoint in the settings, boto looks nowhere else.
ISOLATED = {name: value for name, value in ENVIRONMENT.items() if not name.startswith("AWS_")} | {
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_MAX_ATTEMPTS": "1",
}
SHORT_PAUSES = """
import sys, time
if sys.orig_argv[-1].endswith("upload_worker"):
    time.sleep = lambda seconds: None
"""


class S3:
    """moto's server with one bucket. `mode` is "up", "refusing" or "silent"."""

    def __init__(self, bucket):
        self.bucket, self.mode, self.puts = bucket, "up", []
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._closing = threading.Event()
        self._server = make_server("127.0.0.1", 0, self._application, threaded=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        endpoint = f"http://127.0.0.1:{self._server.port}"
        self.settings = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        self._client = boto3.Session(KEY, SECRET, region_name="us-east-1").client(
            "s3", endpoint_url=endpoint, config=Config(proxies={}, defaults_mode="legacy")
        )
        self._client.create_bucket(Bucket=bucket)
        self.puts.clear()

    def objects(self):
        keys = [item["Key"] for item in self._client.list_objects_v2(Bucket=self.bucket).get("Contents", [])]
        return {key: self._client.get_object(Bucket=self.bucket, Key=key)["Body"].read() for key in keys}

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _application(self, environ, start_response):
        if environ["REQUEST_METHOD"] == "PUT":
            mode = self.mode
            self.puts.append(environ["PATH_INFO"])
            if mode == "silent":
                self._closing.wait()
            if mode != "up":
                start_response("403 Forbidden", [])
                return [f"<Error><Code>AccessDenied</Code><Message>Not for {KEY}</Message></Error>".encode()]
        return self._moto(environ, start_response)


@pytest.fixture
def s3(job):
    job.environment = dict(ISOLATED)
    server = S3(f"bucket-{os.urandom(4).hex()}")
    yield server
    server.close()


def files(folder, prefix=""):
    """Everything in the launches of the job in *folder*, by the key that it should get."""
    paths = (path for path in folder.glob("2*/**/*") if path.is_file())
    return {f"{prefix}{path.relative_to(folder.parent)}": path.read_bytes() for path in paths}


def silence(_):
    return Reply([3600.0])


def test_the_example_with_ordinary_outputs(s3, serve, tmp_path):
    web = serve({"/": links("/a%23b;c?d=1"), "/a%23b;c?d=1": "odd"})
    settings = s3.settings | {"DOWNLOAD_DELAY": 0, "ARCHIVE_WRITERS": "warc,arc,mirror", "LOG_LEVEL": "DEBUG"}
    result = run_example(
        "uploads.rst",
        "ARCHIVE_UPLOAD_URI",
        {"https://example.org/": web.url(), "//bucket/": f"//{KEY}:{SECRET}@{s3.bucket}/"},
        extra=" ".join(f"-s {name}={value}" for name, value in settings.items() if "KEY" not in name),
        cwd=tmp_path,
        env=ISOLATED,
    )
    [folder] = (tmp_path / "archives").iterdir()
    local, stored = files(folder, "crawls/"), s3.objects()
    assert {key.split("/")[3] for key in stored} >= {"warcs", "arcs", "mirror", "indexes", "logs", "reports"}
    assert sorted(stored.values()) == sorted(local.values())
    assert all(stored[key] == data for key, data in local.items() if "/mirror/" not in key)
    assert f"'archive/upload/files': {len(local)}," in result.stderr
    assert SECRET not in result.stderr
    assert not any(SECRET.encode() in data for data in stored.values())


def test_retries_a_stop_and_a_crash_lose_nothing(s3, serve, job):
    web = serve({"/": links("/1", "/held"), "/1": "one", "/held": silence})
    options = s3.settings | {
        "ARCHIVE_UPLOAD_URI": f"s3://{s3.bucket}",
        "ARCHIVE_UPLOAD_DELETE": 1,
        "WARC_MAX_SIZE": 1,
    }
    s3.mode = "refusing"
    with job.running(web.url(), **options) as process:
        wait_for(lambda: len(s3.puts) > len(set(s3.puts)))
        s3.mode, tried = "silent", len(s3.puts)
        wait_for(lambda: len(s3.puts) > tried)
        process.send_signal(signal.SIGINT)
        process.wait(30)  # The storage would keep it for twice as long.
    assert "Could not upload" in job.output
    assert "AccessDenied" in job.output
    assert KEY not in job.output
    assert "The next run of this job uploads the rest" in job.output
    assert len(job.stored()) == 3
    warcs = {key: data for key, data in files(job.folder).items() if "/warcs/" in key}

    # This crash leaves an open file, for recovery to close.
    web.routes |= {"/held": links("/last"), "/last": silence}
    with job.running(web.url(), **options | {"WARC_MAX_SIZE": None}):
        wait_for(lambda: web.url("/held") in job.statuses())
    assert list(job.launch.glob("warcs/*.open"))

    s3.mode, web.routes["/last"] = "up", "last"
    job.run(web.url(), ARCHIVE_NEW_LAUNCH=1, **options)
    stored = s3.objects()
    assert stored.items() >= warcs.items() | files(job.folder).items()
    assert not list(job.folder.glob("2*/warcs/*"))
    for manifest in job.folder.glob("2*/reports/crawl-manifest.txt"):
        archives = [line.split()[1] for line in manifest.read_text().splitlines() if line.startswith("A")]
        assert archives
        assert {os.path.relpath(path, job.folder.parent) for path in archives} <= stored.keys()


def test_s3dir_keeps_the_keys_of_scrapy_warc(s3, serve, job):
    job.run(serve({"/": "home"}).url(), S3DIR=f"s3://{s3.bucket}/warcs/shop-", **s3.settings)
    [warc] = job.launch.glob("warcs/*")
    assert s3.objects()[f"warcs/shop-{warc.name}"] == warc.read_bytes()


def test_a_folder_that_fails_and_then_works(serve, job, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SHORT_PAUSES)
    job.environment["PYTHONPATH"] = str(tmp_path)
    web, target = serve({"/": "home"}), tmp_path / "far away"
    target.mkdir()
    (target / "job").write_text("in the way")
    job.run(web.url(), status=1, ARCHIVE_UPLOAD_URI=target.as_uri(), ARCHIVE_UPLOAD_DELETE=1)
    assert "Not all files could be uploaded" in job.output
    assert job.stored()

    (target / "job").unlink()
    job.run(web.url(), ARCHIVE_UPLOAD_URI=target)
    assert files(target / "job") == files(job.folder)
    sent = {path: path.stat().st_mtime_ns for path in target.rglob("*") if path.is_file()}
    job.run(web.url(), ARCHIVE_UPLOAD_URI=target)
    assert len(list((target / "job").iterdir())) == 3
    assert sent == {path: path.stat().st_mtime_ns for path in sent}


def test_ftp(serve, job, tmp_path):
    async def crawl():
        server = aioftp.Server([aioftp.User("keeper", "p@ss/word", base_path=tmp_path)])
        await server.start("127.0.0.1", 0)
        uri = f"ftp://keeper:p%40ss%2Fword@127.0.0.1:{server.address[1]}/ftp"
        try:
            await asyncio.to_thread(job.run, web.url(), ARCHIVE_UPLOAD_URI=uri)
        finally:
            await server.close()

    web = serve({"/": "home"})
    asyncio.run(crawl())
    assert files(tmp_path / "ftp/job") == files(job.folder)
    assert "p%40ss" not in job.output


def test_missing_boto3_stops_the_crawl_at_its_start(serve, job, tmp_path):
    (tmp_path / "boto3.py").write_text("raise ImportError('No module named boto3')")
    job.environment = ISOLATED | {"PYTHONPATH": str(tmp_path)}
    web = serve({})
    job.run(web.url(), status=1, S3DIR="s3://bucket/", AWS_ENDPOINT_URL=web.url())
    assert "Run: pip install 'scrapy-archival[s3]'." in job.output
    assert "Traceback" not in job.output
    assert not web.hits
    assert not job.folder.exists()


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"ARCHIVE_UPLOAD_URI": "https://me:hush@example.org/"}, "one of file://, ftp://, ftps://, gs://, s3://"),
        ({"ARCHIVE_UPLOAD_URI": "stdout:"}, "Begin it with"),
        ({"ARCHIVE_UPLOAD_URI": "s3:/bucket"}, "Name the bucket"),
        ({"ARCHIVE_UPLOAD_URI": "s3://key:hush/more@bucket/"}, "AWS_SECRET_ACCESS_KEY"),
        ({"ARCHIVE_UPLOAD_URI": "s3://key:12/hush@bucket/"}, "AWS_SECRET_ACCESS_KEY"),
        ({"ARCHIVE_UPLOAD_URI": "ftp://me:hush#1@host/"}, "percent-encode"),
        ({"ARCHIVE_UPLOAD_URI": "s3://bucket/%(name)s"}, "placeholder"),
        ({"ARCHIVE_UPLOAD_URI": "file://srv/archives"}, "three slashes"),
        ({"ARCHIVE_UPLOAD_URI": "."}, "the job's own directory"),
        ({"ARCHIVE_UPLOAD_URI": "job/copy"}, "the job's own directory"),
        ({"ARCHIVE_UPLOAD_URI": f"{os.devnull}/folder"}, "cannot be made"),
        ({"ARCHIVE_UPLOAD_URI": "own://x", "FEED_STORAGES": {"own": "absent.Storage"}}, "Check FEED_STORAGES"),
        ({"S3DIR": "bucket/folder"}, "Write it as s3://"),
        ({"S3DIR": "s3://a/", "ARCHIVE_UPLOAD_URI": "s3://b/"}, "Remove one"),
    ],
)
def test_refusals(settings, cure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = Settings(settings)
    with pytest.raises(ArchiveError, match=cure) as refusal:
        Destination.read(settings).check(settings, tmp_path / "job")
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(
    ("setting", "uri", "path", "wanted"),
    [
        ("ARCHIVE_UPLOAD_URI", "gs://b/f", "j/1/warcs/w.gz", "gs://b/f/j/1/warcs/w.gz"),
        ("ARCHIVE_UPLOAD_URI", "s3://b/", "j/1/mirror/a?b#c d", "s3://b/j/1/mirror/a%3Fb%23c d"),
        ("S3DIR", "s3://b", "j/1/warcs/w.gz", "s3://b/w.gz"),
        ("S3DIR", "s3://b/f/", "j/1/warcs/w.gz", "s3://b/f/w.gz"),
        ("S3DIR", "s3://b/f/", "j/1/mirror/h/warcs/w.gz", "s3://b/f/j/1/mirror/h/warcs/w.gz"),
    ],
)
def test_keys(setting, uri, path, wanted):
    assert Destination.read(Settings({setting: uri})).uri_of(PurePath(path)) == wanted
