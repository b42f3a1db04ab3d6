"""What a user writes without xaiwsol: `peers.py PEER IMAGES COUNT OUT` saves .npy heatmaps."""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torchvision import transforms

BATCH = 4  # the fastest of 1, 2, 4, 8 and 16 for a forward pass on two cores


def captum_grid(model):
    from tests.reference.cells import CELLS, SplitResNet

    reference = SplitResNet(model)

    def explain(x):
        with torch.no_grad():
            targets = model(x).argmax(1)
        return {f"{m}/{layer}": reference.heatmaps(m, layer, x, targets) for m, layer in CELLS}

    return explain


def grad_cam(model):
    from pytorch_grad_cam import GradCAM

    cam = GradCAM(model, [model.layer4])
    return lambda x: {"gradcam/4": cam(x, None)}


def torchcam(model):
    from torchcam.methods import CAM

    cam = CAM(model, "layer4", "fc")

    @torch.no_grad()
    def explain(x):
        return {"gradcam/4": cam(model(x).argmax(1).tolist(), normalized=False)[0]}

    return explain


def main(peer, images, count, out):
    explain = globals()[peer](timm.create_model("resnet50.tv_in1k", pretrained=True).eval())
    prepare = transforms.Compose(
        [
            transforms.Resize((224, 224)),
            transforms.ToTensor(),
            transforms.Normalize(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD),
        ]
    )
    paths = sorted(Path(images).glob("val/*"))[: int(count)]
    for start in range(0, len(paths), BATCH):
        batch = paths[start : start + BATCH]
        x = torch.stack([prepare(Image.open(path).convert("RGB")) for path in batch])
        for cell, maps in explain(x).items():
            Path(out, cell, "val").mkdir(parents=True, exist_ok=True)
            for path, heatmap in zip(batch, maps, strict=True):
                np.save(Path(out, cell, "val", f"{path.name}.npy"), np.asarray(heatmap))


if __name__ == "__main__":
    main(*sys.argv[1:])
