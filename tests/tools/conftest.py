from functools import partial

import pytest

from tests.tools.archives import run_tool


@pytest.fixture
def tool(capsysbinary):
    return partial(run_tool, capsysbinary)
