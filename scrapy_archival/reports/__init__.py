"""A launch's reports: Heritrix's text files, report.html and the crawl manifest."""

from __future__ import annotations

from scrapy_archival.reports.files import write_reports
from scrapy_archival.reports.progress import progress_header, progress_line, read_progress

__all__ = ["progress_header", "progress_line", "read_progress", "write_reports"]
