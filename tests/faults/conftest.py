import sys

import pytest

from tests.samples import write_study


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    """Forty photos with truth, maps and a model, in the current folder."""
    if sys.platform != "linux":
        pytest.skip("these tests use Linux's signals and limits")
    monkeypatch.chdir(tmp_path)
    write_study(20)
