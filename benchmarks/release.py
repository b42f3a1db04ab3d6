"""`release.py CHECKOUT [MODEL:METHOD…]`: `xaiwsol.attribute` against that of a release."""

import subprocess
import sys
import time
from functools import partial

from timing import ROOT, Finished, cost, data

SAMPLING = {"integrated-gradients": 4, "smoothgrad": 8, "gradient-shap": 32, "occlusion": 4}
FEWEST = {"grid": 4, "fusion": 16}  # timed first, to tell the set-up from each further image
JOBS = {
    "resnet50:grid": 64,
    "vgg16:grid": 16,
    **{f"{model}:{name}": n for model in ("resnet18", "resnet50") for name, n in SAMPLING.items()},
    "resnet50:fusion": 32,
    "resnet18:scorecam": 2,
}


def serve(checkout):
    """Time each job that is named on standard input, with the xaiwsol of that checkout."""
    sys.path.insert(0, checkout)
    import numpy as np
    import timm
    import torch
    from PIL import Image

    import xaiwsol
    from xaiwsol.memory import keep_freed_memory

    keep_freed_memory()
    paths = sorted(data("imagenet-500/val").iterdir())[:80]
    pixels = np.stack([Image.open(path).convert("RGB").resize((224, 224)) for path in paths])
    x = (torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 255 - 0.45) / 0.225
    xaiwsol.attribute(timm.create_model("resnet18"), x[:1], "deeplift")  # the imports

    def attribute(model, method, count):
        start = time.perf_counter()
        xaiwsol.attribute(model, x[:count], [] if method == "grid" else method)
        return Finished(time.perf_counter() - start, 0, "")

    for job in map(str.strip, sys.stdin):
        name, method = job.split(":")
        model = timm.create_model(f"{name}.tv_in1k", pretrained=True).eval()
        few = FEWEST.get(method, 2)
        measured = cost(partial(attribute, model, method), few, few + JOBS[job])
        print(measured.each, measured.start, flush=True)


def main(checkout, *jobs):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    sides = [
        subprocess.Popen([sys.executable, __file__, "--serve", x], **pipes)
        for x in (ROOT, checkout)
    ]
    for job in jobs or JOBS:
        costs = []
        for side in sides:
            print(job, file=side.stdin, flush=True)
            costs.append(map(float, side.stdout.readline().split()))
        (each, start), (their_each, their_start) = costs
        print(
            f"{job:30} {1e3 * each:5.0f} ms an image, {their_each / each:.2f}× as fast; "
            f"set-up {start:.1f} s against {their_start:.1f}",
            flush=True,
        )
    for side in sides:
        side.communicate()


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1] == "--serve" else main(*sys.argv[1:])
