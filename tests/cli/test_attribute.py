import csv
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import xaiwsol as api
from tests.samples import IDS, overridden, tiny_resnet, write_metadata, write_photos

pytestmark = pytest.mark.usefixtures("tiny_model")
CAM = ("--method", "gradcam", "--layer", "4")


@pytest.fixture
def attribute(xaiwsol, photos):
    base = "attribute", photos, "--annotations", photos / "metadata", "--name", "base"
    return lambda *words, code=0: xaiwsol(*overridden(base, words), code=code)


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path("workspace").rglob("*")}


def stored(run):
    """A run's maps, read with plain h5py as the manual shows."""
    maps = []
    for path in Path("workspace/heatmaps", run.replace("/", "+")).glob("part-*.h5"):
        with h5py.File(path) as part:
            for image, (stack, row) in zip(part["image"].asstr(), part["place"], strict=True):
                maps.append((image, part[f"maps/{stack}"][row]))
    return sorted(maps, key=lambda item: item[0])


def test_the_store_holds_the_engines_maps(attribute, photos):
    assert len(attribute().stdout.split()) == 18
    assert not Path("workspace/results.db").exists()
    for cell, maps in api.attribute(tiny_resnet(), [photos / image for image in IDS]).items():
        ids, found = zip(*stored(f"base/{cell}"), strict=True)
        assert list(ids) == IDS
        np.testing.assert_allclose(found, maps, atol=1e-4 * abs(maps).max())


@pytest.mark.parametrize(("target", "classes"), [("label", [0, 1, 2] * 2), ("2", 2)])
def test_the_target_is_explained(attribute, photos, xaiwsol, target, classes):
    attribute(*CAM, "--target", target)
    expected = api.attribute(tiny_resnet(), [photos / i for i in IDS], "gradcam", 4, classes)
    np.testing.assert_allclose(
        [m for _, m in stored("base/gradcam/4")], expected["gradcam/4"], atol=1e-6
    )
    assert target in xaiwsol.json("score")[0]["target"]


def test_limits_subsets_and_shards_add_up_with_no_sample_twice(attribute, xaiwsol):
    attribute(*CAM, "--limit", 2)
    assert xaiwsol.json("score")[0]["images"] == 2
    attribute("--layer", "3,4", "--shard", "1/4")
    assert "has maps for 3 of its 6" in xaiwsol("score", "base/gradcam/4", code=1).stderr
    assert xaiwsol.json("score", "base/gradcam/4", "--partial")[0]["images"] == 3
    assert not xaiwsol("score", code=1).stdout
    attribute("--layer", "3,4")
    before = snapshot()
    assert "6 of 6 samples are already done" in attribute("--layer", "3,4").stderr
    attribute(*CAM, "--limit", 2)
    assert snapshot() == before
    assert [image for image, _ in stored("base/gradcam/4")] == IDS
    assert {record["images"] for record in xaiwsol.json("score")} == {6}


def test_an_unreadable_photo_costs_only_itself(attribute, photos, xaiwsol):
    good = (photos / IDS[2]).read_bytes()
    (photos / IDS[2]).write_bytes(good[:200])
    assert IDS[2] in attribute(*CAM, code=1).stderr
    assert len(stored("base/gradcam/4")) == 5
    assert "only 5 of 6 images" in xaiwsol("score", "--partial").stdout
    (photos / IDS[2]).write_bytes(good)
    attribute(*CAM)
    assert xaiwsol.json("score")[0]["images"] == 6


