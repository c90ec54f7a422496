import json

from scrapy_archival.control.remote import Remote
from scrapy_archival.errors import ArchiveError
from scrapy_archival.job.directory import Job
from tests.support.programs import run, wait_for


def control(folder, *words, status=0):
    """The answer of `scrapy-archival control`, or its error."""
    done = run("scrapy-archival", "control", folder, *words, "--json")
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr if status else json.loads(done.stdout)


def look(folder):
    """The status, without the cost of a process."""
    try:
        with Job.existing(folder) as job:
            return Remote(job).status()
    except ArchiveError:
        return {}


def wait_until(folder, **wanted):
    wait_for(lambda: wanted.items() <= look(folder).items())
