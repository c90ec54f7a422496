import socket
from urllib.parse import parse_qsl, urlsplit

import pytest
from twisted.cred.credentials import DigestCredentialFactory

from scrapy_archival.formats.http import parse_head
from scrapy_archival.logins import Logins, Prepared, challenges
from scrapy_archival.logins.cookies import CookieJar
from scrapy_archival.logins.credentials import Login
from scrapy_archival.logins.masking import mask_secrets
from scrapy_archival.model import Body, Candidate, Capture
from scrapy_archival.scope.sites import Sites, SiteSettings
from tests.support.web import page, redirect

LOGIN = {"user": "me", "password": "hünter2"}
BASIC = "Basic bWU6aMO8bnRlcjI="
FORM = """<form action=/join><input name=mail><input type=password name=a><input type=password name=b></form>
<form method=post action="{}"><input type=hidden name=csrf value="t&amp;1"><input name=who><input type=PASSWORD name=k7>
<input type=checkbox name=off><input type=checkbox name=stay checked>
<select name=in><option>A<option selected>B</select>
<button name=go value=1>In</button><button name=cancel>No</button></form>"""


def make(spec=None, store=None, **options):
    store = {} if store is None else store
    return Logins(Sites(spec or {}, SiteSettings()), CookieJar(store.get, store.__setitem__), **options)


def send(url, headers, method="GET", body=b""):
    parts = urlsplit(url)
    lines = [f"{method} /{url.split('/', 3)[3]} HTTP/1.1", f"Content-Length: {len(body)}", *map(": ".join, headers)]
    request = "\r\n".join([*lines, "", ""]).encode("latin-1") + body
    with socket.create_connection((parts.hostname, parts.port)) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        head, blank, payload = b"".join(iter(lambda: connection.recv(65536), b"")).partition(b"\r\n\r\n")
    status, fields = parse_head(head + blank)
    return Capture(Candidate(url), status=status, request=request, headers=fields, payload=Body(payload))


def visit(logins, url):
    """Every exchange that it takes to get *url*, masked as for the archive."""
    captures = []
    while not captures or logins.challenged(captures[-1]):
        while step := logins.login_step(url):
            captures.append(send(step.url, step.headers, step.method, step.body))
            logins.step_done(step, captures[-1])
        captures.append(send(url, logins.prepare(url).headers))
    for capture in captures:
        mask_secrets(capture, logins.secrets)
    return captures


def statuses(logins, url):
    return [capture.status for capture in visit(logins, url)]


def refuse(challenge):
    return page(status=401, headers={"WWW-Authenticate": challenge})


def challenge(logins, url):
    return logins.challenged(Capture(Candidate(url), status=401, headers={"www-authenticate": ["Basic"]}))


def test_basic_is_sent_once_asked_for_and_only_to_its_origin(serve):
    web = serve(
        lambda hit: "in" if hit.header("Authorization") == BASIC else refuse('Negotiate, Basic realm="a"'), hosts=2
    )
    logins = make()
    logins.add(web.url("/a"), *LOGIN.values())
    assert [statuses(logins, url) for url in (web.url("/a"), web.url("/b"), web.url("/a", 2))] == [
        [401, 200],
        [200],
        [401],
    ]


@pytest.mark.parametrize(("password", "expected"), [("hünter2", [401, 200, 200]), ("wrong", [401] * 6)])
def test_digest_against_twisted(serve, password, expected):
    factory = DigestCredentialFactory(b"md5", b"a, b")

    def route(hit):
        scheme, _, answer = (hit.header("Authorization") or "").encode("latin-1").partition(b" ")
        if scheme == b"Digest" and factory.decode(answer, b"GET", b"client").checkPassword("hünter2".encode()):
            return "in"
        fields = ", ".join(f'{name}="{value.decode()}"' for name, value in factory.getChallenge(b"client").items())
        return refuse(f'Basic realm="x", Digest {fields}')

    web = serve(route)
    logins = make({web.url(): {"login": {"user": "me", "password": password}}})
    assert statuses(logins, web.url("/a?b")) + statuses(logins, web.url("/c")) == expected


