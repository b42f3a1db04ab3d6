"""`gpu.py [DEVICE]`: the grid against captum, and whether the loaders keep up with the device.

The weights are seeded, so it needs no network. On `cpu` it runs small, to show the loaders' rates.
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import timm
import torch
from timing import data
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from tests.reference.cells import CELLS, SplitResNet
from tests.samples import randomized
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.methods import choose_cells
from xaiwsol.data import images
from xaiwsol.data.folders import Labelled
from xaiwsol.data.samples import Sample
from xaiwsol.memory import keep_freed_memory
from xaiwsol.models.devices import choose_device
from xaiwsol.models.networks import IMAGENET
from xaiwsol.models.precision import full_precision
from xaiwsol.runs.identity import Identity
from xaiwsol.runs.store.heatmaps import Description, HeatmapStore
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.truth import Truth
from xaiwsol.runs.store.writer import PartWriter
from xaiwsol.threads import cores, ordered_map
from xaiwsol.training.loader import Loader, split

PHOTOS = sorted(data("imagenet-500/val").iterdir())


def rate(count, function):
    start = time.perf_counter()
    function()
    return count / (time.perf_counter() - start)


def pixels(path):
    return IMAGENET.pixels(images.load(path))


def captum(reference, x):
    with torch.no_grad():
        targets = reference.model(x).argmax(1)
    return {f"{m}/{n}": reference.heatmaps(m, n, x, targets).cpu().numpy() for m, n in CELLS}


def grid(model, x):
    """Prints both rates, in float32 without TF32, and returns one image's maps."""
    maker, reference = MapMaker(model, x[:1], choose_cells([], [])), SplitResNet(model)
    size = maker.batch_size()
    batches = maker.explain([x[:size]] * 8, lambda batch: (batch, None))
    found = [(time.perf_counter(), result.maps) for _, result in batches]
    ours, rates = 6 * size / (found[-1][0] - found[1][0]), {}
    with full_precision():
        for count in (16, 32, 64, 128) if x.is_cuda else (2,):
            try:
                expected = captum(reference, x[:count])
                rates[count] = rate(count, partial(captum, reference, x[:count]))
            except torch.cuda.OutOfMemoryError:
                break
    for cell, maps in found[0][1].items():
        pairs = zip(maps, expected[str(cell)], strict=False)
        assert np.median([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]) < 0.01, cell
    best = max(rates, key=rates.get)
    print(
        f"{ours:7.1f}  the grid at batch {size}: {ours / rates[best]:.1f}× captum at batch {best}"
    )
    return {cell: maps[0] for cell, maps in found[0][1].items()}


def store(maps, count):
    with TemporaryDirectory() as scratch, PartWriter() as writer:
        create, truth = HeatmapStore(Path(scratch)).create, Truth([Sample("0")])
        runs = {
            create(Description(str(cell), Identity()), truth): own for cell, own in maps.items()
        }
        for number in range(count):
            writer.add(Entry((str(number), "")), {run: own.copy() for run, own in runs.items()})


def train(model, x, steps):
    for _ in range(steps):
        with torch.autocast("cuda", torch.bfloat16, enabled=x.is_cuda):
            loss = model(x).float().logsumexp(1).mean()
        loss.backward()
        loss.item()


def loaders(device):
    loader = Loader([Labelled(path, 0) for path in PHOTOS * 8], IMAGENET, device, print)
    chunks = loader.batches(split(np.arange(len(loader)), 64), (0, 0))
    ours = rate(len(loader), lambda: sum(len(labels) for _, labels in chunks))
    steps = transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()
    steps += transforms.ToTensor(), transforms.Normalize(IMAGENET.mean, IMAGENET.std)
    photos = datasets.ImageFolder(PHOTOS[0].parents[1], transforms.Compose(steps), allow_empty=True)
    loader = DataLoader(torch.utils.data.ConcatDataset([photos] * 8), 64, num_workers=cores())
    theirs = rate(len(loader.dataset), lambda: sum(len(x.to(device)) for x, _ in loader))
    print(f"{ours:7.1f}  finetune's loader: {ours / theirs:.1f}× torchvision's with DataLoader")


def main(device):
    warnings.simplefilter("ignore")
    keep_freed_memory()
    torch.manual_seed(0)
    model = randomized(timm.create_model("resnet50")).to(device)
    x = IMAGENET.normalized(
        torch.from_numpy(np.stack([pixels(p) for p in PHOTOS[:128]])).to(device)
    )
    print(f"images a second on {device} and {cores()} cores")
    maps = grid(model, x)
    print(f"{rate(2000, lambda: sum(1 for _ in ordered_map(pixels, PHOTOS * 4))):7.1f}  decoding")
    print(f"{rate(4000, lambda: store(maps, 4000)):7.1f}  storing the grid")
    model, batch = model.train().to(memory_format=torch.channels_last), x if x.is_cuda else x[:8]
    train(model, batch, 2)
    print(f"{rate(4 * len(batch), lambda: train(model, batch, 4)):7.1f}  training's passes")
    loaders(device)


if __name__ == "__main__":
    main(choose_device(sys.argv[1] if sys.argv[1:] else None))
