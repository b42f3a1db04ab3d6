"""An image's time with its share of the set-up, against a release's: CHECKOUT [MODEL:METHOD…]."""

import subprocess
import sys
import time

from timing import ROOT, data

SAMPLING = {"integrated-gradients": 2, "smoothgrad": 4, "gradient-shap": 20, "occlusion": 2}
JOBS = {
    "resnet50:grid": 64,
    "vgg16:grid": 24,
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
    paths = sorted(data("imagenet-500/val").iterdir())[:64]
    pixels = np.stack([Image.open(path).convert("RGB").resize((224, 224)) for path in paths])
    x = (torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 255 - 0.45) / 0.225
    xaiwsol.attribute(timm.create_model("resnet18"), x[:1], "deeplift")  # the imports
    for job in map(str.strip, sys.stdin):
        name, method = job.split(":")
        model = timm.create_model(f"{name}.tv_in1k", pretrained=True).eval()
        start = time.perf_counter()
        xaiwsol.attribute(model, x[: JOBS[job]], [] if method == "grid" else method)
        print((time.perf_counter() - start) / JOBS[job], flush=True)


def main(checkout, *jobs):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    sides = [
        subprocess.Popen([sys.executable, __file__, "--serve", x], **pipes)
        for x in (ROOT, checkout)
    ]
    for job in jobs or JOBS:
        seconds = []
        for side in sides:
            print(job, file=side.stdin, flush=True)
            seconds.append(float(side.stdout.readline()))
        print(f"{job:32} {1e3 * seconds[0]:6.0f} ms, {seconds[1] / seconds[0]:.2f}×", flush=True)
    for side in sides:
        side.communicate()


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1] == "--serve" else main(*sys.argv[1:])
