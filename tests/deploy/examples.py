"""Running the commands and the code that the docs show."""

import os
import re
import textwrap

from tests.support.programs import BIN, ENVIRONMENT, ROOT, run


def examples(page):
    """The literal blocks and code blocks of *page*."""
    text = (ROOT / "docs" / page).read_text()
    return [textwrap.dedent(block).strip() for block in re.findall(r"::(?: \w+)?\n\n((?:    .*\n|\n)+)", text)]


def example(page, holding, replacements=None):
    """The first that holds this text, with test addresses put in."""
    text = next(block for block in examples(page) if holding in block)
    for old, new in (replacements or {}).items():
        assert old in text
        text = text.replace(old, new)
    return text


def run_example(page, holding, replacements=None, *, extra="", cwd, env=ENVIRONMENT):
    command = f"{example(page, holding, replacements)} {extra}"
    result = run("sh", "-ec", command, cwd=cwd, env=env | {"PATH": f"{BIN}{os.pathsep}{env['PATH']}"})
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result
