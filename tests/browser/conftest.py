import pytest

from tests.support.programs import need


@pytest.fixture(autouse=True)
def chromium():
    pytest.importorskip("playwright")
    return need("chromium")
