"""Small generated inputs."""

from pathlib import Path

import numpy as np
from PIL import Image

IDS = [f"val/{number}.png" for number in range(6)]
SIZE = 80, 60
BOXES = [(5 + 3 * number, 8, 45 + 3 * number, 40 + number) for number in range(6)]
NETWORK = """import torch
from torch import nn


def network():
    torch.manual_seed(0)
    layers, width = [], 3
    for _ in range(5):
        layers += [nn.Conv2d(width, 6, 3, 2, 1), nn.BatchNorm2d(6), nn.ReLU()]
        width = 6
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 5))
"""
MODEL = "--model network.py:network --input-size 64 --device cpu"


def write_photos(folder, seed=0):
    rng = np.random.default_rng(seed)
    (folder / "val").mkdir(parents=True)
    for image, (x0, y0, x1, y1) in zip(IDS, BOXES, strict=True):
        pixels = rng.integers(0, 60, (*SIZE[::-1], 3), np.uint8)
        pixels[y0:y1, x0:x1] += 180
        Image.fromarray(pixels).save(folder / image)
    write_metadata(folder / "metadata")
    return folder


def write_class_folders(folder, seed, names=("red", "green", "blue")):
    rng = np.random.default_rng(seed)
    for channel, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        for number in range(6):
            pixels = rng.integers(0, 80, (*SIZE[::-1], 3), np.uint8)
            pixels[..., channel] += 170
            Image.fromarray(pixels).save(folder / name / f"{number}.png")


def write_metadata(folder, ids=IDS, boxes=BOXES):
    folder.mkdir(parents=True)
    columns = {
        "image_ids": [()] * len(ids),
        "image_sizes": [SIZE] * len(ids),
        "class_labels": [(number % 3,) for number in range(len(ids))],
        "localization": boxes,
    }
    for name, rows in columns.items():
        lines = [",".join(map(str, (image, *row))) for image, row in zip(ids, rows, strict=True)]
        (folder / f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def write_maps(folder, maps, ids=IDS):
    for image, heatmap in zip(ids, maps, strict=True):
        (folder / image).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{image}.npy", heatmap)
    return folder


def write_study(each=10):
    """In the current folder: blotches with a dark or light patch, their truth, and `MODEL`."""
    random, ids, boxes = np.random.default_rng(0), [], []
    for label, tone in (("dark", 0), ("light", 255)):
        for number in range(each):
            image, (x, y) = f"{label}/{number}.png", random.integers(0, 28, 2).tolist()
            pixels = np.kron(
                random.integers(60, 200, (12, 16), np.uint8), np.ones((5, 5), np.uint8)
            )
            pixels[y : y + 30, x : x + 40] = tone
            for folder in ("photos", "masks", "maps"):
                Path(folder, label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(f"photos/{image}")
            Image.fromarray(pixels == tone).save(f"masks/{image}")
            np.save(f"maps/{image}.npy", -abs(pixels[::10, ::10] - np.float32(tone)))
            ids.append(image)
            boxes.append((x, y, x + 39, y + 29))
    write_metadata(Path("metadata"), ids, boxes)
    write_metadata(Path("dark"), ids[:each], boxes[:each])
    Path("network.py").write_text(NETWORK)


def randomized(model):
    """Batch norms with statistics of their own, so that folding and baselines matter."""
    import torch

    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.2)
            module.running_var.uniform_(0.5, 1.5)
            module.weight.data.uniform_(0.5, 1.5)
            module.bias.data.normal_(0, 0.2)
    return model.eval()


def tiny_resnet(classes=7):
    import torch
    from timm.models.resnet import Bottleneck, ResNet

    torch.manual_seed(0)
    model = ResNet(Bottleneck, (2, 1, 1, 2), classes, channels=(4, 4, 8, 8))
    model.pretrained_cfg = {"input_size": (3, 64, 64), "mean": (0.5,) * 3, "std": (0.25,) * 3}
    return randomized(model)


def overridden(base, words):
    """A command's words, with the options in `words` in place of its own."""
    base, words = (w.split() if isinstance(w, str) else list(map(str, w)) for w in (base, words))
    for option in [word for word in words if word.startswith("-") and word in base]:
        del base[(place := base.index(option)) : place + 2]
    return [*base, *words]


def tiny_vit(kind=None, **options):
    """With weights large enough that its attention is far from even."""
    import torch
    from timm.models.vision_transformer import VisionTransformer

    torch.manual_seed(0)
    shape = {"img_size": 64, "patch_size": 16, "embed_dim": 24, "depth": 3, "num_heads": 3}
    model = (kind or VisionTransformer)(**shape | {"num_classes": 7} | options)
    return spread_out(model)


def spread_out(model):
    for parameter in model.parameters():
        scale = 0.2 if parameter.ndim < 2 else 1.5 * parameter[0].numel() ** -0.5
        parameter.data += scale * parameter.data.clone().normal_()
    return model.eval()
