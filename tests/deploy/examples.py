"""Running the commands that the docs show."""

import os
import re

from tests.support.programs import BIN, ENVIRONMENT, ROOT, run


def run_example(page, holding, replacements=None, *, extra="", cwd, env=ENVIRONMENT):
    """Run the first literal block of *page* that holds this text, with test addresses put in."""
    blocks = re.findall(r"::\n\n((?:    .*\n)+)", (ROOT / "docs" / page).read_text())
    command = next(block for block in blocks if holding in block).strip()
    for old, new in (replacements or {}).items():
        command = command.replace(old, new)
    result = run("sh", "-c", f"{command} {extra}", cwd=cwd, env=env | {"PATH": f"{BIN}{os.pathsep}{env['PATH']}"})
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result
