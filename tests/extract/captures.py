"""Captures made by hand, and the links in them."""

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
