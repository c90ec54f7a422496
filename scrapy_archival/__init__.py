"""An archival web crawler for Scrapy."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Exported lazily: importing Scrapy would cost every command-line tool 0.2 s.
_EXPORTS = {
    "Addon": "addon",
    "ArchiveSpider": "spiders.archive",
    "Candidate": "model",
    "Capture": "model",
    "Link": "model",
    "Scheduler": "engine.scheduler",
    "Writer": "pipelines",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
