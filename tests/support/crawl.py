"""Real crawls in a process of their own, and reading them back with warcio."""

import contextlib
import json
import os
import signal
import subprocess
from dataclasses import dataclass

from warcio.archiveiterator import ArchiveIterator

from tests.support.programs import ENVIRONMENT, ROOT, need

FAST = {"DOWNLOAD_DELAY": 0, "ARCHIVE_DELAY_FACTOR": 0, "RETRY_TIMES": 0}


@dataclass
class Record:
    kind: str
    url: str
    fields: dict
    block: bytes

    @property
    def body(self):
        return self.block.partition(b"\r\n\r\n")[2]


def read_records(folder, *kinds):
    """The records of these types, or of all, in the closed WARC files below *folder*."""
    records = []
    for path in sorted({path.resolve() for path in folder.rglob("*.warc.gz")}):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, no_record_parse=True):
                fields = dict(record.rec_headers.headers)
                if not kinds or record.rec_type in kinds:
                    records.append(
                        Record(record.rec_type, fields.get("WARC-Target-URI"), fields, record.raw_stream.read())
                    )
    return records


class Job:
    """A job directory, and `scrapy crawl archive` on it. Upper-case keywords are settings, the others arguments."""

    def __init__(self, folder):
        self.folder = folder
        self.output = ""
        self.environment = dict(ENVIRONMENT)
        self.program = [need("scrapy")]
        self._output_file = folder.with_suffix(".output")

    @property
    def launch(self):
        return (self.folder / "latest").resolve()

    @contextlib.contextmanager
    def running(self, seeds, *words, **options):
        """Crawl for the length of the block, then kill -9 whatever is left."""
        command = [*self.program, "crawl", "archive", *words]
        for name, value in ({"seeds": seeds, "ARCHIVE_DIR": self.folder} | FAST | options).items():
            text = json.dumps(value) if isinstance(value, dict | list) else value
            command += [] if value is None else ["-s" if name.isupper() else "-a", f"{name}={text}"]
        with self._output_file.open("wb") as output:
            process = subprocess.Popen(
                command,
                cwd=ROOT / "project_template",
                env=self.environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            self.output = self.output_so_far()

    def run(self, seeds, *words, status=0, **options):
        with self.running(seeds, *words, **options) as process:
            process.wait(120)
        assert process.returncode == status, self.output
        assert "Traceback" not in self.output or status, self.output
        return self

    def output_so_far(self):
        return self._output_file.read_text(errors="replace")

    def records(self, *kinds):
        """Of the latest launch."""
        return read_records(self.launch, *kinds)

    def stored(self):
        """The URL of each response and revisit of the latest launch."""
        return [record.url for record in self.records("response", "revisit")]

    def log(self):
        """The columns of each line of the latest crawl.log."""
        path = self.launch / "logs/crawl.log"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def statuses(self):
        return {line[3]: int(line[1]) for line in self.log()}
