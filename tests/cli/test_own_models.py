import argparse
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision

from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.loading import load_classifier

NET = """
from torch import nn

def make():
    print("building")
    blocks = [m for c in (1, 4, 4, 4) for m in (nn.Conv2d(c, 4, 3, 2, 1), nn.ReLU())]
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3))
"""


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
        "holds no state_dict": RunsCode(),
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
