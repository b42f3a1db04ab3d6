import json
import math
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch

from tests.samples import overridden, tiny_resnet, write_class_folders
from xaiwsol.models.loading import load_classifier
from xaiwsol.training import epochs, finetuning
from xaiwsol.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("tiny_model", "classes")
TRAIN = "finetune", "train", "--val", "val", "--batch-size", 6, "--epochs", 2


def same_weights(a, b):
    return load_classifier(a).weights_hash() == load_classifier(b).weights_hash()


def test_own_classes_in_one_command(xaiwsol):
    history = xaiwsol.json(*TRAIN, "-o", "out")
    assert [row["epoch"] for row in history] == [0, 1, 2]
    assert history[0]["accuracy"] == history[0]["tree_accuracy"] == 100
    best = max(history[1:], key=lambda row: (row["tree_accuracy"], row["epoch"]))["epoch"]
    assert same_weights("out", f"out/epoch-{best}") and not same_weights("out", "out/epoch-0")

    words = "attribute", "val", "--model", "out/", "--method", "deeplift", "--layer", 3
    assert xaiwsol(*words, "--tree", "out", "--target", "red").stdout == "out/deeplift/3\n"
    assert "(tree)" in xaiwsol(*words, "--target", "red", code=1).stderr
    path = xaiwsol.json("decisions", "val/red/0.png", "--model", "out/epoch-0", "-o", "path.png")
    assert path[-1]["choice"] == "red" and math.prod(d["probability"] for d in path) > 0.5
    assert Path("path.png").exists()


def test_wordnet_folders_keep_the_head(xaiwsol, monkeypatch):
    monkeypatch.setattr("timm.create_model", lambda *_, **__: tiny_resnet(1000))
    write_class_folders(Path("wnids"), 0, ["n01440764", "n02123045"])
    xaiwsol("finetune", "wnids", "--epochs", 0, "-o", "out")
    assert same_weights("out", "resnet50.tv_in1k")
    assert load_classifier("out").classes.index("tabby") == 281


@pytest.mark.parametrize("stop_at", [0, 1, 3, 5])
def test_a_broken_run_ends_like_an_unbroken_one(xaiwsol, monkeypatch, stop_at, device):
    words = *TRAIN, "--tree-weight", "0:2", "--device", device
    monkeypatch.setattr(finetuning, "chunk_size", lambda *_: 4)
    expected, update = xaiwsol.json(*words, "-o", "whole"), Trainer.update

    def interrupted(trainer, *batch):
        if trainer.step == stop_at:
            raise KeyboardInterrupt
        update(trainer, *batch)

    with monkeypatch.context() as patch:
        patch.setattr(epochs, "SAVE_SECONDS", 0)
        patch.setattr(Trainer, "update", interrupted)
        xaiwsol(*words, "-o", "broken", code=1)
    assert "unfinished" in xaiwsol("attribute", "val", "--model", "broken", code=1).stderr
    assert xaiwsol.json(*words, "-o", "broken") == expected
    assert same_weights("whole/epoch-2", "broken/epoch-2")


def test_accumulation_equals_one_large_batch(xaiwsol, monkeypatch):
    def without_batch_statistics(*_, **__):
        model = tiny_resnet().eval()
        model.train = lambda mode=True: model
        return model

    monkeypatch.setattr("timm.create_model", without_batch_statistics)
    for chunk in (4, 18):
        monkeypatch.setattr(finetuning, "chunk_size", lambda *_, chunk=chunk: chunk)
        xaiwsol("finetune", "train", "--epochs", 0, "-o", "head", "--device", "cpu")
        xaiwsol(
            "finetune",
            "train",
            "--model",
            "head",
            "--epochs",
            1,
            "--batch-size",
            18,
            "--device",
            "cpu",
            "-o",
            chunk,
        )
    torch.testing.assert_close(*(load_classifier(str(n)).module.state_dict() for n in (4, 18)))


def test_more_epochs_go_on_and_other_settings_do_not(xaiwsol):
    first = xaiwsol.json(*TRAIN, "-o", "out")
    assert xaiwsol.json(*overridden(TRAIN, "--epochs 3 -o out"))[:3] == first
    assert "(epochs)" in xaiwsol(*TRAIN, "-o", "out", code=1).stderr
    assert (
        "start from" in xaiwsol(*TRAIN, "--model", "out", "-o", "out", "--overwrite", code=1).stderr
    )


def test_training_that_does_not_help_says_so(xaiwsol, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    text = xaiwsol(*TRAIN, "--lr", 1e-9, "-o", "out").stdout
    accuracies = [row["tree_accuracy"] for row in xaiwsol.json(*TRAIN, "--lr", 1e-9, "-o", "out")]
    assert accuracies[0] == max(accuracies) and "Training did not help" in text


def test_a_nan_loss_keeps_the_last_good_checkpoint(xaiwsol):
    assert "NaN" in xaiwsol(*TRAIN, "--lr", 1e30, "-o", "out", code=1).stderr
    assert all(p.isfinite().all() for p in load_classifier("out/epoch-0").module.parameters())


def test_bad_folders_and_trees_are_named(xaiwsol):
    xaiwsol("induce-tree", "-o", "seven.json")
    assert (
        "7 leaves, and the model has 3"
        in xaiwsol(*TRAIN, "--tree", "seven.json", "-o", "out", code=1).stderr
    )
    shutil.copytree("val/red", "val/pink")
    assert "lacks: pink" in xaiwsol(*TRAIN, "-o", "out", code=1).stderr
    Path("train/pink").mkdir()
    assert "pink has no photos" in xaiwsol(*TRAIN, "-o", "out", code=1).stderr
    assert not Path("out").exists()


def test_a_missing_or_damaged_checkpoint_is_named(xaiwsol):
    xaiwsol("finetune", "train", "--epochs", 0, "-o", "out")
    words, path = ("attribute", "val", "--model"), Path("out/epoch-0.safetensors")
    assert "epoch-3.safetensors is missing" in xaiwsol(*words, "out/epoch-3", code=1).stderr
    good = path.read_bytes()
    for content in (good[:5000], good[:-1] + bytes([good[-1] ^ 1])):
        path.write_bytes(content)
        assert "epoch-0.safetensors is damaged" in xaiwsol(*words, "out", code=1).stderr


def test_class_names_stay_text_in_a_trees_drawings(xaiwsol):
    name = "<b>&[red]"
    Path("train/red").rename(f"train/{name}")
    xaiwsol("finetune", "train", "--epochs", 0, "--tree-weight", 0, "-o", "out")
    for drawing in ("t.svg", "t.html"):
        assert (
            name
            in xaiwsol("induce-tree", "--model", "out", "-o", "t.json", "--draw", drawing).stdout
        )
    assert name in [text.text for text in ElementTree.parse("t.svg").iterfind(".//{*}text")]
    assert (
        "&lt;b&gt;&amp;" in Path("t.html").read_text() and "<b>" not in Path("t.html").read_text()
    )
    assert json.loads(Path("t.json").read_text()) == json.loads(Path("out/tree.json").read_text())
