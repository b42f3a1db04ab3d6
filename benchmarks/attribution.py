"""`attribution.py grid`: the 18 cells against captum and the convolution floor; disk and memory.

`attribution.py cam`: CAM alone against pytorch-grad-cam and torchcam.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from timing import ROOT, cost, data, python, xaiwsol

from xaiwsol.runs.store.stores import Stores

IMAGES = data("imagenet-500")


def ours(folder, *words):
    command = "attribute", IMAGES, "--annotations", IMAGES / "metadata", "--name", "b", *words
    return lambda count: xaiwsol(
        folder / "ours", *command, "--limit", count, "--overwrite", "--device", "cpu"
    )


def peer(folder, name):
    return lambda count: python(ROOT / "benchmarks/peers.py", name, IMAGES, count, folder / name)


def check_agreement(folder, name, like_theirs=lambda heatmap: heatmap):
    store = Stores(folder / "ours").heatmaps
    for run in map(store.run, store.names()):
        files = {s.key: folder / name / run.name[2:] / f"{s.image}.npy" for s in run.samples()}
        pairs = [(like_theirs(m), np.load(f)) for f, m in run.index().maps(files) if f.exists()]
        errors = [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]
        assert np.median(errors) < 0.01, f"{run.name} differs from {name}: {errors}"


def convolution_floor():
    """Seconds an image for just the convolutions of the shared passes, at the best batch size."""
    import timm
    import torch

    from xaiwsol.memory import keep_freed_memory

    keep_freed_memory()
    model = timm.create_model("resnet50").to(memory_format=torch.channels_last).eval()
    calls = []
    for name, conv in model.named_modules():
        if isinstance(conv, torch.nn.Conv2d):
            stage = int(name[5]) if name.startswith("layer") else 1
            # The plain and guided sweeps, and a DeepLIFT sweep for each split before this stage.
            conv.register_forward_hook(lambda c, x, y, n=2 + stage: calls.append((c, x[0], y, n)))
    times = []
    with torch.no_grad():
        for batch in (4, 4, 4, 8, 8):
            calls.clear()
            model(torch.randn(batch, 3, 224, 224).contiguous(memory_format=torch.channels_last))
            start = time.perf_counter()
            for c, x, y, sweeps in calls:
                geometry = c.stride, c.padding, c.dilation
                torch.conv2d(x, c.weight, None, *geometry)
                for _ in range(sweeps):
                    torch.ops.aten.convolution_backward(
                        y, x, c.weight, None, *geometry, False, [0, 0], 1, [True, False, False]
                    )
            times.append((time.perf_counter() - start) / batch)
    return min(times)


def grid(folder):
    mine, captum = cost(ours(folder), 4, 150), cost(peer(folder, "captum_grid"), 4, 16)
    check_agreement(folder, "captum_grid")
    floor = convolution_floor()
    size = sum(path.stat().st_size for path in (folder / "ours").rglob("*") if path.is_file())
    print(f"xaiwsol {mine}, {size / 150 / 1000:.0f} KB an image on disk")
    print(f"captum  {captum}: xaiwsol is {captum.each / mine.each:.1f}× as fast")
    print(f"floor   {1000 * floor:8.1f} ms an image: xaiwsol takes {mine.each / floor:.2f}× that")


def as_grad_cam_gives_it(heatmap):
    heatmap = np.maximum(heatmap, 0)
    resized = cv2.resize(heatmap - heatmap.min(), (224, 224))
    return (resized - resized.min()) / np.ptp(resized)


def cam(folder):
    mine = cost(ours(folder, "--method", "gradcam", "--layer", "4"), 16, 208)
    print(f"xaiwsol  {mine}")
    for name, like_theirs in {
        "grad_cam": as_grad_cam_gives_it,
        "torchcam": lambda m: 49 * m,
    }.items():
        theirs = cost(peer(folder, name), 4, 68)
        check_agreement(folder, name, like_theirs)
        print(f"{name} {theirs}: xaiwsol is {theirs.each / mine.each:.1f}× as fast")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        {"grid": grid, "cam": cam}[sys.argv[1]](Path(scratch))
