import io
import tarfile
from pathlib import Path

import pytest

from scrapy_archival.cli import main
from scrapy_archival.reports.data import ArchiveFile, ReportData
from scrapy_archival.reports.files import write_reports
from tests.support.programs import run


def contents(data, mode="r:"):
    with tarfile.open(fileobj=io.BytesIO(data), mode=mode) as bundle:
        return {member.name: bundle.extractfile(member).read() for member in bundle}


@pytest.fixture
def launch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "my job"
    for name in "logs/crawl.log", "warcs/a b.warc.gz", "order.xml", "other/crawl.log":
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    write_reports(ReportData("job", archives=[ArchiveFile(Path("warcs/a b.warc.gz"), 17, "0" * 64)]), folder)
    return folder


def test_our_manifest_to_standard_output(launch):
    result = run("scrapy-archival", "bundle", "job", launch / "reports/crawl-manifest.txt", text=False)

    assert contents(result.stdout) == {
        "job/configurations/order.xml": b"order.xml",
        "job/logs/crawl.log": b"logs/crawl.log",
        **{f"job/reports/{path.name}": path.read_bytes() for path in (launch / "reports").iterdir()},
    }


def test_a_moved_job_with_its_archives_gzipped(launch):
    launch.rename("moved")

    assert main(["bundle", "moved", "moved/reports/crawl-manifest.txt", "--all", "-z", "-f", "out.tgz"]) == 0
    assert contents(Path("out.tgz").read_bytes(), "r:gz")["moved/archives/a b.warc.gz"] == b"warcs/a b.warc.gz"
    assert Path("moved/order.xml").exists()


def test_a_manifest_of_heritrix_with_folders_of_ones_own(launch):
    lines = [f"L+ {launch}/logs/crawl.log"] * 2 + [
        "",
        f"L+ {launch}/other/crawl.log",
        f"F+ {launch}/order.xml",
        "R- /no",
    ]
    Path("manifest.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")

    assert main(["bundle", "job", "manifest.txt", "-f", "out.tar", "-L", "journals", "-F", "filters"]) == 0
    assert contents(Path("out.tar").read_bytes()) == {
        "job/journals/crawl.log": b"logs/crawl.log",
        "job/journals/crawl.log.2": b"other/crawl.log",
        "job/filters/order.xml": b"order.xml",
    }


@pytest.mark.parametrize(
    ("manifest", "output", "message"),
    [
        ("L+ my job/order.xml\nwords", "out.tar", "line 2, is not a manifest entry"),
        ("L+ /no/such.log", "out.tar", "/no/such.log is in the manifest but is not a file here"),
        ("F+ my job/order.xml", "out.tar", "Name one with -F DIR"),
        ("", "out.tar", "marks no file"),
        ("L+ my job/order.xml", "my job/order.xml", "is one of the crawl's own files"),
    ],
)
def test_bad_input_writes_nothing(launch, capsys, manifest, output, message):
    Path("manifest.txt").write_text(manifest)

    assert main(["bundle", "job", "manifest.txt", "-f", output]) == 1
    assert message in capsys.readouterr().err
    assert not list(Path().glob("out*"))


@pytest.mark.parametrize("name", ["../up", "/root", ""])
def test_a_name_that_would_unpack_elsewhere(capsys, name):
    with pytest.raises(SystemExit):
        main(["bundle", name, "manifest.txt"])

    assert "Give a plain folder name" in capsys.readouterr().err