@pytest.mark.parametrize(
    ("algorithm", "response"),
    [
        ("MD5", "8ca523f5e9506fed4657c9700eebdbec"),
        ("SHA-256", "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"),
    ],
)
def test_the_examples_of_rfc_7616(monkeypatch, algorithm, response):
    monkeypatch.setattr(challenges.secrets, "token_hex", lambda _: "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ")
    header = (
        f'Digest realm="http-auth@example.org", qop="auth, auth-int", algorithm={algorithm}, '
        'nonce="7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v"'
    )
    answer = challenges.best_challenge([header]).answer(
        Login("Mufasa", "Circle of Life"), "http://a.org/dir/index.html"
    )
    assert f'response="{response}"' in answer


def test_a_wrong_password_is_tried_once_and_reported(serve, caplog):
    web = serve(lambda hit: refuse("Basic"))
    logins = make({web.url(): {"login": LOGIN}})
    assert [statuses(logins, web.url(path)) for path in ("/a", "/b")] == [[401, 401], [401]]
    assert caplog.text.count("refused the login") == 1


@pytest.mark.parametrize(
    ("seed", "url", "is_sent"),
    [
        ("http://a.org/", "https://a.org/x", True),
        ("https://a.org/", "http://a.org/x", False),
        ("http://a.org/", "http://a.org:81/", False),
        ("http://a.org/", "http://b.a.org/", False),
    ],
)
def test_a_seeds_login_may_be_upgraded_but_goes_nowhere_else(seed, url, is_sent):
    logins = make()
    logins.add(seed, *LOGIN.values())
    assert challenge(logins, seed)
    assert challenge(logins, url) == is_sent
    assert logins.prepare(url) == (Prepared((("Authorization", BASIC),), secret=True) if is_sent else Prepared())


@pytest.mark.parametrize("trust", [False, True])
def test_secrets_demand_a_verified_certificate_unless_any_is_trusted(trust):
    spec = {"a.org": {"headers": {"X-Key": "k"}}, "b.org": {"headers": {"Accept-Language": "fr"}}}
    logins = make(spec, trust_any_certificate=trust)
    assert [logins.prepare(f"https://{host}/").secret for host in spec] == [not trust, False]


def test_ftp():
    logins = make({"ftp://a.org/": {"login": LOGIN}})
    assert [logins.prepare(url).ftp_login for url in ("ftp://a.org/x", "ftp://b.org/")] == [("me", "hünter2"), None]


def test_per_site_headers_are_sent_and_masked(serve):
    web = serve(lambda hit: "in")
    [capture] = visit(make({web.url(): {"headers": {"X-Key": "abc", "Cookie": "a=abc", "From": "me"}}}), web.url())
    assert web.hits[0].header("X-Key") == "abc"
    assert capture.request.endswith(b"X-Key: ***\r\nCookie: a=***\r\nFrom: me\r\n\r\n")


def test_form_login(serve, caplog):
    def check(hit):
        fields = dict(parse_qsl(hit.request.partition(b"\r\n\r\n")[2].decode()))
        expected = {"csrf": "t&1", "stay": "on", "in": "B", "go": "1", "who": "me", "k7": "hünter2"}
        is_right = fields == expected and hit.header("Cookie") == "pre=1"
        return redirect("/home", headers={"Set-Cookie": "sid=7"}) if is_right else page(status=403)

    web = serve(
        {
            "/login": redirect("/form"),
            "/form": page(FORM.format("check"), "text/html; charset=utf-8", headers={"Set-Cookie": "pre=1"}),
            "/check": check,
            "/home": "welcome",
            "/a": lambda hit: page(status=200 if "sid=7" in hit.header("Cookie") else 403),
        }
    )
    logins = make({web.url(): {"login": {**LOGIN, "form": "/login"}}})
    captures = visit(logins, web.url("/a"))
    assert [capture.status for capture in captures] == [302, 200, 302, 200, 200]
    assert captures[2].request.endswith(b"&who=**&k7=************")
    assert statuses(logins, web.url("/a")) == [200]
    assert not caplog.records


