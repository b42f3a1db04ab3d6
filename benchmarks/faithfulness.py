"""The metrics that run ResNet-50, against torchcam and pytorch-grad-cam; and those of masks.

Both sides make Grad-CAM and judge it, with the same steps and cores. The trivial baselines, which a
workspace computes once for a model, are not timed.
"""

import time
from functools import partial

import numpy as np
import timm
import torch
from costs import model_and_photos
from PIL import Image
from pytorch_grad_cam.metrics.road import ROADCombined
from pytorch_grad_cam.utils.model_targets import ClassifierOutputSoftmaxTarget
from timing import data
from torchcam.methods import GradCAM
from torchcam.metrics import DeletionInsertionMetric

import xaiwsol
from xaiwsol.evaluation.frame import Frame


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def show(job, count, ours, theirs, peer):
    (value, seconds), (expected, slower) = ours, theirs
    assert np.allclose(value, expected, atol=0.2), (value, expected)
    print(
        f"{job}: {seconds / count:.2f} s an image, {peer} {slower / seconds:.1f}× as long; "
        f"scores {np.round(value, 2)} and {np.round(expected, 2)}"
    )


def framed(maps):
    return np.stack([Frame().heatmap(raw) for raw in maps["gradcam-relu/4"]])


def models():
    model, x = model_and_photos()
    explain = xaiwsol.Explainer(model, "gradcam-relu", 4)
    explain.score(x[:2], metric="road")  # records the model, and loads the kernels

    def ours(metric):
        return [s.value for s in explain.score(x, metric=metric)["gradcam-relu/4"].values()]

    def road():
        maps = explain(x)
        targets = [ClassifierOutputSoftmaxTarget(target) for target in maps.targets]
        return (
            100
            * ROADCombined([20, 40, 60, 80])(x.contiguous(), framed(maps), targets, model).mean()
        )

    def curves(batch_size):
        hooked = timm.create_model("resnet50.tv_in1k", pretrained=True).eval()
        softmax = partial(torch.softmax, dim=-1)
        extractor = GradCAM(hooked, "layer4")
        ranked = iter(framed(explain(x)))  # it makes its own map, and then ranks by ours
        extractor.fuse_cams = lambda _: torch.tensor(next(ranked))[None]
        metric = DeletionInsertionMetric(extractor, softmax, batch_size=batch_size)
        _, seconds = timed(lambda: [metric.update(image[None].contiguous()) for image in x])
        return [100 * area for area in metric.summary().values()], seconds

    show("road", len(x), timed(ours, "road"), timed(road), "pytorch-grad-cam")
    fastest = min(map(curves, (4, 32)), key=lambda result: result[1])
    show("deletion, insertion", len(x), timed(ours, "deletion,insertion"), fastest, "torchcam")


def masks():
    truth = [np.array(Image.open(p).convert("L")) > 127 for p in data("ecssd-40/masks").iterdir()]
    truth = [np.array(Image.fromarray(mask).resize((224, 224))) for mask in truth] * 25
    maps = np.random.default_rng(0).normal(size=(len(truth), 7, 7))
    one, six = (
        min(timed(xaiwsol.score, maps, masks=truth, metric=metric)[1] for _ in range(3))
        for metric in ("pxap", "pxap,energy,ap,dice,miou,pixel-acc")
    )
    print(f"pxap: {one:.2f} s for 1,000 maps; with the five others {six / one:.2f}× as long")


if __name__ == "__main__":
    models()
    masks()
