"""Pages whose URLs only a running script can work out."""

from tests.support.web import page

# at("a", 1) is "/a/1". No extractor can guess that.
HELPERS = "const at = (...parts) => ['', ...parts].join('/'); const text = r => r.text();"


def scripted(script, markup="", **options):
    return page(f"<!doctype html><body>{markup}<script>{HELPERS}{script}</script>", **options)


def data(text="", **options):
    return page(text, "text/plain", **options)


def outcomes(job):
    """By URL, the last column of browser.log."""
    path = job.launch / "logs/browser.log"
    lines = [line.split(maxsplit=5) for line in path.read_text().splitlines()] if path.exists() else []
    return {line[4]: line[5] for line in lines}
