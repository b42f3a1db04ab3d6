import argparse
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from sklearn.metrics import average_precision_score

from tests.samples import BOXES, IDS, SIZE, tiny_resnet, write_maps, write_metadata
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.loading import load_classifier

NET = """
from torch import nn

def make():
    print("building")
    blocks = [m for c in (1, 4, 4, 4) for m in (nn.Conv2d(c, 4, 3, 2, 1), nn.ReLU())]
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3))
"""


def on_box(box):
    heatmap = np.zeros(SIZE[::-1], np.uint8)
    heatmap[box[1] : box[3], box[0] : box[2]] = 200
    heatmap[box[1] + 9, box[0] + 9] = 255
    return heatmap


PERFECT = [on_box(box) for box in BOXES]


@pytest.fixture
def net(xaiwsol):
    Path("net.py").write_text(NET)
    return load_classifier("net.py:make").module.state_dict()


def test_own_code_with_an_ordinary_checkpoint(xaiwsol, photos, net):
    saved = {"epoch": 3, "best": np.float64(0.5), "args": argparse.Namespace(lr=1)}
    torch.save(saved | {"state_dict": {f"module.{k}": v for k, v in net.items()}}, "best.pth")
    model = "--model", "net.py:make", "--weights", "best.pth"
    loaded = load_classifier(ModelChoice("net.py:make", Path("best.pth"))).module.state_dict()
    torch.testing.assert_close(loaded, net)
    result = xaiwsol(
        "attribute",
        photos,
        "--annotations",
        photos / "metadata",
        *model,
        "--input-size",
        "96x64",
        "--mean",
        0.5,
        "--std",
        0.2,
        "--frame",
        448,
    )
    assert (
        len(result.stdout.split()) == 18 and "96×64, mean (0.5,), deviation (0.2,)" in result.stderr
    )
    assert "frame 448" in xaiwsol("score", "best/gradcam").stdout
    assert [r["module"] for r in xaiwsol.json("layers", *model)] == [
        "input",
        ".1",
        ".3",
        ".5",
        ".7",
    ]


def test_a_folder_trained_from_own_code_does_not_run_it(xaiwsol, classes, net):
    xaiwsol(
        "finetune",
        "train",
        "--model",
        "net.py:make",
        "--classes",
        write("red\ngreen\nblue"),
        "--epochs",
        0,
        "-o",
        "out",
    )
    assert "--weights out" in xaiwsol("layers", "--model", "out", code=1).stderr
    assert load_classifier(ModelChoice("net.py:make", Path("out"))).classes.index("green") == 1


