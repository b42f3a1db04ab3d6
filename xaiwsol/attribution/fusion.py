"""Fusion: class evidence from two enlarged views, spread to the places that look alike.

The evidence marks an object's most telling parts, and the network's own features say what else
belongs with them. Every constant was chosen on imagenet-600-resized, with ResNet-50.
"""

import re

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.kinds import About, Explain, Procedure, Setup
from xaiwsol.attribution.layers import Layers, NoSuchStage
from xaiwsol.attribution.placement import Placement
from xaiwsol.attribution.program import Program, record
from xaiwsol.attribution.recipes import ACTIVATION, RECIPES
from xaiwsol.errors import InputError

_SCALES: tuple[float, float] = 10 / 7, 2  # the first view is also mirrored
_GRID, _OUTPUT = (28, 28), (56, 56)
_TEMPERATURE = 0.2
_COLOUR_WEIGHT = 0.1
_EVIDENCE_WEIGHT = 0.25
_SIZE_WORDS = re.compile(r"size|shape|dimension|divisible|resolution|\d ?[x×] ?\d", re.IGNORECASE)
_READINGS = {
    "class": (RECIPES["gradcam-relu"], "4"),
    "detail": (RECIPES["layercam"], "3"),
    "features": (ACTIVATION, "3"),
}


def _resized(maps: Tensor, size: tuple[int, int], mode: str = "bicubic") -> Tensor:
    return F.interpolate(maps[:, None], size, mode=mode, antialias=maps.shape[-1] > size[1])[:, 0]


def _unit_range(maps: Tensor) -> Tensor:
    maps = maps - maps.amin((1, 2), keepdim=True)
    return maps / maps.amax((1, 2), keepdim=True).clamp_min(torch.finfo(maps.dtype).tiny)


def _similarity(features: Tensor) -> Tensor:
    """The cosine between every two places, once what all places share is taken away."""
    places = F.interpolate(features, _GRID, mode="bilinear").flatten(2)
    places = F.normalize(places - places.mean(2, keepdim=True), dim=1)
    return places.mT @ places


def _view(batch: Tensor, scale: float, mirrored: bool) -> Tensor:
    size = [round(side * scale) for side in batch.shape[2:]]
    return F.interpolate(batch.flip(3) if mirrored else batch, size, mode="bilinear")


def _places(program: Program) -> list[Placement]:
    return [Layers(program).find(layer).placement for layer in "34"]


def _can_enlarge(module: nn.Module, image: Tensor) -> bool:
    """Whether the model takes the larger views, and sees the same part of the photo in them."""
    usual = _places(record(module, image))
    for scale in _SCALES:
        view = _view(image, scale, False)
        try:
            program = record(module, view)
        except (RuntimeError, ValueError, AssertionError) as error:
            if _about_size(error):
                return False
            if isinstance(error, InputError | torch.cuda.OutOfMemoryError):
                raise
            raise InputError(
                f"The model fails on fusion's view of {view.shape[3]}×{view.shape[2]} pixels, and "
                f"not for its size: {error}"
            ) from error
        if _refusal(program) or _places(program) != usual:
            return False
    return True


def _about_size(error: Exception) -> bool:
    """Whether it is a model's own check of its input, or torch's on shapes that do not fit."""
    if isinstance(error, RuntimeError):
        return "memory" not in str(error) and bool(_SIZE_WORDS.search(str(error)))
    return not isinstance(error, InputError)


def _refusal(program: Program) -> str | None:
    try:
        _places(program)
    except NoSuchStage as error:
        return f"Fusion reads layers 3 and 4. {error}"
    return None


def _remark(module: nn.Module, image: Tensor) -> str | None:
    if _can_enlarge(module, image):
        return None
    return "The model works at one input size, so fusion's views are not enlarged."


def _build(setup: Setup) -> Explain:
    scales = _SCALES if _can_enlarge(setup.module, setup.example[:1]) else (1, 1)
    views = []
    for scale, mirrored in zip(scales, (True, False), strict=True):
        example = _view(setup.example, scale, mirrored)
        views.append((Engine(setup.module, example, _READINGS, setup.readout), scale, mirrored))

    def explain(batch: Tensor, targets: Tensor) -> Tensor:
        classes, details, similarities = [], [], []
        for engine, scale, mirrored in views:
            maps = engine.explain(_view(batch, scale, mirrored), targets.tolist()).maps
            maps = {name: maps[name].flip(-1) for name in maps} if mirrored else maps
            classes.append(_unit_range(_resized(maps["class"], _OUTPUT)))
            details.append(_unit_range(_resized(maps["detail"], _OUTPUT)))
            similarities.append(_similarity(maps["features"]))
        where, detail = torch.stack(classes).mean(0), torch.stack(details).mean(0)
        evidence = _unit_range(detail * where.sqrt()).sqrt()

        colours = F.interpolate(batch, _GRID, mode="area").flatten(2).mT
        similarity = torch.stack(similarities).mean(0)
        similarity = similarity - _COLOUR_WEIGHT * torch.cdist(colours, colours)
        affinity = (similarity / _TEMPERATURE).softmax(2)
        spread = affinity @ _resized(evidence, _GRID, "bilinear").flatten(1)[..., None]
        return _unit_range(_resized(spread.view(-1, *_GRID), _OUTPUT)) + _EVIDENCE_WEIGHT * evidence

    return explain


FUSION = Procedure(
    _build,
    About("LayerCAM · √CAM of two enlarged views, spread by feature affinity", "xaiwsol", "7"),
    refusal=_refusal,
    remark=_remark,
    reentrant=True,
)
