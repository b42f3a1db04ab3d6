"""The gradient CAMs together against one alone and against pytorch-grad-cam; fusion's cost."""

import time

import cv2
import numpy as np
import pytorch_grad_cam as peer
from costs import forward_pass, model_and_photos, seconds_each

import xaiwsol

PEERS = {
    "gradcam-relu": peer.GradCAM,
    "gradcam++": peer.GradCAMPlusPlus,
    "xgradcam": peer.XGradCAM,
    "hirescam": peer.HiResCAM,
    "layercam": peer.LayerCAM,
}
STAGES = ["1", "2", "3", "4"]


def check_agreement(method, theirs, ours):
    """pytorch-grad-cam gives its maps resized and scaled; the tests compare them exactly."""
    resized = np.stack([cv2.resize(heatmap, (224, 224)) for heatmap in ours])
    likeness = [
        np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(theirs, resized, strict=True)
    ]
    # Its Grad-CAM++ has an epsilon that swamps the small gradients of early layers.
    assert np.median(likeness) > (0.9 if method == "gradcam++" else 0.999), (method, likeness)


def main():
    model, x = model_and_photos()
    one = seconds_each(model, x, ["layercam"], ["1"], 16)
    together = seconds_each(model, x, list(PEERS), STAGES, 16)
    fusion, forward = seconds_each(model, x, ["fusion"], [], 8), forward_pass(model, x)

    start, found = time.perf_counter(), {}
    for name, method in PEERS.items():
        for stage in STAGES:
            with method(model, [model.get_submodule(f"layer{stage}")]) as cam:
                found[name, stage] = cam(x[:4], None)
    theirs = (time.perf_counter() - start) / 4
    ours = xaiwsol.attribute(model, x[:4], list(PEERS), STAGES)
    for (name, stage), maps in found.items():
        if name != "gradcam++" or stage == "4":
            check_agreement(name, maps, ours[f"{name}/{stage}"])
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
