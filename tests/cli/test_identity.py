"""One name, one thing: each field of an identity is changed in turn."""

import json
import shutil
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.samples import MODEL, NETWORK, overridden, write_study
from xaiwsol.attribution.methods import METHODS
from xaiwsol.errors import InputError
from xaiwsol.runs.identity import Identity
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.stores import Stores
from xaiwsol.training.card import TrainingIdentity

BASE = f"attribute photos --annotations metadata {MODEL} --name b"
CAM = f"{BASE} --method gradcam --layer 3"
PLUG_IN = "def mine(model, images, targets):\n    import aid\n    return images * aid.SIGN\n"
STRIDED = NETWORK.replace("6, 3, 2, 1)", "6, 3, 2, 1, padding_mode='reflect')")


@pytest.fixture(autouse=True)
def run(xaiwsol, monkeypatch):
    write_study(3)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield lambda base, words="", code=0: xaiwsol(*overridden(base, words), code=code)
    sys.modules.pop("aid", None)


def write(name, text):
    Path(name).write_text(text)


def invert_photos(pattern="*/*.png"):
    for path in Path("photos").glob(pattern):
        Image.fromarray(255 - np.asarray(Image.open(path))).save(path)


CHANGES = {
    "frame": "--frame 64",
    "network": lambda: write("network.py", STRIDED),
    "weights": lambda: write("network.py", NETWORK.replace("seed(0)", "seed(1)")),
    "preprocessing": "--mean 0.1",
    "classes": "--classes names.txt",
    "target": "--target label",
    "tree": "--tree tree.json",
    "photos": invert_photos,
}


@pytest.mark.parametrize("field", CHANGES)
def test_what_differs_is_named_by_resuming_shards_siblings_and_merging(run, field):
    write("names.txt", "a\nb\nc\nd\ne")
    run("induce-tree --model network.py:network -o tree.json")
    run(CAM, "--shard 0/2")
    words = (change() or "") if callable(change := CHANGES[field]) else change
    cause = "another file" if field == "photos" else field
    assert cause in run(CAM, f"{words} --shard 1/2", 1).stderr
    run(CAM, f"{words} --shard 1/2 -w other")
    assert cause in run("merge other", code=1).stderr
    if field != "frame":
        assert field in run(CAM, f"{words} --method gbp --overwrite", 1).stderr
    run(CAM, f"{words} --overwrite")


def test_every_field_counts_and_only_the_unrecorded_ones_may_be_unknown():
    full = Identity(**{field.name: "x" for field in fields(Identity)} | {"photos": {"a": 1}})
    for field in fields(Identity):
        other = {"a": 2} if field.name == "photos" else "y"
        assert full.differences(replace(full, **{field.name: other})) == [field.name]
    old = replace(full, network=None, activation=None, imports=None, photos={})
    assert not old.differences(full) and old.joined(full) == full
    assert full.differences(replace(full, tree=None)) == ["tree"]


def test_a_network_is_what_it_computes_and_not_its_file(run):
    run(CAM, "--limit 2")
    write("moved.py", f"# another text\n{NETWORK.replace('ReLU()', 'ReLU(inplace=True)')}")
    assert "2 of 6 samples are already done" in run(CAM, "--model moved.py:network").stderr


def test_a_constant_outside_the_weights_is_part_of_the_network(run):
    scaled = f"""{NETWORK}
def scaled():
    net = network()
    net.register_forward_pre_hook(lambda _, x: x[0] * torch.tensor([1, 2, 3.0]).view(3, 1, 1))
    return net
"""
    write("network.py", scaled)
    run(CAM, "--model network.py:scaled")
    write("network.py", scaled.replace("1, 2, 3.0", "2, 1, 3.0"))
    assert "network" in run(CAM, "--model network.py:scaled", 1).stderr


def test_a_method_is_its_revision_or_its_code(run, monkeypatch):
    write("mine.py", PLUG_IN)
    write("aid.py", "SIGN = 1")
    run(CAM)
    run(BASE, "--method mine.py:mine")
    monkeypatch.setitem(METHODS, "gradcam", replace(METHODS["gradcam"], revision=2))
    assert "(revision)" in run(CAM, code=1).stderr
    write("aid.py", "SIGN = -1")
    assert "(imports)" in run(BASE, "--method mine.py:mine", 1).stderr
    write("mine.py", PLUG_IN.replace("*", "/"))
    assert "(code, imports)" in run(BASE, "--method mine.py:mine", 1).stderr


def test_a_run_of_the_first_release_learns_its_network_from_new_maps(run):
    run(CAM, "--limit 2")
    record = json.loads((card := Path("workspace/heatmaps/b+gradcam+3/run.json")).read_text())
    for key in ("network", "activation", "classes", "revision", "photos"):
        del record["settings"][key]
    card.write_text(json.dumps(record))
    write("names.txt", "a\nb\nc\nd\ne")
    assert "(classes)" in run(CAM, "--classes names.txt", 1).stderr
    run(CAM, "--limit 4")
    write("network.py", STRIDED)
    assert "network" in run(CAM, code=1).stderr


def test_a_writer_stops_when_its_run_is_replaced_by_one_of_the_same_settings(run):
    run(CAM)
    writing = Stores(Path("workspace")).heatmaps.run("b/gradcam/3")
    run(CAM, "--overwrite")
    with pytest.raises(InputError, match="removed or replaced"):
        writing.add_part([(Entry(("dark/0.png", "")), np.ones((2, 2)))])


