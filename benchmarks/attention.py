"""The transformer methods on DeiT-S, alone and together, and `legrad` against torchcam's."""

import time

import numpy as np
import torch
import torchvision
from costs import forward_pass, model_and_photos, seconds_each
from torchcam.methods import LeGrad

import xaiwsol

FOUR = ["rollout", "chefer", "legrad", "libragrad"]


def shared_passes():
    model, x = model_and_photos("deit_small_patch16_224.fb_in1k")
    jobs = [[name] for name in FOUR] + [FOUR]
    *alone, together = np.min([[seconds_each(model, x, j, [], 4) for j in jobs] for _ in "abc"], 0)
    print(f"a forward pass: {1e3 * forward_pass(model, x):.0f} ms")
    print(f"the four together: {1e3 * together:.0f} ms, {together / max(alone):.2f}× the dearest")
    return x


def against_torchcam(x):
    """torchcam takes only torchvision's ViT. This one has DeiT-S's shape, and seeded weights."""
    torch.manual_seed(0)
    model = torchvision.models.VisionTransformer(224, 16, 12, 6, 384, 1536).eval()
    torch.nn.init.normal_(model.heads.head.weight)
    explain = xaiwsol.Explainer(model, "legrad")

    def theirs(batch):
        with LeGrad(model, list(model.encoder.layers)[-2:]) as peer:
            return 2 * peer(model(batch).argmax(1).tolist(), normalized=False)[0].numpy()

    for batch in (x[:1], x):
        seconds, maps = [], []
        for tool in (lambda batch: explain(batch)["legrad"], theirs):
            maps.append(tool(batch))
            starts = [(time.perf_counter(), tool(batch))[0] for _ in range(6)]
            seconds.append(np.median(np.diff(starts)) / len(batch))
        error = np.linalg.norm(maps[0] - maps[1]) / np.linalg.norm(maps[1])
        print(
            f"legrad, {len(batch)} at once: {1e3 * seconds[0]:.0f} ms an image; torchcam "
            f"{seconds[1] / seconds[0]:.1f}× as long; the maps differ by {error:.0e}"
        )


if __name__ == "__main__":
    against_torchcam(shared_passes())
