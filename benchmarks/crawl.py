"""Whole crawls beside GNU Wget and Scrapy with scrapy-warc. Prints ratios from one run.

Needs Debian's nginx-light, wget, time, iproute2, openssl, sqlite3-doc and python3-doc, and the extra `benchmarks`.

examples:
  python benchmarks/crawl.py
  python benchmarks/crawl.py small https --crawlers wget ours workers
  python benchmarks/crawl.py small --crawlers ours arc kw3 mirror redis
"""

from __future__ import annotations

import argparse
import contextlib
import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import lab
from fastwarc import ArchiveIterator, WarcRecordType

HERE = Path(__file__).resolve().parent
SQLITE_DOCS, PYTHON_DOCS = Path("/usr/share/doc/sqlite3"), Path("/usr/share/doc/python3/html")
FILE_MEGABYTES = 200
NGINX = """user root; daemon off; pid nginx.pid; error_log nginx.log crit; events { worker_connections 4096; }
http { include /etc/nginx/mime.types; access_log off; sendfile on; keepalive_requests 100000; gzip_static on;
       server { listen 80; listen 443 ssl; ssl_certificate site.pem; ssl_certificate_key site.key;
                root web/$server_addr; } }"""
WGET = "wget -q -r -l inf -p --tries=1 --no-check-certificate --compression=gzip --delete-after --warc-file=wget"
OURS: dict[str, dict[str, object]] = {
    "ours": {},
    "workers": {"ARCHIVE_WORKERS": 2},
    "redis": {"ARCHIVE_FRONTIER_URL": "redis://127.0.0.1/0"},
    **{writer: {"ARCHIVE_WRITERS": writer} for writer in ("arc", "kw3", "mirror")},
}


class Scenario(NamedTuple):
    site: Path | None
    hosts: int
    scheme: str = "http"
    zipped: bool = False


SCENARIOS = {
    "small": Scenario(SQLITE_DOCS, 16),
    "large": Scenario(PYTHON_DOCS, 8),
    "one-host": Scenario(SQLITE_DOCS, 1),
    "https": Scenario(SQLITE_DOCS, 16, "https"),
    "gzip": Scenario(SQLITE_DOCS, 16, zipped=True),
    "random-files": Scenario(None, 4),
    "text-files": Scenario(None, 4),
    "broad": Scenario(None, 2000),
}


def copy_site(site: Path, root: Path, zipped: bool) -> None:
    """Each file is made unique, so that deduplication saves nothing."""
    shutil.copytree(site, root, ignore_dangling_symlinks=True)
    for path in [path for path in root.rglob("*") if path.is_file()]:
        data = path.read_bytes() + f"<!-- {path} -->".encode()
        path.write_bytes(data)
        if zipped and path.suffix in (".html", ".css", ".js"):
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(data, 4))


def write_large_file(root: Path, compressible: bool) -> None:
    text = b"".join(path.read_bytes() for path in sorted(SQLITE_DOCS.glob("*.html")))[:10_000_000]
    root.mkdir(parents=True)
    with (root / "file.bin").open("wb") as file:
        file.write(root.name.encode())
        file.writelines(text if compressible else os.urandom(len(text)) for _ in range(FILE_MEGABYTES // 10))


@contextlib.contextmanager
def web(name: str, folder: Path) -> Iterator[list[str]]:
    """Serve a scenario, and give its seeds."""
    scenario = SCENARIOS[name]
    addresses = list(map(lab.address, range(scenario.hosts)))
    if name == "broad":
        with lab.serving([sys.executable, HERE / "slow_web.py", 10, 0.1], 80, folder):
            yield [f"http://{address}/0" for address in addresses]
        return
    for address in addresses:
        if scenario.site:
            copy_site(scenario.site, folder / "web" / address, scenario.zipped)
        else:
            write_large_file(folder / "web" / address, name == "text-files")
    certificate = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=site -keyout site.key -out site.pem"
    subprocess.run(certificate.split(), cwd=folder, capture_output=True, check=True)
    (folder / "nginx.conf").write_text(NGINX)
    os.sync()
    with lab.serving(["nginx", "-p", folder, "-c", "nginx.conf"], 80, folder):
        yield [f"{scenario.scheme}://{address}/{'' if scenario.site else 'file.bin'}" for address in addresses]


def crawl(crawler: str, seeds: Path, folder: Path, patience: float) -> lab.Cost:
    if crawler == "wget":
        return lab.measure([*WGET.split(), "-i", seeds], folder, cut_after=patience)
    if crawler == "scrapy-warc":
        command = ["scrapy", "runspider", HERE / "scrapy_warc_spider.py", "-a", f"seeds={seeds}"]
        return lab.measure(command, folder, cut_after=patience)
    folder.mkdir()
    with (
        lab.serving(["redis-server", "--appendonly", "yes"], 6379, folder)
        if crawler == "redis"
        else contextlib.nullcontext()
    ):
        return lab.measure(lab.archive_command(seeds, OURS[crawler]), folder)


def successes(folder: Path) -> int:
    """The URLs that got a 200, by our log or else by the WARC files, which a peer that was cut short leaves cut."""
    if (log := folder / "job/latest/logs/crawl.log").exists():
        return sum(line.split()[1] == "200" for line in log.read_text().splitlines())
    urls = set()
    for path in folder.glob("*.warc.gz"):
        with path.open("rb") as file, contextlib.suppress(Exception):
            for record in ArchiveIterator(file, WarcRecordType.response, parse_http=False):
                if record.reader.read(12).endswith(b"200"):
                    urls.add(record.headers["WARC-Target-URI"])
    return len(urls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument(
        "--crawlers",
        nargs="+",
        choices=["wget", "scrapy-warc", *OURS],
        default=["wget", "scrapy-warc", "ours", "workers"],
        help="ratios are to the first",
    )
    parser.add_argument("--patience", type=float, default=40, help="seconds after which a peer is stopped and rated")
    options = parser.parse_args()
    lab.isolate()
    print(
        f"{'scenario':13}{'crawler':12}{'URLs':>7}{'URLs/s':>9}{'ratio':>8}{'CPU s':>7}{'peak MB':>9}{'WARC/URL':>10}"
    )
    for name in options.scenarios or SCENARIOS:
        with tempfile.TemporaryDirectory() as scratch, web(name, Path(scratch)) as urls:
            seeds, first = Path(scratch, "seeds.txt"), None
            lab.keep_bytecode(Path(scratch))
            seeds.write_text(urls[0].rpartition("/")[0] + "/missing")
            for crawler in options.crawlers:
                crawl(crawler, seeds, Path(scratch, f"warm-up-{crawler}"), options.patience)
            seeds.write_text("\n".join(urls))
            for crawler in options.crawlers:
                folder = Path(scratch, crawler)
                cost = crawl(crawler, seeds, folder, options.patience)
                found = successes(folder)
                size = sum(path.stat().st_size for path in {path.resolve() for path in folder.rglob("*.warc.gz")})
                rate, weight = found / cost.seconds, size / max(found, 1)
                first = first or (rate, weight)
                print(
                    f"{name:13}{crawler:12}{found:7}{rate:9.1f}{rate / first[0]:7.2f}x{cost.cpu:7.1f}"
                    f"{cost.megabytes:9.0f}{weight / (first[1] or 1):9.2f}x",
                    flush=True,
                )
                shutil.rmtree(folder)


if __name__ == "__main__":
    main()
