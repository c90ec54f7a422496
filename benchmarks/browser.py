"""Browser capture of a single-page application and a documentation site, beside Playwright alone.

For each site it prints the share of what Chromium requests live that the archive holds, and pages a second from start
to exit. Playwright alone has as many tabs as we have, and neither scrolls nor stores anything. Like us it waits for
half a second of silence, without which it would miss what scripts ask for; the row "load only" does not.
Then pywb replays the application, and each page's text and images are compared with the live ones.

Needs Debian's chromium, nginx-light, npm, time, iproute2 and python3-doc, the extra `browser`, and pywb on the PATH.

examples:
  python benchmarks/browser.py
  python benchmarks/browser.py docs --tabs 8
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import ctypes
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import lab
from playwright.async_api import Frame, Page, async_playwright

HERE = Path(__file__).resolve().parent
PYTHON_DOCS = Path("/usr/share/doc/python3/html")
HOSTS = {"application": lab.address(0), "docs": lab.address(1)}
PYWB_PORT = 8080
REPLAYED_PAGES = 5
NGINX = f"""user root; daemon off; pid nginx.pid; error_log nginx.log crit; events {{}}
http {{ include /etc/nginx/mime.types; access_log off;
       server {{ listen 80 default_server; root {PYTHON_DOCS}; }}
       server {{ listen 80; server_name {HOSTS["application"]}; root atlas/site; error_page 405 =200 $uri;
                location /country/ {{ try_files /index.html =404; }} }} }}"""
#: Scrolls to the end until the page has stayed the same for a second. Gives its text, and how many images it shows.
READ = """async () => {
    for (let shown, before; ; before = shown) {
        while (scrollY + innerHeight < document.documentElement.scrollHeight - 1) {
            scrollBy(0, innerHeight);
            await new Promise(requestAnimationFrame);
        }
        shown = [document.body.innerText, [...document.images].filter(image => image.naturalWidth).length];
        if (`${shown}` === `${before}`) return shown;
        for (let tick = 0; tick < 10; tick++) await new Promise(done => setTimeout(done, 100));
    }
}"""
_PR_SET_CHILD_SUBREAPER = 36


class Survey(NamedTuple):
    requests: set[tuple[str, str, bytes]]
    shown: dict[str, object]  #: By URL


async def browse(urls: Sequence[str], tabs: int, visit: Callable[[Page, str], Awaitable[object]]) -> None:
    remaining = iter(urls)

    async def work() -> None:
        page = await browser.new_page(viewport={"width": 1280, "height": 960})
        for url in remaining:
            await visit(page, url)

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        await asyncio.gather(*(work() for _ in range(tabs)))
        await browser.close()


def load(urls: Sequence[str], tabs: int, until: Literal["load", "networkidle"]) -> None:
    asyncio.run(browse(urls, tabs, lambda page, url: page.goto(url, wait_until=until)))


async def read_page(page: Page | Frame) -> object:
    await page.wait_for_function("document.body?.innerText.trim()")
    return await page.evaluate(READ)


def survey(urls: Sequence[str], tabs: int) -> Survey:
    """What the pages ask for and show when they are read to the end."""
    found, heard = Survey(set(), {}), set[Page]()

    async def read(page: Page, url: str) -> None:
        if page not in heard:
            heard.add(page)
            page.on("request", lambda one: found.requests.add((one.method, one.url, one.post_data_buffer or b"")))
        await page.goto(url)
        found.shown[url] = await read_page(page)

    asyncio.run(browse(urls, tabs, read))
    return found


def measure(command: Sequence[object], folder: Path) -> lab.Cost:
    """Chromium's processes outlive their parents, so they are adopted here to have their CPU time counted."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    before = cpu_of_ended_children()
    return lab.measure(command, folder)._replace(cpu=cpu_of_ended_children() - before)


def cpu_of_ended_children() -> float:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def share_held(job: Path, live: Survey) -> str:
    from scrapy_archival.reader import Archive  # Not in the process of Playwright alone

    archive = Archive(job)
    held = sum(bool(archive.get(url, method=method, body=body)) for method, url, body in live.requests)
    return f"{held}/{len(live.requests)} = {held / len(live.requests):.1%}"


