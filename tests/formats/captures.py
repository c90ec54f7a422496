"""Captures made by hand, and a plain folder for writers to write to."""

import tempfile
from contextlib import contextmanager

from scrapy_archival.model import Body, Candidate, Capture

STARTED = 1772357404.95  # 2026-03-01T09:30:04.950Z


def http_capture(url="http://example.org/", data=b"hello", status=200, headers=None, payload=None, **fields):
    """*data* is what followed the head, and *payload* the same without chunk framing."""
    headers = {"Content-Type": "text/html; charset=utf-8", **(headers or {})}
    head = f"HTTP/1.1 {status} Test\r\n" + "".join(f"{name}: {value}\r\n" for name, value in headers.items()) + "\r\n"
    body = data if isinstance(data, Body) else Body(data)
    defaults = {
        "candidate": Candidate(url),
        "started": STARTED,
        "duration": 0.162,
        "address": "192.0.2.1",
        "request": b"GET / HTTP/1.1\r\nHost: example.org\r\n\r\n",
        "head": head.encode("latin-1", "replace"),
    }
    return Capture(
        status=status,
        headers={name.lower(): [value] for name, value in headers.items()},
        body=body,
        payload=body if payload is None else Body(payload),
        **defaults | fields,
    )


def bare_capture(url, data, mime, status=200, **fields):
    """A capture with no HTTP head."""
    return http_capture(url, data, status, {"Content-Type": mime}, **{"head": b"", "request": b""} | fields)


@contextmanager
def spooled(chunks):
    with tempfile.TemporaryFile() as file:
        file.writelines(chunks)
        file.flush()
        yield Body(file=file)


class File:
    def __init__(self, path):
        self.path, self.name, self.size, self.writes = path, path.name, 0, 0

    def write(self, data):
        with self.path.open("ab") as file:
            self.size += file.write(data)
        self.writes += 1


class Folder:
    """Outputs with one file for each series. The newest is `last`."""

    def __init__(self, root):
        self.root, self.files, self.last = root, {}, None

    def file(self, series):
        if series not in self.files:
            path = self.root / series.folder / f"{series.prefix}-{len(self.files)}{series.suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            self.files[series] = self.last = File(path)
            self.last.write(series.header(path.name))
        return self.files[series]

    def stage(self, path):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        return (self.root / path).open("wb")

    def tree(self):
        return {str(path.relative_to(self.root)): path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


def write(writer, root, *captures):
    folder = Folder(root)
    for capture in captures:
        assert writer.write(capture, folder)
    return folder
