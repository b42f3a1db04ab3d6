"""What users stored with each release still opens, and gives the same answers."""

import json
import shutil
from pathlib import Path

import pytest

from tests.released.make import ATTRIBUTE, FINETUNE


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def answers(request, xaiwsol):
    shutil.unpack_archive(request.param)
    return json.loads(Path("answers.json").read_text())


def assert_holds(found, expected):
    """Later releases may add keys. The intervals of 0.2.0 covered too seldom."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"interval"}:
            assert_holds(found[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("without", [None, "workspace/results.db", "workspace/heatmaps"])
def test_the_answers_are_the_same(xaiwsol, answers, without):
    if without:
        shutil.move(without, "elsewhere")
    for question, expected in answers.items():
        assert_holds(xaiwsol.json(*question.split()), expected)


def test_runs_and_trainings_go_on(xaiwsol, answers):
    assert "6 of 20 samples are already done" in xaiwsol(*ATTRIBUTE.split(), "--layer", 3).stderr
    assert {record["images"] for record in xaiwsol.json("score", "base")} == {20}
    assert "Going on from step 2" in xaiwsol(*FINETUNE.split(), "--epochs", 2).stderr
