import pytest

from scrapy_archival.errors import ArchiveError
from scrapy_archival.scope.sites import Sites, SiteSettings

DEFAULT = SiteSettings(delay=2)


def test_entries_stack_with_the_longest_last():
    sites = Sites(
        {
            "example.org/slow/": {"delay": "9", "headers": {"accept-language": "fr"}},
            "http://(org,": {"delay": 3, "budget": 10, "obey_robots": "False", "headers": {"Accept-Language": "en"}},
        },
        DEFAULT,
    )
    expected = SiteSettings(delay=9, budget=10, obey_robots=False, headers=(("accept-language", "fr"),))
    assert sites.for_url("https://example.org/slow/a") == expected
    assert sites.for_url("http://example.org/").delay == 3
    assert sites.for_url("http://example.net/") == sites.for_url("dns:example.net") == DEFAULT


def test_an_update_changes_only_what_it_names_and_a_wrong_one_nothing():
    sites = Sites({"example.org": {"delay": 3, "budget": 10}}, DEFAULT)
    assert sites.for_url("http://example.org/").delay == 3
    sites.update("example.org", {"delay": 4})
    with pytest.raises(ArchiveError):
        sites.update("example.org", {"delay": 5, "budget": "many"})
    assert sites.for_url("http://example.org/") == SiteSettings(delay=4, budget=10)


@pytest.mark.parametrize(
    ("key", "url", "gets_secrets"),
    [
        ("example.org", "http://example.org/", True),
        ("example.org", "https://example.org/", True),
        ("example.org", "http://users.example.org/", False),
        ("example.org", "http://example.org:81/", False),
        ("https://example.org", "http://example.org/", False),
        ("https://(org,example,)/a", "https://example.org/a", True),
    ],
)
def test_secrets_stay_with_their_origin(key, url, gets_secrets):
    values = {"headers": {"From": "a@example.org", "X-Key": "hunter2"}, "login": {"user": "u", "password": "hunter2"}}
    site = Sites({key: values}, DEFAULT).for_url(url)
    assert (list(dict(site.headers)), bool(site.login)) == (["From", "X-Key"][: 1 + gets_secrets], gets_secrets)
    assert "hunter2" not in repr(site)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (["a.org"], "not a table"),
        ({"a.org": 5}, "not a table"),
        ({"a b": {}}, "not a host"),
        ({"http://u:hunter2@a.org": {"dealy": 1}}, "no setting 'dealy'"),
        ({"a.org": {"delay": "nan"}}, "delay is 'nan'; give a number"),
        ({"a.org": {"budget": 1.5}}, "whole number"),
        ({"a.org": {"browser": "maybe"}}, "true or false"),
        ({"a.org": {"headers": {"X": "hunter2\r\nY: 1"}}}, "one line"),
        ({"a.org": {"headers": {"X: hunter2": ""}}}, "odd character"),
        ({"a.org": {"login": "u:hunter2"}}, "no password"),
        ({"a.org": {"login": {"password": "hunter2\r\nDELE x"}}}, "one line"),
        ({"a.org": {"login": {"password": "hunter2", "form": "file:///a"}}}, "not an http"),
    ],
)
def test_wrong_entries_name_the_cure_and_no_secret(spec, message):
    with pytest.raises(ArchiveError, match=message) as error:
        Sites(spec, DEFAULT)
    assert "hunter2" not in str(error.value)