def test_a_truncated_part_is_named_and_made_again(attribute, xaiwsol):
    attribute(*CAM)
    (part,) = Path("workspace").rglob("part-*.h5")
    part.write_bytes(part.read_bytes()[:900])
    assert part.name in xaiwsol("score", code=1).stderr
    assert part.name in attribute(*CAM).stderr
    assert xaiwsol.json("score")[0]["images"] == 6


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["--method", "gradcum"], 2, "Unknown method 'gradcum'"),
        (["--layer", "7"], 2, "Unknown layer '7'"),
        (["--model", "resnet5O", "--overwrite"], 2, "Unknown model 'resnet5O'"),
        (["--target", "unicorn"], 2, "Unknown class 'unicorn'"),
        (["--device", "abacus"], 2, "no device 'abacus'"),
        (["--name", "../up"], 2, "cannot name a run"),
        (["--shard", "2/2"], 2, "I from 0"),
        (["--shard", "0/2", "--overwrite"], 2, "each other's work"),
        (["--target", "label"], 1, "other settings (target)"),
        (["--target", "3", "--method", "gbp"], 1, "other settings (target)"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(attribute, words, code, message):
    attribute(*CAM)
    before = snapshot()
    assert message in attribute(*words, code=code).stderr
    assert snapshot() == before


def test_other_photos_or_truth_never_continue_a_run(attribute, xaiwsol, tmp_path):
    attribute(*CAM, "--limit", 3)
    before, other = snapshot(), write_photos(tmp_path / "other", seed=1)
    again = "attribute", other, "--annotations", other / "metadata", "--name", "base", *CAM
    assert "another file for val/0.png" in xaiwsol(*again, code=1).stderr
    truth = write_metadata(tmp_path / "truth", boxes=[(0, 0, 9, 9)] * 6)
    assert "other truth" in attribute(*CAM, "--annotations", truth, code=1).stderr
    assert snapshot() == before
    xaiwsol(*again, "--overwrite")
    assert len(stored("base/gradcam/4")) == 6


def test_a_missing_photo_or_a_full_disk_stops_it_before_it_starts(attribute, photos, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(0, 0, 1000))
        assert "Free some space" in attribute(code=1).stderr
    (photos / IDS[4]).unlink()
    assert IDS[4] in attribute(code=1).stderr
    assert not Path("workspace").exists()


def test_truth_can_come_later(xaiwsol, photos, attribute):
    xaiwsol("attribute", photos, "--name", "bare", *CAM)
    assert "has no truth" in xaiwsol("score", code=1).stderr
    attribute(*CAM)
    bare, base = xaiwsol.json(
        "score", "--annotations", photos / "metadata", "--metric", "v2", "--curves"
    )
    assert bare | {"run": base["run"]} == base


def test_the_centre_baseline_on_all_of_imagenet(xaiwsol, data, tmp_path):
    xaiwsol(
        "attribute", tmp_path, "--annotations", data / "imagenet-50k-metadata", "--method", "center"
    )
    assert xaiwsol.json("runs")[0]["bytes"] < 5e6
    (v2,) = xaiwsol.json("score", "--metric", "v2")
    assert [part["hits"] for part in v2["deltas"]] == [38407, 27031, 14597]
    (fine,) = xaiwsol.json("score", "--metric", "v2", "--delta", 70, "--tau-step", 0.001)
    assert fine["deltas"][0]["hits"] == 14640


def test_cam_on_imagenet_500(xaiwsol, data, monkeypatch):
    import timm

    monkeypatch.setattr(timm, "create_model", timm.models.create_model)
    folder = data / "imagenet-500"
    xaiwsol(
        "attribute",
        folder,
        "--annotations",
        folder / "metadata",
        "--name",
        "b",
        "--method",
        "gradcam,deeplift,center",
        "--layer",
        4,
    )
    with (data / "expected/imagenet-500.csv").open() as file:
        expected = {row["cell"]: row for row in csv.DictReader(file)}
    assert xaiwsol.json("score", "b/gradcam", "--metric", "top1-loc")[0]["deltas"][0]["hits"] == 246
    records = xaiwsol.json("score", "--metric", "v2,v2.1")
    assert len(records) == 6 and records[-1]["top1_accuracy"] == 75
    for record in records:
        rule = {"v2": "all", "v2.1": "largest"}[record["metric"]]
        for part in record["deltas"]:
            assert (
                abs(part["hits"] - int(expected[record["run"][2:]][f"{rule}{part['delta']}"])) <= 3
            )


def test_the_demo_leaves_runs_and_a_picture(xaiwsol):
    result = xaiwsol("demo")
    assert "synthetic" in result.stderr and "relative to demo/gradcam/4" in result.stdout
    assert len(xaiwsol.json("runs", "demo")) == 18
    assert Path("workspace/demo.png").read_bytes().startswith(b"\x89PNG")
