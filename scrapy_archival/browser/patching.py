"""A launch that fetches only what an audit has found missing."""

from __future__ import annotations

from scrapy_archival.job.directory import Job

_PATCH = "patch"


def is_patch(job: Job) -> bool:
    """Whether the job's newest launch is one."""
    return bool(job.launch_note(_PATCH))
