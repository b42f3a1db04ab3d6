"""Fusion: class evidence from two enlarged views, spread to the places that look alike.

The evidence marks an object's most telling parts, and the network's own features say what else
belongs with them. Every constant was chosen on imagenet-600-resized, with ResNet-50.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.kinds import About, Explain, Method, Procedure, Setup
from xaiwsol.attribution.recipes import RECIPES

_SCALES = 10 / 7, 2  # the first view is also mirrored
_GRID, _OUTPUT = (28, 28), (56, 56)
_TEMPERATURE = 0.2
_COLOUR_WEIGHT = 0.1
_EVIDENCE_WEIGHT = 0.25
_READINGS = {
    "class": (RECIPES["gradcam-relu"], "4"),
    "detail": (RECIPES["layercam"], "3"),
    "features": (Method(None, lambda a, _: a), "3"),
}


def _resized(maps: Tensor, size: tuple[int, int], mode: str = "bicubic") -> Tensor:
    return F.interpolate(maps[:, None], size, mode=mode, antialias=maps.shape[-1] > size[1])[:, 0]


def _unit_range(maps: Tensor) -> Tensor:
    maps = maps - maps.amin((1, 2), keepdim=True)
    return maps / maps.amax((1, 2), keepdim=True).clamp_min(torch.finfo(maps.dtype).tiny)


def _likeness(features: Tensor) -> Tensor:
    """The cosine between every two places, once what all places share is taken away."""
    places = F.interpolate(features, _GRID, mode="bilinear").flatten(2)
    places = F.normalize(places - places.mean(2, keepdim=True), dim=1)
    return places.mT @ places


def _view(batch: Tensor, scale: float, mirrored: bool) -> Tensor:
    size = [round(side * scale) for side in batch.shape[2:]]
    return F.interpolate(batch.flip(3) if mirrored else batch, size, mode="bilinear")


def _build(setup: Setup) -> Explain:
    def engines(scales: tuple[float, ...]) -> list[tuple[Engine[str], float, bool]]:
        return [
            (
                Engine(setup.module, _view(setup.example, scale, mirrored), _READINGS, setup.head),
                scale,
                mirrored,
            )
            for scale, mirrored in zip(scales, (True, False), strict=True)
        ]

    try:
        views = engines(_SCALES)
    except torch.cuda.OutOfMemoryError:
        raise
    except (RuntimeError, AssertionError):  # a network with one input size, such as a ViT
        views = engines((1, 1))

    def explain(batch: Tensor, targets: Tensor) -> Tensor:
        classes, details, likenesses = [], [], []
        for engine, scale, mirrored in views:
            found = engine.explain(_view(batch, scale, mirrored), targets.tolist()).maps
            found = {name: maps.flip(-1) if mirrored else maps for name, maps in found.items()}
            classes.append(_unit_range(_resized(found["class"], _OUTPUT)))
            details.append(_unit_range(_resized(found["detail"], _OUTPUT)))
            likenesses.append(_likeness(found["features"]))
        where, detail, likeness = (
            torch.stack(own).mean(0) for own in (classes, details, likenesses)
        )
        evidence = _unit_range(detail * where.sqrt()).sqrt()

        colours = F.interpolate(batch, _GRID, mode="area").flatten(2).mT
        affinity = (
            (likeness - _COLOUR_WEIGHT * torch.cdist(colours, colours)) / _TEMPERATURE
        ).softmax(2)
        spread = affinity @ _resized(evidence, _GRID, "bilinear").flatten(1)[..., None]
        return _unit_range(_resized(spread.view(-1, *_GRID), _OUTPUT)) + _EVIDENCE_WEIGHT * evidence

    return explain


FUSION = Procedure(
    _build,
    About("LayerCAM · √CAM of two enlarged views, spread by feature affinity", "xaiwsol", "7"),
    reentrant=True,
)
