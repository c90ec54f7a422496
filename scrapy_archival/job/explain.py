"""What became of a URL. The job may be running."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.fields import one_line
from scrapy_archival.formats.layout import CRAWL_LOG
from scrapy_archival.job.directory import Job
from scrapy_archival.job.explain_inquiry import Explanation, Inquiry, NearMiss, Verdict
from scrapy_archival.job.explain_logs import LogInquiry
from scrapy_archival.job.explain_node import Locator, NodeInquiry
from scrapy_archival.job.explain_state import StateInquiry
from scrapy_archival.urls import clean

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://|(?:dns|whois|urn|mailto|tel|javascript|data):", re.IGNORECASE)
_WRAPPING = " \t\r\n\xa0\ufeff\u200b\"'<>“”"


def explain(folder: Path, text: str, locate: Locator = lambda *_: None) -> Explanation:
    """*text* is a URL as people type it. Without a scheme it stands for both https and http."""
    urls = _readings(text)
    with ExitStack() as stack:
        inquiries = list(_inquiries(stack, folder, locate))
        answers = (answer for inquiry in inquiries for answer in inquiry.about(urls))
        answer = min(answers, key=lambda answer: list(Verdict).index(answer.verdict))
        if answer.verdict == Verdict.ARCHIVED:
            return answer
        spellings = list(dict.fromkeys(other for url in urls for other in _spellings(url) if other != answer.url))
        near = {
            other.same_as or other.url: other.verdict
            for inquiry in inquiries
            for other in inquiry.about(spellings)
            if other.verdict != Verdict.UNKNOWN and (other.same_as or other.url) != (answer.same_as or answer.url)
        }
    return answer._replace(near_misses=tuple(map(NearMiss._make, near.items())))


def _inquiries(stack: ExitStack, folder: Path, locate: Locator) -> Iterator[Inquiry]:
    job = Job(folder)
    if (folder / CRAWL_LOG).exists() and not job.has_database:
        yield LogInquiry(folder, [""])
        return
    recorded = [launch.name for launch in job.launch_folders()] if job.has_recordings else []
    if job.has_database or not recorded:
        job = stack.enter_context(Job.existing(folder))
        stack.enter_context(job.reading())
        yield NodeInquiry(job, locate) if job.is_node else StateInquiry(job)
        recorded = sorted(set(recorded) - {launch.name for launch in job.launches()})
    if recorded:
        yield LogInquiry(folder, recorded)


def _readings(text: str) -> list[str]:
    text = text.strip(_WRAPPING)
    forms = [text] if _SCHEME.match(text) else [f"{scheme}://{text.removeprefix('//')}" for scheme in ("https", "http")]
    # A login in a seed is taken out of it.
    urls = [re.sub(r"(?<=://)[^/]*@", "", url, count=1) for url in map(clean, forms) if url]
    if not urls:
        raise ArchiveError(f"{one_line(text)[:200]!r} is not a URL. Give one such as https://example.org/page")
    return urls


def _spellings(url: str) -> Iterator[str]:
    """The URLs that people take for the same page."""
    if not url.startswith("http"):
        return
    host, _, target = url.partition("://")[2].partition("/")
    path, mark, query = target.partition("?")
    folder = path.removesuffix("index.html").removesuffix("/")
    paths = (path, folder, f"{folder}/".lstrip("/"), f"{folder}/index.html".lstrip("/"), path.lower())
    for scheme in ("https", "http"):
        for name in (host, host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"):
            for other in paths:
                yield f"{scheme}://{name}/{other}{mark}{query}"
                yield f"{scheme}://{name}/{other}"
