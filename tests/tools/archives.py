"""Archive files made by hand, and the tools run in this process."""

import base64
import gzip
import hashlib
import itertools
from typing import NamedTuple

from scrapy_archival.cli import arcreader, main

DATE = "2026-03-01T09:30:04Z"
FILEDESC = b"1 0 Test\nURL IP-address Archive-date Content-type Archive-length\n"

_numbers = itertools.count()


def sha1(data):
    return "sha1:" + base64.b32encode(hashlib.sha1(data).digest()).decode()


def http(body=b"hello", status=200, mime="text/html", more=""):
    return f"HTTP/1.1 {status} Test\r\nContent-Type: {mime}\r\n{more}\r\n".encode() + body


def warc(kind, url, block, date=DATE, **more):
    """A keyword such as Refers_To gives the field WARC-Refers-To."""
    fields = {
        "WARC-Type": kind,
        "WARC-Record-ID": f"<urn:test:{next(_numbers):06}>",
        "WARC-Date": date,
        "WARC-Target-URI": url,
        "Content-Type": more.pop("mime", "application/http"),
        "Content-Length": more.pop("length", len(block)),
    } | {f"WARC-{name.replace('_', '-')}": value for name, value in more.items()}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value != "")
    return f"WARC/1.0\r\n{lines}\r\n".encode() + block + b"\r\n\r\n"


def response(url, body=b"hello", date=DATE, status=200, mime="text/html", more="", **fields):
    return warc("response", url, http(body, status, mime, more), date, **{"Payload_Digest": sha1(body)} | fields)


def revisit(url, body, original="", original_date=DATE, date="2026-04-01T00:00:00Z", more=""):
    named = {"Refers_To_Target_URI": original, "Refers_To_Date": original_date} if original else {}
    profile = "http://netpreserve.org/warc/1.0/revisit/identical-payload-digest"
    return warc("revisit", url, http(b"", more=more), date, Profile=profile, Payload_Digest=sha1(body), **named)


def exchange(url, answer, method="GET", body=b"", mime="application/x-www-form-urlencoded"):
    """A response and then its request."""
    record_id = f"<urn:test:{next(_numbers):06}>"
    request = f"{method} / HTTP/1.1\r\nContent-Type: {mime}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
    return [response(url, answer, Record_ID=record_id), warc("request", url, request, Concurrent_To=record_id)]


def arc(url, block, line="{url} 192.0.2.1 19961105123000 text/html {length}", length=None):
    return line.format(url=url, length=length or len(block)).encode("latin-1") + b"\n" + block + b"\n"


def filedesc(length=None):
    return arc("filedesc://old.arc", FILEDESC, "{url} 0.0.0.0 19961105120000 text/plain {length}", length)


def stored(path, records):
    """Each record as it would lie in a file of this name."""
    return [gzip.compress(record, 1) if ".gz" in path.name else record for record in records]


def save(path, records):
    """Returns the offsets."""
    pieces = stored(path, records)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(pieces))
    return [0, *itertools.accumulate(map(len, pieces))][:-1]


class Result(NamedTuple):
    status: int
    data: bytes
    err: str

    @property
    def lines(self):
        return self.data.decode().splitlines()


def run_tool(capture, command, *arguments):
    arguments = list(map(str, arguments))
    status = arcreader.main(arguments) if command == "arcreader" else main([command, *arguments])
    out, err = capture.readouterr()
    return Result(status, out, err.decode())
