import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("XAIWSOL_DATA"):
        pytest.skip("XAIWSOL_DATA does not name the folder of real data")
    return Path(os.environ["XAIWSOL_DATA"]).resolve()
