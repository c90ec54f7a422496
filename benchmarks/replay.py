"""A spider replayed from its archive, beside its live crawl of nginx on loopback. Prints ratios from one run.

The live crawl has no delay and no latency, so no real site is quicker. Needs what crawl.py needs.

example:
  python benchmarks/replay.py --hosts 2
"""

from addon import ADDON, compare

RUNS = {
    "live": [],
    "recording": [ADDON, "ARCHIVE_DIR=../job"],
    "replay": [ADDON, "ARCHIVE_REPLAY=../job"],
}

if __name__ == "__main__":
    compare(RUNS, __doc__)
