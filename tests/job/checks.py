"""What must hold of a finished launch, whatever happened on the way."""

import gzip
import json
from collections import Counter

from warcio.archiveiterator import ArchiveIterator

from scrapy_archival.cli import main
from tests.support.crawl import read_records


def tool(capsys, *words, status=0):
    """Run a command in this process, and return all that it printed."""
    capsys.readouterr()
    assert main(list(map(str, words))) == status, capsys.readouterr()
    return "".join(capsys.readouterr())


def logged(launch):
    return [line.split() for line in (launch / "logs/crawl.log").read_text().splitlines()]


def report(launch):
    lines = (launch / "reports/crawl-report.txt").read_text().splitlines()
    return dict(line.split(": ", 1) for line in lines if ": " in line)


def places(folder):
    """URL, file and offset of each capture, as warcio finds them."""
    found = []
    for path in folder.glob("*.gz"):
        gzip.decompress(path.read_bytes())  # warcio passes a file that is cut.
        with path.open("rb") as file:
            records = ArchiveIterator(file, arc2warc=True)
            for record in records:
                if record.rec_type in ("response", "revisit"):
                    found.append((record.rec_headers["WARC-Target-URI"], path.name, records.get_record_offset()))
    return sorted(found)


def assert_exact(launch, urls):
    """Each of *urls* is stored, indexed, logged and counted once. A list may name a URL twice."""
    assert not [path for path in launch.rglob("*") if path.suffix in (".open", ".part", ".unsorted")]
    stored = places(launch / "warcs")
    assert Counter(url for url, _, _ in stored) == Counter(urls)
    assert Counter(line[3] for line in logged(launch) if int(line[1]) > 0) == Counter(urls)
    lines = (launch / "indexes/index.cdxj").read_text().splitlines()
    entries = [json.loads(line.split(" ", 2)[2]) for line in lines]
    assert lines == sorted(lines)
    assert sorted((entry["url"], entry["filename"], int(entry["offset"])) for entry in entries) == stored
    originals = {record.fields["WARC-Record-ID"] for record in read_records(launch.parent, "response")}
    assert {record.fields["WARC-Refers-To"] for record in read_records(launch, "revisit")} <= originals
    figures = report(launch)
    assert (figures["crawl status"], figures["URI successes"]) == ("Finished", str(len(urls)))
