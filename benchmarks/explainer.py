"""One image at a time through a warm `Explainer`, against pytorch-grad-cam: ResNet-50, Grad-CAM."""

import time

import numpy as np
import timm
import torch
from cams import check_agreement
from pytorch_grad_cam import GradCAM
from timing import data

import xaiwsol
from xaiwsol.data import images
from xaiwsol.models.networks import IMAGENET


def main():
    paths = sorted(data("imagenet-500/val").iterdir())[:40]
    x = IMAGENET.batch([IMAGENET.pixels(images.load(path)) for path in paths]).contiguous()
    # The peer hooks its model, so it gets its own.
    model, hooked = (timm.create_model("resnet50.tv_in1k", pretrained=True).eval() for _ in "ab")
    live, named = (xaiwsol.Explainer(m, "gradcam-relu", 4) for m in (model, "resnet50.tv_in1k"))
    peer = GradCAM(hooked, [hooked.layer4])
    tools = {
        "pytorch-grad-cam": lambda image: peer(image, None),
        "Explainer(module)": lambda image: live(image)["gradcam-relu/4"],
        "Explainer(name)": lambda image: named(image)["gradcam-relu/4"],
    }
    seconds, maps = ({name: [] for name in tools} for _ in "ab")
    for some in torch.split(x, 10):  # in turns, so that a slow spell hits all alike
        for name, tool in tools.items():
            for image in some:
                start = time.perf_counter()
                maps[name].extend(tool(image[None]))
                seconds[name].append(time.perf_counter() - start)
    for name in tools:
        check_agreement("gradcam-relu", maps["pytorch-grad-cam"], maps[name])
        each, theirs = (np.median(seconds[n]) for n in (name, "pytorch-grad-cam"))
        print(f"{name:20} {1e3 * each:5.0f} ms  {theirs / each:.1f}×")


if __name__ == "__main__":
    main()
