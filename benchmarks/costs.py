"""Methods' times in forward passes, at their last layer, 3 and the first: [MODEL [METHOD…]]."""

import sys
import time

import numpy as np
import torch
from timing import data

import xaiwsol
from xaiwsol.attribution.attention_maps import ATTENTION_METHODS
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.methods import METHODS, choose_cells
from xaiwsol.data import images
from xaiwsol.memory import keep_freed_memory
from xaiwsol.models.loading import load_classifier


def model_and_photos(spec="resnet50.tv_in1k"):
    keep_freed_memory()
    classifier = load_classifier(spec)
    paths = list(images.find_files(data("imagenet-500")).values())[:8]
    pixels = np.stack([classifier.preprocessing.pixels(images.load(path)) for path in paths])
    return classifier.module, classifier.preprocessing.normalized(torch.from_numpy(pixels))


def seconds_each(model, x, methods, layers, batches):
    """Once the first two batches have set the engine up."""
    maker = MapMaker(model, x[:1], choose_cells(methods, layers))
    size = maker.batch_size()
    ends = [
        time.perf_counter() for _ in maker.explain([x[:size]] * (batches + 2), lambda b: (b, None))
    ]
    return (ends[-1] - ends[1]) / (batches * size)


@torch.no_grad()
def forward_pass(model, x):
    """Of the plain module, at its best batch size."""
    passes = [(time.perf_counter(), model(x[:4]))[0] for _ in range(9)]
    return np.median(np.diff(passes)) / 4


def main(spec, *names):
    model, x = model_and_photos(spec)
    print(f"a forward pass: {1e3 * (forward := forward_pass(model, x)):.0f} ms")
    for name in names or [name for name in METHODS if name not in ATTENTION_METHODS]:
        layers = [cell.layer for cell in choose_cells([name], [])]
        for layer in dict.fromkeys([layers[-1], *(["3"] if "3" in layers else []), layers[0]]):
            if name == "scorecam":  # minutes for each image, against which the set-up is nothing
                start = time.perf_counter()
                xaiwsol.attribute(model, x[:2], name)
                seconds = (time.perf_counter() - start) / 2
            else:
                seconds = seconds_each(model, x, [name], [layer] * bool(layer), 4 if layer else 2)
            print(f"{seconds / forward:7.1f}  {name}/{layer}".rstrip("/"), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:] or ["resnet50.tv_in1k"])
