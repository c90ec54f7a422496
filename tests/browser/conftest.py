import pytest

from tests.support.programs import need


@pytest.fixture(autouse=True)
def chromium():
    pytest.importorskip("playwright")
    return need("chromium")


class Watched:
    """Chromium, with little memory for a page, behind a script that notes the ID of each process."""

    def __init__(self, chromium, folder):
        self.path = folder / "watched"
        self.path.write_text(f'#!/bin/sh\necho $$ >> "$0.log"\nexec {chromium} --js-flags=--max-heap-size=64 "$@"\n')
        self.path.chmod(0o755)

    @property
    def started(self):
        return list(map(int, self.path.with_suffix(".log").read_text().split()))


@pytest.fixture
def watched(chromium, tmp_path):
    return Watched(chromium, tmp_path)
