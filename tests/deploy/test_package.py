"""Each way of installing, into an environment of its own that borrows this one's libraries."""

import shutil
import site
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.crawl import read_records
from tests.support.programs import ENVIRONMENT, ROOT, run

SOURCES = ("scrapy_archival", "project_template", "setup.py", "pyproject.toml", "README.rst", "LICENSE")


def succeed(*command, **options):
    result = run(*map(str, command), **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_of_checkout(folder):
    folder.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "archives"))
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def from_wheel(source):
    succeed("pyproject-build", "--no-isolation", source)  # By way of the source distribution
    return list(source.glob("dist/*.whl"))


def from_git(source):
    for command in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]:
        succeed("git", "-c", "user.name=test", "-c", "user.email=test@example.org", *command, cwd=source)
    return [f"git+{source.as_uri()}"]


def editable(source):
    return ["--editable", source]


@pytest.mark.parametrize("requirement", [from_wheel, from_git, editable])
def test_init_and_crawl_outside_the_checkout(tmp_path, serve, requirement):
    source, home = copy_of_checkout(tmp_path / "source"), tmp_path / "environment"
    venv.create(home, symlinks=True)
    # The .pth files of a folder that is added this way are not run, so the checkout stays out of sight.
    libraries = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (libraries / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = home / "bin/python"
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--no-compile", "--ignore-installed")
    succeed(python, "-m", "pip", "install", *offline, *requirement(source), cwd=tmp_path)
    if requirement is not editable:
        shutil.rmtree(source)

    web = serve({"/": "home"})
    options = {"env": {name: value for name, value in ENVIRONMENT.items() if name != "PYTHONPATH"}}
    where = succeed(python, "-c", "import scrapy_archival as it; print(it.__file__)", cwd=tmp_path, **options)
    assert where.startswith(str(tmp_path))
    tool, fast = home / "bin/scrapy-archival", ("-s", "DOWNLOAD_DELAY=0")
    succeed(tool, "crawl", web.url(), *fast, cwd=tmp_path, **options)
    succeed(tool, "init", "project", cwd=tmp_path, **options)
    project = tmp_path / "project"
    for name in "scrapy.cfg", "setup.py", "archive_project/settings.py":
        assert (project / name).read_bytes() == (ROOT / "project_template" / name).read_bytes()
    succeed(python, "-m", "scrapy", "crawl", "archive", "-a", f"seeds={web.url()}", *fast, cwd=project, **options)
    for folder in tmp_path, project:
        assert b"home" in [record.body for record in read_records(folder / "archives", "response")]


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "setup.py").write_text("mine")
    result = run("scrapy-archival", "init", tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "setup.py is already there" in result.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("setup.py", "mine")]
