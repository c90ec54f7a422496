import io
import json
from contextlib import redirect_stderr, redirect_stdout

from scrapy_archival import cli
from scrapy_archival.control.remote import Remote
from scrapy_archival.errors import ArchiveError
from scrapy_archival.job.directory import Job
from tests.support.programs import wait_for


def control(folder, *words, status=0):
    """The answer of `scrapy-archival control`, or its error."""
    with redirect_stdout(io.StringIO()) as answer, redirect_stderr(io.StringIO()) as error:
        returned = cli.main(["control", str(folder), *map(str, words), "--json"])
    assert returned == status, error.getvalue()
    return error.getvalue() if status else json.loads(answer.getvalue())


def look(folder):
    """The status; empty until there is a job."""
    try:
        with Job.existing(folder) as job:
            return Remote(job).status()
    except ArchiveError:
        return {}


def wait_until(folder, **wanted):
    wait_for(lambda: wanted.items() <= look(folder).items())
