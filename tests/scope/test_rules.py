import json

import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.model import Candidate, Capture
from scrapy_archival.scope import Decision, build_capture_rule, build_rule

CANDIDATE = Candidate("http://www.example.org/a/B.PDF?x=1", "LE", "http://example.net/p", "http://example.com/")
CAPTURE = Capture(
    CANDIDATE,
    status=200,
    address="192.0.2.7",
    headers={"content-type": ["Application/PDF; x=1"], "content-length": ["5000"]},
)


def reject_all(candidate):
    return Decision.REJECT


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ({"regex": ["/z/", "/a/"]}, {"regex": "/z/"}),
        ({"surt": "example.org"}, {"surt": "http://(org,example,)/"}),
        ({"host": "WWW.example.org"}, {"host": "example.org"}),
        ({"domain": "example.org"}, {"domain": "ample.org"}),
        ({"extension": ["zip", ".pdf"]}, {"extension": "df"}),
        ({"hops": "E$"}, {"hops": "^E"}),
        ({"depth_over": 1}, {"depth_over": 2}),
        ({"crosses_domains": True}, {"crosses_domains": False}),
        ({"via": {"host": "example.net"}}, {"via": {"host": "example.com"}}),
        ({"seed": {"host": "example.com"}}, {"seed": {"host": "example.net"}}),
        ({"hops": "E", "regex": "a"}, {"hops": "E", "regex": "z"}),
        ({"any": [False, {"not": False}]}, {"all": [True, {"not": True}]}),
    ],
)
def test_conditions_on_urls_serve_candidates_and_captures(holds, fails):
    assert build_rule(json.dumps({"accept": holds}))(CANDIDATE) is Decision.ACCEPT
    assert build_rule({"reject": fails})(CANDIDATE) is None
    assert (build_capture_rule(holds)(CAPTURE), build_capture_rule(fails)(CAPTURE)) == (True, False)


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ({"content_type": "application/pdf"}, {"content_type": "image/*"}),
        ({"status": "2xx"}, {"status": [404, "500-503", -1]}),
        ({"address": "192.0.2.0/24"}, {"address": "2001:db8::/32"}),
        ({"longer_than": 4999}, {"longer_than": 5000}),
        ({"duplicate": False}, {"duplicate": True}),
        ([{"reject": {"status": 404}}], [{"accept": {"status": 404}}]),
        ([{"reject": True}, {"accept": {"status": 200}}], [{"accept": True}, {"reject": {"status": 200}}]),
        (lambda capture: capture.status == 200, f"{__name__}.reject_all"),
        (None, "[" + json.dumps({"reject": True}) + "]"),
        (True, False),
    ],
)
def test_rules_on_responses(holds, fails):
    assert (build_capture_rule(holds)(CAPTURE), build_capture_rule(fails)(CAPTURE)) == (True, False)


def test_a_failing_rule_abstains_and_is_logged_once(caplog):
    rule = build_rule(lambda candidate: 1 / 0)
    assert [rule(CANDIDATE), rule(CANDIDATE), len(caplog.records)] == [None, None, 1]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("{'reject': true}", "double quotes"),
        ({"regex": "a"}, '"accept" or "reject"'),
        ({"reject": "a"}, "not a condition"),
        ({"reject": {"regexp": "a"}}, "choose from regex"),
        ({"reject": {"regex": "("}}, "not a regular expression"),
        ({"reject": {"regex": ""}}, "does not suit"),
        ({"reject": {"host": "http://a.org/"}}, "www.example.org"),
        ({"reject": {"status": 404}}, "ARCHIVE_FETCH_RULE"),
        ({"reject": True, "name": "a: b"}, "without a colon"),
        ("no.such.rule", "Cannot import"),
        ("os.sep", "not a function"),
        (7, "not a rule"),
    ],
)
def test_wrong_rules_name_the_cure(spec, message):
    with pytest.raises(ArchiveError, match=message):
        build_rule(spec)


@pytest.mark.parametrize("build", [build_rule, build_capture_rule])
def test_code_can_be_ruled_out(build):
    with pytest.raises(ArchiveError, match="is code"):
        build(f"{__name__}.reject_all", allow_code=False)
