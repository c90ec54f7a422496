import contextlib
import http.client
import re
import ssl
import stat

import pytest
import requests
from requests.auth import HTTPDigestAuth
from requests.utils import parse_dict_header
from twisted.internet.address import IPv4Address
from twisted.internet.defer import Deferred
from twisted.internet.task import Clock
from twisted.web.test.requesthelper import DummyRequest

from scrapy_archival.console.login import Login
from scrapy_archival.console.server import MAX_UPLOAD
from tests.console.conftest import PASSWORD, USER, Console
from tests.support.programs import run


def status_as(console, user, password):
    auth = HTTPDigestAuth(user, password)
    return requests.get(console.url, auth=auth, verify=console.certificate, timeout=30).status_code


def attempt(login, user, password):
    """A list that gets the login's answer to a request with this password."""

    def answer(authorization):
        request = DummyRequest([])
        request.uri, request.client = b"/engine", IPv4Address("TCP", "127.0.0.1", 1)
        request.requestHeaders.setRawHeaders("authorization", [authorization])
        answers = []
        Deferred.fromCoroutine(login.challenge(request)).addBoth(answers.append)
        return answers

    client = HTTPDigestAuth(user, password)
    client.init_per_thread_state()
    client._thread_local.chal = parse_dict_header(answer("")[0].removeprefix("Digest "))
    return answer(client.build_digest_header("GET", "https://127.0.0.1/engine"))


def test_failed_logins_are_slowed_one_after_another():
    login = Login(USER, PASSWORD, clock := Clock())
    attempts = [attempt(login, *pair) for pair in ((USER, "wrong"), ("other", PASSWORD), (USER, PASSWORD))]
    clock.advance(1.9)
    assert attempts == [[], [], []]
    clock.advance(0.2)
    assert (attempts[0][0][:7], attempts[1:]) == ("Digest ", [[], []])
    clock.advance(2.1)
    assert (attempts[1][0][:7], attempts[2]) == ("Digest ", [None])


def test_requests_need_the_login_and_stay_within_their_origin_their_job_and_the_size_limit(console, tmp_path):
    for path in ("", "/static/console.css", "/job/none/jobdir/seeds.txt"):
        assert requests.get(console.url + path, verify=console.certificate, timeout=30).status_code == 401
    for headers in ({"Origin": "https://example.org"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert (
            console.session.post(console.url, {"action": "create", "createpath": "x"}, headers=headers).status_code
            == 403
        )
    ours = {"Origin": console.url.removesuffix("/engine")}
    created = console.session.post(
        console.url, {"action": "create", "createpath": "demo"}, headers=ours, allow_redirects=False
    )
    assert (created.status_code, created.headers["Location"]) == (303, console.url)
    for name in ("../up", "a/b", ".console", "", "demo", "x" * 300):
        assert "refusal" in console.post(action="create", createpath=name).json()
    assert "Move its folder" in console.post(action="add", addpath=tmp_path).json()["refusal"]
    assert sorted(path.name for path in console.jobs.iterdir()) == [".console", "demo"]

    outside, demo = tmp_path / "outside.txt", console.jobs / "demo"
    outside.write_text("http://127.0.0.1:1/")
    (demo / "seeds.txt").unlink()
    (demo / "seeds.txt").symlink_to(outside)
    for name in ("..%2F..%2Foutside.txt", f"{outside}".replace("/", "%2F"), "seeds.txt", "state/job.sqlite", "a%00"):
        assert console.get(f"/job/demo/jobdir/{name}").status_code == 403, name
        assert console.put("demo", name, "changed").status_code == 403, name
    for path in (
        "/job/.console/jobdir/certificate.pem",
        "/job/..%2F/jobdir/outside.txt",
        f"/job/demo/jobdir/{'x' * 300}",
    ):
        assert console.get(path).status_code in (403, 404)
    assert "not among the job's files" in console.act("demo", "launch")["refusal"]
    assert [console.put("demo", name, "x").status_code for name in ("a.py", "scrapy.cfg", "a.html")] == [403] * 3
    assert console.put("demo", "settings.json", '{"ARCHIVE_DIR": "elsewhere"}').status_code == 400
    assert (outside.read_text(), (demo / "settings.json").read_text()) == ("http://127.0.0.1:1/", "{}\n")

    context = ssl.create_default_context(cafile=console.certificate)
    with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", console.port, context=context)) as connection:
        connection.request("PUT", "/engine/job/demo/jobdir/a.txt", headers={"Content-Length": str(MAX_UPLOAD + 1)})
        assert connection.getresponse().status == 413
    with contextlib.suppress(requests.ConnectionError):
        assert console.put("demo", "a.txt", iter([bytes(1 << 20)] * (1 + (MAX_UPLOAD >> 20)))).status_code == 413
    assert not (demo / "a.txt").exists()
    assert stat.S_IMODE((console.jobs / ".console").stat().st_mode) == 0o700


@pytest.mark.usefixtures("no_proxy")
def test_the_password_is_made_or_read_from_a_file(tmp_path):
    with contextlib.closing(Console(tmp_path / "jobs")) as console:
        assert (
            status_as(console, *re.search(r"Log in as (\S+) with the password (\S{20})", console.greeting).groups())
            == 200
        )
        taken = run("scrapy-archival", "console", "-j", console.jobs, "-p", console.port)
        assert (taken.returncode, "Choose another with -b or -p." in taken.stderr) == (1, True)
    (tmp_path / "login").write_bytes(b"\xef\xbb\xbfme:mine\r\n")
    with contextlib.closing(Console(tmp_path / "jobs", "-a", f"@{tmp_path / 'login'}")) as console:
        assert status_as(console, "me", "mine") == 200
        assert "mine" not in console.greeting
