"""The writers: item pipelines that are known by their ``process_capture`` method, and see no items."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

from scrapy_archival.formats.arc import ArcWriter
from scrapy_archival.formats.kw3 import Kw3Writer
from scrapy_archival.formats.mirror import MirrorWriter
from scrapy_archival.formats.outputs import Format, Outputs
from scrapy_archival.formats.warc import WarcWriter
from scrapy_archival.job.steps import current_outputs
from scrapy_archival.model import Capture
from scrapy_archival.settings import Config


class Writer(ABC):
    """A base for writers whose files are under the commit point: after a crash, each capture is in them once."""

    @property
    def outputs(self) -> Outputs:
        """Where to write, for the length of a call of :meth:`process_capture`."""
        return current_outputs()

    @abstractmethod
    def process_capture(self, capture: Capture) -> None:
        """Called on a writing thread, of which there are two. An exception stops the crawl."""


class FormatPipeline(Writer):
    """A writer of ours. Its format is made when the spider opens, as only then is the job's name known."""

    name: ClassVar[str]

    def __init__(self) -> None:
        self._format = self.make_format(Config())

    def configure(self, config: Config) -> None:
        self._format = self.make_format(config)

    @abstractmethod
    def make_format(self, config: Config) -> Format: ...

    def process_capture(self, capture: Capture) -> None:
        self._format.write(capture, self.outputs)


class WarcPipeline(FormatPipeline):
    name = "warc"

    def make_format(self, config: Config) -> Format:
        return WarcWriter(config.crawl_info(), config.prefix, config.max_file_size or 10**9, config.warc_version)


class ArcPipeline(FormatPipeline):
    name = "arc"

    def make_format(self, config: Config) -> Format:
        return ArcWriter(config.crawl_info(), config.prefix, config.max_file_size or 10**8, config.arc_gzip)


class Kw3Pipeline(FormatPipeline):
    name = "kw3"

    def make_format(self, config: Config) -> Format:
        return Kw3Writer(config.crawl_info())


class MirrorPipeline(FormatPipeline):
    name = "mirror"

    def make_format(self, config: Config) -> Format:
        return MirrorWriter()


PIPELINES = {pipeline.name: pipeline for pipeline in (WarcPipeline, ArcPipeline, Kw3Pipeline, MirrorPipeline)}
