"""The gradient CAMs together against one alone and against pytorch-grad-cam; fusion's cost."""

import time

import numpy as np
import pytorch_grad_cam as peer
import torch
from timing import data

from xaiwsol.attribution.batches import explain_all, fitting_batch_size
from xaiwsol.attribution.methods import choose_cells
from xaiwsol.data import images
from xaiwsol.memory import keep_freed_memory
from xaiwsol.models.loading import load_classifier

PEERS = {
    "gradcam-relu": peer.GradCAM,
    "gradcam++": peer.GradCAMPlusPlus,
    "xgradcam": peer.XGradCAM,
    "hirescam": peer.HiResCAM,
    "layercam": peer.LayerCAM,
}
STAGES = ["1", "2", "3", "4"]


def ours(model, x, methods, layers, batches):
    """Seconds for each image, once the first two batches have set the engine up."""
    cells = choose_cells(methods, layers)
    size = fitting_batch_size(model, x[:1], cells)
    ends = [
        time.perf_counter()
        for _ in explain_all(model, cells, [x[:size]] * (batches + 2), lambda b: (b, None))
    ]
    return (ends[-1] - ends[1]) / (batches * size)


def main():
    keep_freed_memory()
    classifier = load_classifier("resnet50.tv_in1k")
    model, preprocessing = classifier.module, classifier.preprocessing
    paths = list(images.find_files(data("imagenet-500")).values())[:8]
    x = preprocessing.normalized(
        torch.from_numpy(np.stack([preprocessing.pixels(images.load(p)) for p in paths]))
    )

    one, together = ours(model, x, ["layercam"], ["1"], 16), ours(model, x, list(PEERS), STAGES, 16)
    fusion = ours(model, x, ["fusion"], [], 8)
    with torch.no_grad():
        passes = [(time.perf_counter(), model(x[:4]))[0] for _ in range(9)]
    forward = np.median(np.diff(passes)) / 4

    start = time.perf_counter()
    for method in PEERS.values():
        for stage in STAGES:
            with method(model, [model.get_submodule(f"layer{stage}")]) as cam:
                cam(x[:4], None)
    theirs = (time.perf_counter() - start) / 4
    print(
        f"5 CAMs at 4 layers: {1e3 * together:.0f} ms an image, {together / one:.2f}× one at "
        "layer 1"
    )
    print(f"pytorch-grad-cam one by one: {1e3 * theirs:.0f} ms, {theirs / together:.1f}× as long")
    print(
        f"fusion: {1e3 * fusion:.0f} ms, {fusion / forward:.1f}× a forward pass of "
        f"{1e3 * forward:.0f} ms"
    )


if __name__ == "__main__":
    main()
