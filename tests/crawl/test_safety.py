"""Private addresses, proxies and the operator's secrets."""

import base64
import gzip

from tests.support.web import page, redirect


def everything_written(job):
    files = [path for path in job.folder.rglob("*") if path.is_file()]
    data = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files]
    return b"".join(data) + job.output.encode()


def test_a_named_seed_opens_its_own_private_address_and_no_other(job, serve, resolve):
    resolve({"site.test": "127.0.0.1", "inner.test": "127.0.0.2"})
    web = serve({}, hosts=2)
    inner = [f"http://inner.test:{web.port}/a", web.url("/b", 2), web.url("/c")]
    web.routes = {"/": f'<img src="{inner[0]}"><img src="{inner[1]}"><a href=/go>', "/go": redirect(inner[2])}

    job.run(f"http://site.test:{web.port}/")

    assert {hit.header("Host") for hit in web.hits} == {f"site.test:{web.port}"}
    assert [job.statuses()[url] for url in inner] == [-5002] * 3
    lookup = next(record for record in job.records("response") if record.url == "dns:site.test")
    assert lookup.fields["Content-Type"] == "text/dns"
    assert lookup.block.split()[-2:] == [b"A", b"127.0.0.1"]


def test_behind_a_proxy_names_need_not_resolve_and_no_address_or_login_is_recorded(job, serve, resolve):
    resolve({})
    proxy = serve({"http://site.test/": '<img src="http://127.0.0.2/inner">'})
    job.environment["http_proxy"] = proxy.url().replace("://", "://me:hunter2@")

    job.run("http://site.test/")

    assert job.statuses()["http://site.test/"] == 200
    assert job.statuses()["http://127.0.0.2/inner"] == -5002
    assert proxy.hits[0].header("Proxy-Authorization") == "Basic " + base64.b64encode(b"me:hunter2").decode()
    assert not any("WARC-IP-Address" in record.fields for record in job.records())
    assert base64.b64encode(b"me:hunter2") not in everything_written(job)


def test_logins_open_their_own_sites_and_reach_no_file(job, serve, tmp_path):
    basic = "Basic " + base64.b64encode(b"me:hunter2").decode()
    form = "<form method=post action=/in><input name=u><input type=password name=p><input type=hidden name=t value=7>"

    def site(hit):
        cookie = hit.header("Cookie") or ""
        if hit.target == "/login":
            return form
        if hit.target == "/in":
            is_right = set(hit.request.split()[-1].split(b"&")) == {b"u=me", b"p=hunter2", b"t=7"}
            return redirect("/", headers={"Set-Cookie": "session=1"} if is_right else {})
        is_in = {"1": hit.header("Authorization") == basic, "2": "session=1" in cookie, "3": "sso=hunter2" in cookie}
        if hit.host.endswith(".4") or is_in[hit.host[-1]]:
            return f'<a href=/more></a><img src="{web.url("/pixel", 4)}">'
        return page(status=401, headers={"WWW-Authenticate": 'Basic realm="x"'})

    web = serve(site, hosts=4)
    (tmp_path / "cookies.txt").write_text("127.0.0.3\tFALSE\t/\tFALSE\t0\tsso\thunter2\n")

    job.run(
        ",".join([web.url().replace("://", "://me:hunter2@"), web.url("/", 2), web.url("/", 3)]),
        ARCHIVE_SITES={web.url("/", 2): {"login": {"user": "me", "password": "hunter2", "form": "/login"}}},
        ARCHIVE_COOKIES_FILE=tmp_path / "cookies.txt",
    )

    assert [job.statuses()[web.url("/more", host)] for host in (1, 2, 3)] == [200] * 3
    assert not any(hit.header("Authorization") or hit.header("Cookie") for hit in web.hits if hit.host.endswith(".4"))
    written = everything_written(job)
    assert b"hunter2" not in written
    assert basic.encode() not in written
    assert b"WARC-Masked" in written


def test_secret_default_headers_are_sent_and_reach_no_file(job, serve):
    web = serve({"/": "home"})
    job.run(web.url(), DEFAULT_REQUEST_HEADERS={"X-Api-Key": "hunter2", "Cookie": "sso=hunter3; other=hunter4"})
    assert {(hit.header("X-Api-Key"), hit.header("Cookie")) for hit in web.hits} == {
        ("hunter2", "sso=hunter3; other=hunter4")
    }
    assert b"hunter" not in everything_written(job)


def test_a_lapsed_session_is_renewed_when_the_site_redirects_to_its_form(job, serve):
    sessions = []

    def site(hit):
        if hit.target.startswith("/login"):
            return "<form method=post action=/in><input name=u><input type=password name=p>"
        if hit.target == "/in":
            sessions.append(f"session={len(sessions)}")
            return redirect("/", headers={"Set-Cookie": sessions[-1]})
        if hit.target == "/robots.txt":
            return page(status=404)
        if hit.target == "/late" and hit.header("Cookie") != "session=1":
            return redirect("/login?next=/late")
        return "<a href=/late></a>"

    web = serve(site)
    job.run(web.url(), ARCHIVE_SITES={web.url(): {"login": {"user": "me", "password": "hunter2", "form": "/login"}}})
    assert job.statuses()[web.url("/late")] == 200
    assert len(sessions) == 2
