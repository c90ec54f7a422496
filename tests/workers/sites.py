"""Sites that last until a test lets them end, and the processes that crawl them."""

import subprocess
from collections import defaultdict

from tests.support.programs import need, wait_for
from tests.support.web import page


class Chains:
    """On each host, page n links to page n + 1, until :meth:`end` is called."""

    def __init__(self, serve, hosts=4, others=lambda hit: None):
        self.hosts = range(1, hosts + 1)
        self.delay = 0.03
        self._others = others
        self._reached = defaultdict(int)
        self._last = None
        self._last_links = ""
        self.web = serve(self._route, hosts=hosts + 2)
        self.seeds = ",".join(self.web.url("/0", host) for host in self.hosts)

    def end(self, last_links=""):
        self._last_links = last_links
        self._last = max(self._reached.values(), default=0) + 3

    def urls(self):
        targets = ["/robots.txt", "/favicon.ico", *(f"/{number}" for number in range(self._last + 1))]
        return [self.web.url(target, host) for host in self.hosts for target in targets]

    def _route(self, hit):
        if (other := self._others(hit)) or not hit.target[1:].isdecimal():
            return other
        number = self._reached[hit.host] = int(hit.target[1:])
        link = self._last_links if number == self._last else f'<a href="/{number + 1}">next</a>'
        return page(f"<p>{hit.host} {number}</p>{link}", delay=self.delay)


def workers_in_log(job):
    return {line[7] for line in job.log() if len(line) > 11}


def wait_for_workers(job, count=2):
    """Until each has committed a URL."""
    wait_for(lambda: len(workers_in_log(job)) >= count)


def processes(*selection):
    """The IDs of those that are alive."""
    listing = subprocess.run([need("ps"), "-o", "pid=,stat=", *map(str, selection)], capture_output=True, text=True)
    return [int(line.split()[0]) for line in listing.stdout.splitlines() if "Z" not in line]


def workers_of(parent):
    return processes("--ppid", parent.pid)