def compare(urls: Sequence[str], live: Survey, tabs: int, folder: Path) -> None:
    """The first URL is the seed."""
    alone: list[object] = [sys.executable, Path(__file__).resolve(), "--tabs", tabs, "--load"]
    runs = {
        "Playwright": [*alone, "networkidle", json.dumps(urls)],
        "load only": [*alone, "load", json.dumps(urls)],
        "browser": lab.archive_command(urls[0], {"ARCHIVE_BROWSER": 1, "ARCHIVE_BROWSER_PAGES": tabs}),
        "no browser": lab.archive_command(urls[0], {}),
    }
    costs = {name: measure(command, folder / name) for name, command in runs.items()}
    lines = (folder / "browser/job/latest/logs/browser.log").read_text().splitlines()
    if lacking := set(urls) - {line.split()[4] for line in lines if line.endswith(" rendered")}:
        sys.exit(f"Not rendered: {sorted(lacking)}")
    for name, cost in costs.items():
        job = folder / name / "job"
        speed = f"{len(urls) / cost.seconds:9.1f}{costs['Playwright'].seconds / cost.seconds:7.2f}x"
        held = share_held(job, live) if job.exists() else ""
        print(f"  {name:12}{speed if name != 'no browser' else '':17}{cost.cpu:7.1f}  {held}", flush=True)


def replay(urls: Sequence[str], live: Survey, job: Path, folder: Path) -> None:
    """Call once the site is down."""
    # Its default rewriter breaks JavaScript modules, whoever has archived them.
    (folder / "config.yaml").write_text("client_side_replay: true\n")
    for words in ["init", "atlas"], ["add", "atlas", *map(str, job.glob("latest/warcs/*"))]:
        subprocess.run(["wb-manager", *words], cwd=folder, capture_output=True, check=True)
    alike = []

    async def read(page: Page, url: str) -> None:
        await page.goto(f"http://127.0.0.1:{PYWB_PORT}/atlas/{url}")
        await page.frame_locator("#replay_iframe").locator("#app img").first.wait_for()
        alike.append(await read_page(page.main_frame.child_frames[0]) == live.shown[url])

    with lab.serving(["sh", "-c", f"exec wayback -p {PYWB_PORT} 2> pywb.log"], PYWB_PORT, folder):
        asyncio.run(browse(urls, 1, read))
    print(f"pywb shows {sum(alike)} of {len(urls)} pages of the application as they were live")


def build_application(folder: Path) -> None:
    shutil.copytree(HERE / "atlas", folder)
    for command in "npm install --ignore-scripts --no-audit --no-fund --loglevel=error", "node build.js":
        subprocess.run(command.split(), cwd=folder, stdout=subprocess.DEVNULL, check=True)


def pages_of(site: str, folder: Path) -> list[str]:
    if site == "application":
        paths = (folder / "atlas/pages.txt").read_text().split()
    else:
        paths = [f"/c-api/{path.name}" for path in sorted(PYTHON_DOCS.glob("c-api/*.html"))]
    return [f"http://{HOSTS[site]}{path}" for path in paths]


def run(sites: Sequence[str], tabs: int, folder: Path) -> None:
    (folder / "nginx.conf").write_text(NGINX)
    for site in sites:
        urls = pages_of(site, folder)
        print(f"{f'{site}, {len(urls)} pages':22}{'pages/s':>7}{'ratio':>8}{'CPU s':>7}  requests held", flush=True)
        with lab.serving(["nginx", "-p", folder, "-c", "nginx.conf"], 80, folder):
            live = survey(urls, 2 * tabs)
            compare(urls, live, tabs, folder / site)
        if site == "application":
            replay(urls[:REPLAYED_PAGES], live, folder / site / "browser/job", folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("site", nargs="?", choices=list(HOSTS), help="only this one")
    parser.add_argument("--tabs", type=int, default=4)
    parser.add_argument("--load", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--built", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.load:
        load(json.loads(options.load[1]), options.tabs, options.load[0])
    elif options.built:
        lab.isolate()
        run([options.site] if options.site else list(HOSTS), options.tabs, options.built)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            if options.site != "docs":
                build_application(Path(scratch, "atlas"))  # While there is still a network
            sys.exit(subprocess.call([sys.executable, *sys.argv, "--built", scratch]))


if __name__ == "__main__":
    main()
