import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.samples import write_class_folders, write_photos
from xaiwsol.cli.main import main


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("XAIWSOL_DATA"):
        pytest.skip("XAIWSOL_DATA does not name the folder of real data")
    return Path(os.environ["XAIWSOL_DATA"]).resolve()


@pytest.fixture
def xaiwsol(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("XAIWSOL_WORKSPACE", raising=False)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*words, code=0):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    run.json = lambda *words: json.loads(run(*words, "--format", "json").stdout)
    return run


@pytest.fixture
def tiny_model(monkeypatch):
    """Makes every timm name mean a small seeded ResNet, so that no weights are needed."""
    import timm

    from tests.samples import tiny_resnet

    monkeypatch.setattr(timm, "create_model", lambda *_, **__: tiny_resnet())


@pytest.fixture
def photos(tmp_path):
    """Six generated photos, with wsolevaluation's metadata in `metadata`."""
    return write_photos(tmp_path / "photos")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture
def classes(tmp_path):
    """Folders `train` and `val` of three classes that differ in colour."""
    for seed, part in enumerate(("train", "val")):
        write_class_folders(tmp_path / part, seed)
    return tmp_path
