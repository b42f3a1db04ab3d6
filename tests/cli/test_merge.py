import shutil
from pathlib import Path

import pytest

from tests.faults.processes import assert_same_maps, parts, stored
from tests.samples import MODEL, overridden, write_metadata, write_study
from xaiwsol.evaluation.metrics.faithfulness import Deletion, Perturbation

ATTRIBUTE = f"attribute photos --annotations metadata {MODEL} --name b --layer 3"


@pytest.fixture
def attribute(xaiwsol):
    write_study(4)
    return lambda words: xaiwsol(*f"{ATTRIBUTE} {words}".split())


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_shards_and_whole_runs_are_joined(xaiwsol, attribute, monkeypatch):
    attribute("-w whole")
    attribute("--limit 1")
    xaiwsol("score")
    for shard in range(3):
        attribute(f"--shard {shard}/3 -w {shard}")
    attribute("--limit 2 --check 2 -w few")
    xaiwsol("import-heatmaps", "maps", "--annotations", "metadata", "--name", "i", "-w", "1")
    assert "lacks 5 of its 8" in xaiwsol("merge", 0, "--run", "b/gbp").stderr
    assert xaiwsol("merge", 2, 1, 0, "few").stdout.split()[-2:] == ["b/saliency/3", "i"]
    scores = (xaiwsol.json("score", "b", "--curves", "-w", w) for w in ("workspace", "whole"))
    for found, expected in zip(*scores, strict=True):
        assert found["deltas"] == expected["deltas"] and found["images"] == 8
    xaiwsol("merge", "few", "-w", "copy")
    with monkeypatch.context() as patch:
        patch.delattr(Deletion, "effect")  # what was judged in a source is not judged again
        patch.delattr(Perturbation, "effect")
        assert xaiwsol.json("score", "b/gbp/3", "--metric", "deletion", "-w", "copy")
    before = snapshot()
    xaiwsol("merge", 0, 1, 2, "whole", "workspace")
    assert snapshot() == before


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("--target 1", "other settings (target)"),
        ("--target 1 --method layercam", "other settings (target)"),
        ("--annotations truth", "other truth for dark/0.png"),
        ("--annotations light", "other images"),
        ("", "another file for dark/0.png"),
    ],
)
def test_a_conflict_is_named_and_changes_nothing(xaiwsol, attribute, other, message):
    attribute("--limit 2 -w a")
    write_metadata(Path("truth"), ["dark/0.png"], [(0, 0, 9, 9)])
    write_metadata(Path("light"), ["light/0.png"], [(0, 0, 9, 9)])
    if not other:
        shutil.copy("photos/light/0.png", "photos/dark/0.png")
    xaiwsol(*overridden(ATTRIBUTE, f"{other} -w z"))
    before = snapshot()
    error = xaiwsol("merge", "a", "z", code=1).stderr
    assert message in error and "z does not fit" in error and snapshot() == before


def test_a_damaged_part_is_named_and_another_copy_is_taken(xaiwsol, attribute):
    attribute("-w a")
    shutil.copytree("a", "b")
    part = min(parts("a"))
    part.write_bytes(part.read_bytes()[:900])
    assert f"{part} is damaged" in xaiwsol("merge", "a", code=1).stderr
    xaiwsol("merge", "a", "b")
    assert_same_maps(stored(), stored("b"))
    assert "photos holds no heatmaps" in xaiwsol("merge", "photos", code=1).stderr
