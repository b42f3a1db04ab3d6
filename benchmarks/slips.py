"""Where the paper's 2.14 and 4.56 come from: `slips.py WORKSPACE`, after study.sh.

The product cannot make either slip, so they are made here, with the slow reference scorer.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from timing import data

from tests.reference import boxes as reference
from xaiwsol.data import images
from xaiwsol.evaluation.frame import Frame
from xaiwsol.runs.store.stores import Stores


def v21(maps, samples):
    curves = reference.hit_curves(maps, [Frame().boxes(s.boxes, s.size) for s in samples])
    return np.mean([100 * curves["largest", delta].max() / len(samples) for delta in (30, 50, 70)])


def at_photo_size(maps, samples):
    """The first slip: the map gets the photo's size, while the truth stays in the frame."""
    for heatmap, sample in zip(maps, samples, strict=True):
        resized = cv2.resize(heatmap, sample.size)
        yield (resized - resized.min()) / np.ptp(resized)


@torch.no_grad()
def cams_of_raw_photos(samples, entries):
    """The second slip: the network sees the photo at its own size, with no mean or deviation."""
    model = (
        timm.create_model("resnet50.tv_in1k", pretrained=True)
        .eval()
        .to(memory_format=torch.channels_last)
    )
    for sample in samples:
        pixels = torch.tensor(np.asarray(images.load(data("imagenet-500") / sample.image)))
        features = model.forward_features(pixels[None].permute(0, 3, 1, 2) / 255)[0]
        yield torch.einsum(
            "c,chw->hw", model.fc.weight[entries[sample.key].target], features
        ).numpy()


def main(workspace):
    cam, saliency = (workspace.heatmaps.run(f"base/{cell}") for cell in ("gradcam/4", "saliency/0"))
    samples = cam.samples()

    def stored(run):
        found = dict(run.index().maps({sample.key: sample.key for sample in samples}))
        return [found[sample.key] for sample in samples]

    rows = {
        "CAM, scored in the frame": (map(reference.in_frame, stored(cam)), ""),
        "CAM at the photo's size": (at_photo_size(stored(cam), samples), 2.14),
        "saliency at layer 0, at the photo's size": (
            at_photo_size(stored(saliency), samples),
            3.53,
        ),
        "CAM of the raw photo, at its size, never fine-tuned": (
            at_photo_size(cams_of_raw_photos(samples, cam.index().entries), samples),
            4.56,
        ),
    }
    print("| pipeline | V2.1 | the paper |\n|---|--:|--:|")
    for name, (maps, paper) in rows.items():
        print(f"| {name} | {v21(maps, samples):.2f} | {paper} |", flush=True)


if __name__ == "__main__":
    main(Stores(Path(sys.argv[1])))
