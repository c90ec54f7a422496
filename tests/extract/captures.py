"""Captures made by hand, and the links in them."""

from scrapy_archival.extract import LinkFinder
from scrapy_archival.model import Body, Candidate, Capture

SITE = "http://example.org"


def capture(body, content_type="text/html", *, url=f"{SITE}/d/p", status=200, headers=None, hops="", via=""):
    payload = Body(body.encode() if isinstance(body, str) else body)
    fields = {"content-type": content_type, **(headers or {})}
    return Capture(
        Candidate(url, hops, via),
        status=status,
        headers={name: [value] for name, value in fields.items() if value},
        body=payload,
        payload=payload,
    )


def examined(*args, finder=None, **kwargs):
    page = capture(*args, **kwargs)
    (finder or LinkFinder()).find(page)
    return page


def summary(page):
    """The links as ``hop url``, sorted. URLs are relative to ``/d/`` or the site, and the favicon is left out."""
    found = (link for link in page.links if link.context != "=INFERRED_MISC")
    return sorted(f"{link.hop} {link.url.removeprefix(f'{SITE}/d/').removeprefix(SITE)}" for link in found)


def links(*args, **kwargs):
    page = examined(*args, **kwargs)
    assert page.annotations == []
    return summary(page)
