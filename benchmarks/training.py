"""An epoch of each recipe on ResNet-18, against a plain torch loop that trains every layer."""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import timm
import torch
import torchvision.transforms as T
from timing import data
from torchvision.datasets import ImageFolder

import xaiwsol
from xaiwsol.memory import keep_freed_memory
from xaiwsol.training import epochs, settings
from xaiwsol.training.recipes import RECIPES


def our_epoch(photos, recipe, folder):
    train, seconds = epochs._train_epoch, []

    def timed(*arguments):
        start = time.perf_counter()
        train(*arguments)
        seconds.append(time.perf_counter() - start)

    epochs._train_epoch = timed
    options = {"model": "resnet18.tv_in1k", "epochs": 2, "hold_out": 0.01, "overwrite": True}
    with contextlib.redirect_stderr(io.StringIO()):
        xaiwsol.training.finetune(photos, recipe=recipe, output=folder, **options)
    epochs._train_epoch = train
    return min(seconds[1:])


def plain_epoch(photos):
    steps = T.Compose([T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.ToTensor()])
    loader = torch.utils.data.DataLoader(ImageFolder(photos, steps), 16, shuffle=True)
    model = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=2)
    optimizer, start = torch.optim.SGD(model.parameters(), 1e-4, 0.9), time.perf_counter()
    for inputs, labels in loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
    return time.perf_counter() - start


def main(folder):
    keep_freed_memory()
    for name in ("crab", "dolphin"):
        (folder / "photos" / name).mkdir(parents=True)
        for path in sorted(data(f"caltech-15/101_ObjectCategories/{name}").iterdir())[:48]:
            (folder / "photos" / name / path.name).symlink_to(path)
    photos, output = folder / "photos", folder / "model"
    seconds = {recipe: our_epoch(photos, recipe, output) for recipe in RECIPES}
    settings.SMALL_SET = 0
    seconds["plain, as for a large set"] = our_epoch(photos, "plain", output)
    seconds["a torch loop"] = min(plain_epoch(photos), plain_epoch(photos))
    for name, value in seconds.items():
        print(f"{name:26} {value:5.2f} s, {value / seconds['plain']:.2f}× plain")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