def test_a_login_with_no_form_posts_to_its_action(serve):
    web = serve(lambda hit: "in")
    visit(make({web.url(): {"login": {**LOGIN, "action": "/api", "user_field": "u", "fields": {"a": "b"}}}}), web.url())
    assert web.hits[0].request.endswith(b"\r\n\r\nu=me&password=h%C3%BCnter2&a=b")


@pytest.mark.parametrize(
    ("reply", "posts", "message"),
    [
        (lambda web: FORM.format(""), 1, "shows the form again"),
        (lambda web: FORM.format(web.url("/", 2)), 0, "another origin"),
        (lambda web: redirect(web.url("/", 2)), 0, "redirects to"),
        (lambda web: redirect("/login"), 0, "redirects to"),
        (lambda web: "", 0, "no form"),
        (lambda web: None, 0, "404"),
    ],
)
def test_a_failed_form_login_is_reported_and_not_repeated(serve, caplog, reply, posts, message):
    web = serve(lambda hit: reply(web), hosts=2)
    logins = make({web.url(): {"login": {**LOGIN, "form": "/login"}}})
    visit(logins, web.url("/a"))
    assert logins.login_step(web.url("/b")) is None
    assert sum(hit.request.startswith(b"POST") for hit in web.hits) == posts
    assert web.targets(2) == []
    assert message in caplog.text


def test_an_action_follows_its_page_to_https():
    logins = make({"a.org": {"login": {**LOGIN, "form": "/login", "action": "/api"}}})
    for status in (301, 200):
        step = logins.login_step("http://a.org/")
        logins.step_done(
            step, Capture(Candidate(step.url), status=status, headers={"location": ["https://a.org/login"]})
        )
    step = logins.login_step("http://a.org/")
    assert (step.method, step.url, step.secret) == ("POST", "https://a.org/api", True)


def test_a_form_is_not_asked_for_over_http_when_the_site_is_crawled_over_https():
    logins = make({"a.org": {"login": {**LOGIN, "form": "/login"}}})
    assert logins.login_step("https://a.org/").url == "https://a.org/login"


class Club:
    """A site with one session at a time. Its form's page sends members home, and it never opens /staff."""

    def __init__(self, form="/login", refusal=None):
        self.form, self.refusal = form, refusal or redirect(f"{form}{'&' if '?' in form else '?'}back=1")
        self.session = self.posts = 0

    def __call__(self, hit):
        is_member = hit.header("Cookie") == f"s={self.session}"
        if hit.request.startswith(b"POST /moved"):
            return redirect("/check", 307)
        if hit.request.startswith(b"POST"):
            self.session = self.posts = self.posts + 1
            return redirect("/", headers={"Set-Cookie": f"s={self.session}"})
        if hit.target == self.form:
            return redirect("/") if is_member else FORM.format("/moved")
        if hit.target == "/old":
            return redirect("/index?page=new")
        return "in" if is_member and not hit.target.startswith("/staff") else self.refusal

    def logins(self, web, store=None):
        return make({web.url(): {"login": {**LOGIN, "form": self.form}}}, store)


@pytest.mark.parametrize("club", [Club(), Club("/index?page=login"), Club(refusal=page(status=401))])
def test_a_session_that_lapses_is_renewed(serve, caplog, club):
    web = serve(lambda hit: club(hit))
    logins = club.logins(web)
    for number in range(8):
        assert statuses(logins, web.url(f"/{number}"))[-1] == 200
        assert statuses(logins, web.url("/old")) == [302]
        club.session = None
    assert club.posts == 8
    assert not caplog.records


def test_renewals_that_open_nothing_come_to_an_end(serve, caplog):
    club = Club()
    web = serve(lambda hit: club(hit))
    logins = club.logins(web)
    assert [statuses(logins, web.url(f"/staff/{number}"))[-1] for number in range(8)] == [302] * 8
    assert club.posts == 6
    assert caplog.text.count("is not renewed") == 1


def test_a_resumed_crawl_logs_in_without_its_old_session(serve, caplog):
    club, store = Club(), {}
    web = serve(lambda hit: club(hit))
    assert [statuses(club.logins(web, store), web.url("/a"))[-1] for _ in range(2)] == [200, 200]
    assert club.posts == 2
    assert not caplog.records