def write(text, name="file.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


class RunsCode:
    def __reduce__(self):
        return Path("ran").touch, ()


def test_weights_that_do_not_fit_are_refused(xaiwsol, net):
    cases = {
        "lacks 0.bias": {k: v for k, v in net.items() if k != "0.bias"},
        "has no extra": net | {"extra": torch.zeros(1)},
        "shape differs for 10.weight": net | {"10.weight": torch.zeros(9, 4)},
        "could run code": net | {"x": RunsCode()},
    }
    for message, weights in cases.items():
        torch.save(weights, "w.pth")
        assert (
            message
            in xaiwsol("layers", "--model", "net.py:make", "--weights", "w.pth", code=1).stderr
        )
    assert not Path("ran").exists()
    write("def make():\n    return 1 / 0\n", "bad.py")
    assert "line 2: ZeroDivisionError" in xaiwsol("layers", "--model", "bad.py:make", code=1).stderr


def test_wsolevaluations_resnet_gets_its_own_strides(xaiwsol):
    torch.save(
        {
            "architecture": "resnet50",
            "state_dict": torchvision.models.resnet50(num_classes=200).state_dict(),
        },
        "last.pth.tar",
    )
    for stock in ("torchvision:resnet50", "resnet50"):
        assert (
            "other strides"
            in xaiwsol("layers", "--model", stock, "--weights", "last.pth.tar", code=1).stderr
        )
    assert (
        xaiwsol.json("layers", "--model", "wsol:resnet50-large", "--weights", "last.pth.tar")[-1][
            "width"
        ]
        == 28
    )


def test_labels_must_be_the_models(xaiwsol, photos, monkeypatch):
    monkeypatch.setattr("timm.create_model", lambda *_, **__: tiny_resnet(1000))

    def attribute(label, *words, code=0):
        truth = write(f"image,x0,y0,x1,y1,label\n0.png,1,1,50,50,{label}\n0.png,1,1,9,9,n02123045")
        return xaiwsol(
            "attribute",
            photos,
            "--annotations",
            truth,
            "--target",
            "label",
            "--layer",
            4,
            *words,
            code=code,
        )

    assert "'crane' may mean the classes 134, 517" in attribute("crane", code=1).stderr
    assert "'unicorn'" in attribute("unicorn", code=1).stderr
    attribute("crane", "--labels", write("crane,n02012849", "map.csv"))
    assert xaiwsol.json("score")[0]["images"] == 2

    Path("yolo").mkdir()
    write("0 0.5 0.5 0.2 0.2", "yolo/0.txt")
    assert (
        "own numbering"
        in xaiwsol("attribute", photos, "--annotations", "yolo", "--target", "label", code=1).stderr
    )


@pytest.mark.parametrize("form", ["png", "npz", "archive"])
def test_imports_of_any_form_with_predictions(xaiwsol, tmp_path, form):
    maps = Path("maps")
    maps.mkdir()
    for number, heatmap in enumerate(PERFECT):
        if form == "png":
            Image.fromarray(heatmap).convert("RGB").save(maps / f"{number}.PNG")
        elif form == "npz":
            np.savez(maps / f"{number}.png.npz", cam=heatmap[None])
    if form == "archive":
        np.savez(maps := "all.npz", **dict(zip(IDS, PERFECT, strict=True)))
    # The labels are 0, 1, 2, 0, 1, 2.
    guesses = write("Top 5,note,image\n" + "".join(f"0 1 7 8 9,checked,{image}\n" for image in IDS))
    xaiwsol(
        "import-heatmaps",
        maps,
        "--annotations",
        write_metadata(tmp_path / "m"),
        "--name",
        "a",
        "--predictions",
        guesses,
    )
    records = xaiwsol.json("score", "--metric", "v1,top1-loc,top5-loc,pointing")
    assert [record["value"] for record in records] == pytest.approx([100, 100 / 3, 200 / 3, 100])
    assert "deltas" not in records[-1]
    assert "no masks" in xaiwsol("score", "--metric", "pxap", code=1).stderr


def test_pointing_counts_the_photos_pixels(xaiwsol, tmp_path):
    heatmap = np.zeros((224, 224))
    heatmap[70, 182] = 1  # x = 65.2 in the photo, and the boxes end at 45, 48, … 60
    xaiwsol(
        "import-heatmaps",
        write_maps(Path("maps"), [heatmap] * 6),
        "--annotations",
        write_metadata(tmp_path / "m"),
        "--name",
        "a",
    )
    values = [
        xaiwsol.json("score", "--metric", "pointing", "--tolerance", n)[0]["value"]
        for n in (5, 6, 15)
    ]
    assert values == pytest.approx([0, 100 / 6, 400 / 6])


@pytest.mark.parametrize("step", [0.01, 0.001])
def test_pxap_equals_average_precision_of_binned_pixels(xaiwsol, step):
    rng = np.random.default_rng(0)
    truth, ignored = rng.random((2, 3, 224, 224)) < 0.3
    truth[2] = False
    maps = np.minimum(rng.integers(0, 256, truth.shape) / 255 + 0.2 * truth, 1)
    Path("metadata").mkdir()
    for number in range(3):
        Image.fromarray(truth[number]).save(f"{number}.png")
        Image.fromarray(ignored[number]).save(f"{number}_ignore.png")
    write(
        "".join(f"{n}.jpg,{n}.png,{n}_ignore.png\n" for n in range(3)), "metadata/localization.txt"
    )
    xaiwsol(
        "import-heatmaps",
        write_maps(Path("maps"), maps, ["0.jpg", "1.jpg", "2.jpg"]),
        "--annotations",
        "metadata",
        "--name",
        "a",
    )
    counted = truth | ~ignored
    bins = np.digitize(maps[counted], np.append(np.arange(0, 1, step), 1))
    (record,) = xaiwsol.json("report", "--tau-step", step)
    assert (record["metric"], record["images"], record["without_objects"]) == ("pxap", 3, 1)
    assert record["value"] == pytest.approx(
        100 * average_precision_score(truth[counted], bins), abs=1e-9
    )
    assert xaiwsol.json("score", "--metric", "v1")[0]["images"] == 2


@pytest.mark.parametrize(
    ("images", "truth", "value"),
    [("openimages-3", "metadata", 48.43044), ("ecssd-40", "masks", 57.65983)],
)
def test_pxap_of_the_centre_baseline(xaiwsol, data, images, truth, value):
    xaiwsol(
        "attribute", data / images, "--annotations", data / images / truth, "--method", "center"
    )
    assert xaiwsol.json("score", "--metric", "pxap")[0]["value"] == pytest.approx(value, abs=1e-5)


def test_tau_comes_from_a_held_out_run(xaiwsol, tmp_path):
    raw, metadata = (
        np.random.default_rng(0).normal(size=(2, 6, 4, 4)),
        write_metadata(tmp_path / "m"),
    )
    for name, maps in zip(("val", "test"), raw, strict=True):
        xaiwsol(
            "import-heatmaps",
            write_maps(Path(name), maps),
            "--annotations",
            metadata,
            "--name",
            name,
        )
    (source,), (record,) = (
        xaiwsol.json("score", "val", "--metric", "v2"),
        xaiwsol.json("score", "--metric", "v2", "--tau-from", "val", "--curves"),
    )
    for theirs, ours in zip(source["deltas"], record["deltas"], strict=True):
        assert (ours["tau"], ours["hits"]) == (
            theirs["tau"],
            ours["curve"][round(100 * theirs["tau"])],
        )
    table = xaiwsol("report", "--tau-from", "val", "--format", "markdown").stdout
    assert "at a validation τ" in table and "MaxBoxAcc" not in table


def test_tiny_boxes_are_pointed_out_and_a_larger_frame_scores_them(xaiwsol):
    heatmap = np.zeros((1120, 1120), np.float32)
    heatmap[500:512, 600:612] = 1
    words = (
        "import-heatmaps",
        write_maps(Path("maps"), [heatmap], ["a"]),
        "--annotations",
        write("image,x0,y0,x1,y1,width,height\na,600,500,612,512,1120,1120"),
    )
    assert "too few" in xaiwsol(*words, "--name", "small").stderr
    assert "too few" not in xaiwsol(*words, "--name", "large", "--frame", 1120).stderr
    assert xaiwsol.json("score", "large", "--delta", 100)[0]["value"] == 100
