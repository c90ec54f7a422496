"""The reference is complete, and the manual's pages hang together."""

import re

from scrapy_archival import signals
from scrapy_archival.cli import COMMANDS
from scrapy_archival.job.tally import OUTCOMES
from scrapy_archival.settings import setting_names
from tests.support.programs import ROOT

PAGES = {path.stem: path.read_text() for path in (ROOT / "docs").glob("*.rst")}
README = (ROOT / "README.rst").read_text()
SOURCE = "\n".join(path.read_text() for path in (ROOT / "scrapy_archival").rglob("*.py"))
LISTED = set(re.findall(r"^``([\w/]+)``", PAGES["reference"], re.MULTILINE))


def test_the_reference_lists_every_setting_and_no_other():
    assert {name for name in LISTED if name.isupper()} == set(setting_names())


def test_no_page_or_message_names_a_setting_that_does_not_exist():
    named = set(re.findall(r"\bARCHIVE_[A-Z_]*[A-Z]\b", "\n".join([README, SOURCE, *PAGES.values()])))

    assert named - set(setting_names()) == set()


def test_the_reference_lists_every_signal_stat_and_meta_key():
    names = {name for name, value in vars(signals).items() if type(value) is object}
    stats = set(re.findall(r'"(archive/[\w/]*\w)"', SOURCE)) | {f"archive/urls/{outcome}" for outcome in OUTCOMES}
    meta_keys = set(re.findall(r'meta(?:\.\w+\(|\[)"(\w*archive\w*)"', SOURCE))

    assert (names | stats | meta_keys) - LISTED == set()


def test_every_command_is_in_the_manual():
    assert [name for name in COMMANDS if f"scrapy-archival {name}" not in "".join(PAGES.values())] == []


def test_every_page_is_in_the_readme_and_every_link_leads_to_a_page():
    linked = set(re.findall(r":doc:`(?:[^`<]*<)?(\w+)>?`", "".join(PAGES.values())))

    assert set(re.findall(r"<docs/(\w+)\.rst>", README)) == set(PAGES)
    assert linked - set(PAGES) == set()
