"""The grid against captum cell by cell on each family, in one process, with seeded weights."""

import sys
import time
import warnings

import numpy as np
import timm
import torch
import torchvision
from captum.attr import (
    DeepLift,
    GuidedBackprop,
    LayerDeepLift,
    LayerGradCam,
    LayerGradientXActivation,
    Saliency,
)
from torch import nn

import xaiwsol
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.methods import choose_cells
from xaiwsol.memory import keep_freed_memory

FAMILIES = (
    "resnet18 vgg11 densenet121 googlenet inception_v3 mobilenetv2_100 efficientnet_b0 "
    "convnext_atto vit_tiny_patch16_224 swin_tiny_patch4_window7_224"
)
CELLS = choose_cells([], [])


def build(name):
    torch.manual_seed(0)
    model = (
        torchvision.models.googlenet(init_weights=False)
        if name == "googlenet"
        else timm.create_model(name)
    )
    size = 299 if name == "inception_v3" else 224
    for module in model.modules():
        module.momentum, module.inplace = 1, False  # captum cannot follow a ReLU in place
    with torch.no_grad():
        model.train()(torch.randn(2, 3, size, size))
    return model.eval(), size


def captum_grid(model, x, layers):
    """With captum's layer classes, as a user would. Only the time of some cells is comparable."""
    with torch.no_grad():
        target = model(x).argmax(1)
    first = next(module for module in model.modules() if isinstance(module, nn.Conv2d))
    found = {}
    for cell, layer in layers.items():
        module = first if cell.layer == "0" else model.get_submodule(layer.module)
        x = x.detach().requires_grad_()
        if cell.name == "gradcam":
            found[cell] = LayerGradCam(model, module).attribute(x, target)
        elif cell.layer == "0":
            method = {"saliency": Saliency, "deeplift": DeepLift, "gbp": GuidedBackprop}[cell.name]
            found[cell] = method(model).attribute(x, target=target)
        elif cell.name == "deeplift":
            found[cell] = LayerDeepLift(model, module).attribute(x, target=target)
        else:  # captum has no guided method for a layer; this is its cost without the rule
            found[cell] = LayerGradientXActivation(
                model, module, multiply_by_inputs=False
            ).attribute(x, target=target)
    return {str(cell): maps.detach() for cell, maps in found.items()}


def ours(model, x):
    """Seconds for each further image, once the first batches have set the engine up."""
    maker = MapMaker(model, x[:1], CELLS)
    size = maker.batch_size()
    batches = [x[:size]] * 6
    ends = [
        (time.perf_counter(), result) for _, result in maker.explain(batches, lambda b: (b, None))
    ]
    return (ends[-1][0] - ends[1][0]) / (4 * size), ends[0][1].maps


def main(names):
    warnings.simplefilter("ignore")
    keep_freed_memory()
    for name in names:
        model, size = build(name)
        x = torch.randn(8, 3, size, size)
        fast, maps = ours(model, x)
        start = time.perf_counter()
        xaiwsol.attribute(model, x[:1])
        single = time.perf_counter() - start
        layers, start = MapMaker(model, x[:1], CELLS).layers, time.perf_counter()
        theirs = captum_grid(model, x[:4], layers)
        slow = (time.perf_counter() - start) / 4
        a, b = maps[CELLS[0]][0], theirs[str(CELLS[0])][0, 0].numpy()
        assert np.linalg.norm(a - b) < 0.1 * np.linalg.norm(b), name
        print(
            f"{name:30} {1e3 * fast:6.0f} ms an image; captum {1e3 * slow:6.0f} ms, "
            f"{slow / fast:.1f}×; a call for one image {single:.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or FAMILIES.split())