def test_images_that_leave_the_annotations_do_not_stay_in_silence(run):
    run(CAM)
    assert "has light/0.png" in run(CAM, "--annotations dark", 1).stderr
    assert "all 6 stored samples stay" in run(CAM, "--limit 2").stderr


def test_a_training_goes_on_only_as_itself(run):
    train = f"finetune photos {MODEL} --epochs 0 -o out"
    for path in Path("photos").glob("*/*.png"):  # of one size, whatever they show
        Image.open(path).save(path.with_suffix(".bmp"))
        path.unlink()
    shutil.copytree("photos", "val")
    run(train)
    before = Path("out/model.json").read_text()
    write("strided.py", STRIDED)
    write("seeded.py", NETWORK.replace("seed(0)", "seed(1)"))
    shutil.copytree("photos", "renamed")
    Path("renamed/dark").rename("renamed/black")
    refusals = [
        run(train, words, 1).stderr
        for words in (
            "--input-size 32",
            "--model strided.py:network",
            "--model seeded.py:network",
            "--tree out/tree.json",
            "--val val",
            "--lr 0.5",
        )
    ]
    refusals.append(run(train.replace("photos", "renamed"), code=1).stderr)
    invert_photos("dark/0.bmp")
    refusals.append(run(train, code=1).stderr)
    assert "(photo contents)" in refusals[-1] and Path("out/model.json").read_text() == before
    for name in {field.name for field in fields(TrainingIdentity)} - {"settings"} | {"lr"}:
        assert name.replace("_", " ") in "".join(e.partition("(")[2] for e in refusals)


def test_a_fixed_target_is_scored_against_its_own_objects(run, xaiwsol):
    write("names.txt", "a\npizza\nc\nd\ne")
    rows = "dark/0,0,0,79,59,person", "dark/0,0,0,9,9,pizza", "dark/1,0,0,79,59,person"
    write("boxes.csv", "\n".join(["image,x0,y0,x1,y1,label", *rows]))
    words = "--annotations boxes.csv --classes names.txt"
    run(CAM, f"{words} --target pizza --method gradcam,center")
    run(CAM, f"{words} --name all")
    bare = CAM.replace("--annotations metadata", "--classes names.txt")
    run(bare, "--like all/gradcam/3 --target pizza --name like")
    run(bare, "--target 1 --name late --limit 2")
    run("score late --annotations boxes.csv")
    run("attribute photos --annotations boxes.csv --method center --target pizza --name alone")
    for record in xaiwsol.json("report", "b", "like", "late", "alone"):
        assert (record["images"], record["without_objects"], record["whole_frame"]) == (1, 1, 0)
    assert "none of" in run(CAM, f"{words} --target c --name none").stderr
    assert "none of its labels" in run("score none", code=1).stderr


def test_samples_are_told_from_photos(run, xaiwsol):
    write("boxes.csv", "image,x0,y0,x1,y1,label\ndark/0,0,0,9,9,1\ndark/0,5,5,30,30,2")
    run(CAM, "--annotations boxes.csv --target label")
    assert "2 samples of 1 photos" in run("report").stdout
    assert [(r["images"], r["photos"]) for r in xaiwsol.json("report")] == [(2, 1)]


def test_only_maps_that_have_changed_since_the_first_release_have_a_new_revision(run, xaiwsol):
    write(
        "crop.py", NETWORK.replace("layers, width = [], 3", "layers, width = [nn.ZeroPad2d(-8)], 3")
    )
    run(BASE, "--layer 0,3")
    run(BASE, "--layer 0,3 --model crop.py:network --name crop")
    revisions = {r["run"]: r["settings"]["revision"] for r in xaiwsol.json("runs")}
    raised = {run for run, revision in revisions.items() if revision == 2}
    assert raised == {"crop/gradcam/0", *(r for r in revisions if r[0] + r[-1] == "c3")}


def test_a_fixed_target_takes_its_own_class_from_a_mask(run, xaiwsol):
    mask = np.zeros((60, 80), np.uint8)
    mask[:30], mask[45:, :20] = 7, 9
    Path("classes/dark").mkdir(parents=True)
    Image.fromarray(mask).save("classes/dark/0.png")
    write("labels.csv", "7,1\n9,2")
    run(CAM, "--annotations classes --labels labels.csv --target 2")
    assert xaiwsol.json("report")[0]["whole_frame"] == pytest.approx(100 / 16, abs=0.1)


def test_the_range_of_deep_photos_is_asked_for_and_kept(run, xaiwsol):
    run(CAM, "--name plain")
    for path in Path("photos").glob("*/*.png"):
        Image.fromarray(np.asarray(Image.open(path)).astype(np.uint16) * 16).save(path)
    train = f"finetune photos {MODEL} --epochs 0 -o out"
    for words in (CAM, train):
        assert run(words, code=1).stderr.count("--tones") == 1
        run(words, "--tones 0,4080")
    deep, plain = xaiwsol.json("score", "--curves", "--metric", "v2")
    assert deep["deltas"] == plain["deltas"]
    assert "(preprocessing)" in run(CAM, "--tones 0,4095", 1).stderr
    assert "0 to 4080" in run(CAM, "--weights out --name tuned").stderr
    run("plot boxes b plain --image dark/0 -o boxes.png")
