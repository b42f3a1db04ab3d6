"""The metrics that run a stored run's model."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import xaiwsol as api
from tests.samples import MODEL, NETWORK, tiny_resnet, write_study
from xaiwsol.evaluation.metrics.faithfulness import Deletion

ALL = "deletion,insertion,road,average-drop,randomization"
ATTRIBUTE = f"attribute photos {MODEL} --method gradcam --layer 3"
DELETION = "score", "--metric", "deletion"


@pytest.fixture
def judged(xaiwsol, monkeypatch):
    """Makes the run a/gradcam/3, with no truth. Tells how many deletions were computed since."""
    write_study(3)
    xaiwsol(*ATTRIBUTE.split(), "--name", "a")
    calls, effect = [], Deletion.effect
    monkeypatch.setattr(Deletion, "effect", lambda *given: calls.append(1) or effect(*given))
    return lambda: len([calls.pop() for _ in range(len(calls))])


def values(records):
    return [record["value"] for record in records]


def test_a_stored_run_scores_as_it_does_in_memory(xaiwsol, judged):
    records = xaiwsol.json("report", "--metric", ALL)
    explain = api.Explainer("network.py:network", "gradcam", 3, input_size=64)
    scores = explain.score(sorted(Path("photos").glob("*/*")), metric=ALL)["gradcam/3"]
    assert values(records) == pytest.approx([s.value for s in scores.values()], abs=0.01)
    assert [r["higher_is_better"] for r in records] == [False, True, True, False, False]
    assert all(r["interval"] and r["random_patches"] is not None for r in records)
    assert {record["model"] for record in records} == {"network.py:network"}
    assert "no truth" in xaiwsol("score", code=1).stderr
    xaiwsol("report", "--metric", ALL, "-o", "page.html")
    assert str(Path.cwd()) not in Path("page.html").read_text()


def test_roads_noise_goes_by_the_photo_alone(xaiwsol, judged, monkeypatch):
    monkeypatch.setattr("xaiwsol.evaluation.metrics.faithfulness._ROAD_NOISE", 10)
    explain = api.Explainer("network.py:network", "gradcam", 3, input_size=64)
    scores = explain.score(sorted(Path("photos").glob("*/*"), reverse=True), metric="road")
    stored = values(xaiwsol.json("score", "--metric", "road"))
    assert stored == pytest.approx([scores["gradcam/3"]["road"].value], abs=1e-3)


def test_nothing_is_computed_twice(xaiwsol, judged):
    assert xaiwsol.json(*DELETION, "--limit", 2)[0]["images"] == 2 and judged() == 2 * 3
    whole = xaiwsol.json(*DELETION)
    assert judged() == 4 * 3 and xaiwsol.json(*DELETION, "--limit", 3)[0]["images"] == 3
    assert xaiwsol.json(*DELETION, "--annotations", "metadata")[0]["value"] == whole[0]["value"]
    xaiwsol(*f"attribute photos {MODEL} --method gradcam,gbp --layer 3 --name b".split())
    records = xaiwsol.json("report", "--metric", "deletion", "--baseline", "a/gradcam/3")
    assert judged() == 6 and [r["difference"] == 0 for r in records] == [True, False, True]


def test_stored_outcomes_need_neither_torch_nor_maps(xaiwsol, judged):
    expected = xaiwsol("report", "--metric", ALL, "--limit", 4).stdout
    for gone in ("workspace/heatmaps", "photos"):
        shutil.rmtree(gone)
    words = "-X", "importtime", "-m", "xaiwsol", "report", "--metric", ALL, "--limit", "4"
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)
    assert done.stdout == expected and "torch" not in done.stderr and "numba" not in done.stderr
    assert "only its counts" in xaiwsol(*DELETION, code=1).stderr


def test_a_damaged_number_is_computed_anew(xaiwsol, judged):
    expected = xaiwsol.json(*DELETION)
    with closing(sqlite3.connect("workspace/results.db")) as db, db:
        db.execute("UPDATE judgements SET value = 1 WHERE key = (SELECT min(key) FROM judgements)")
        db.execute("UPDATE outcomes SET data = x'00' WHERE name = 'deletion'")
    assert judged() == 18 and values(xaiwsol.json(*DELETION)) == pytest.approx(values(expected))
    assert judged() == 1


def test_imported_maps_take_a_model(xaiwsol, judged):
    expected = values(xaiwsol.json(*DELETION))
    xaiwsol("export-heatmaps", "a", "out")
    words = "import-heatmaps out --annotations metadata --images photos --name i"
    xaiwsol(*words.split())
    assert "--model" in xaiwsol(*DELETION, "i", code=1).stderr and judged()
    assert values(xaiwsol.json(*DELETION, *MODEL.split())) == 2 * expected and not judged()
    assert xaiwsol.json(*DELETION, "i")[0]["model"] == "network.py:network"
    (label,) = xaiwsol.json(*DELETION, "i", *MODEL.split(), "--target", "label")
    assert label["target"] == "label" and [label["value"]] != expected
    assert "method" in xaiwsol("score", "i", "--metric", "randomization", code=1).stderr


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda: Path("network.py").unlink(), "", "is gone"),
        (lambda: Path("network.py").write_text("raise SystemExit"), "", "has changed"),
        (lambda: Path("network.py").write_text(NETWORK.replace("(0)", "(1)")), MODEL, "weights"),
        (lambda: Path("network.py").write_text(NETWORK.replace("ReLU", "ELU")), MODEL, "network"),
        (lambda: None, f"{MODEL} --mean 0.1", "preprocessing"),
        (lambda: shutil.copy("photos/dark/0.png", "photos/light/2.png"), "", "not the photo"),
        (lambda: Path("photos/light/2.png").unlink(), "", "--images"),
    ],
)
def test_another_model_or_photo_is_refused_before_the_work(
    xaiwsol, judged, change, options, message
):
    change()
    assert message in xaiwsol(*DELETION, *options.split(), code=1).stderr and not judged()


def test_a_moved_model_and_photos_are_named(xaiwsol, judged):
    Path("network.py").rename("moved.py")
    Path("photos").rename("there")
    assert xaiwsol.json(*DELETION, "--model", "moved.py:network", "--images", "there")


def test_a_run_through_a_tree_is_judged_through_it(xaiwsol, judged):
    xaiwsol("induce-tree", *MODEL.split()[:4], "-o", "tree.json")
    xaiwsol(*ATTRIBUTE.split(), "--name", "t", "--tree", "tree.json", "--target", 0)
    xaiwsol(*ATTRIBUTE.split(), "--name", "p", "--target", 0)
    plain, tree = xaiwsol.json(*DELETION, "p", "t")
    assert abs(plain["center"] - tree["center"]) > 0.1
    Path("tree.json").unlink()
    assert "tree" in xaiwsol("score", "t", "--metric", "road", code=1).stderr


def test_a_workspace_remembers_a_live_model_and_function(xaiwsol, judged):
    def mine(model, images, targets):
        return images.abs()

    ws, model = api.Workspace("live"), tiny_resnet()
    ws.attribute("photos", model=model, method=mine, name="m")
    assert values(ws.score(metric="randomization").records()) == [pytest.approx(1)]
    with pytest.raises(api.InputError, match="--model"):
        api.Workspace("live").score(metric="road")
    assert api.Workspace("live").score(metric="road", model=model).records()
