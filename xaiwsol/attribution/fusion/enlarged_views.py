"""A CNN's evidence, from two enlarged views."""

import re

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.fusion.spreading import OUTPUT, Evidence, Gather, cosines, resized
from xaiwsol.attribution.kinds import Setup
from xaiwsol.attribution.layers import Layers, NoSuchStage
from xaiwsol.attribution.placement import Placement
from xaiwsol.attribution.program import Program, record
from xaiwsol.attribution.recipes import ACTIVATION, RECIPES, unit_range
from xaiwsol.errors import InputError

_SCALES: tuple[float, float] = 10 / 7, 2  # the first view is also mirrored
_SIZE_WORDS = re.compile(r"size|shape|dimension|divisible|resolution|\d ?[x×] ?\d", re.IGNORECASE)
_READINGS = {
    "class": (RECIPES["gradcam-relu"], "4"),
    "detail": (RECIPES["layercam"], "3"),
    "features": (ACTIVATION, "3"),
}


def _view(batch: Tensor, scale: float, mirrored: bool) -> Tensor:
    size = [round(side * scale) for side in batch.shape[2:]]
    return F.interpolate(batch.flip(3) if mirrored else batch, size, mode="bilinear")


def _places(program: Program) -> list[Placement]:
    return [Layers(program).find(layer).placement for layer in "34"]


def can_enlarge(module: nn.Module, image: Tensor) -> bool:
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
        if stage_refusal(program) or _places(program) != usual:
            return False
    return True


def _about_size(error: Exception) -> bool:
    """Whether it is a model's own check of its input, or torch's on shapes that do not fit."""
    if isinstance(error, RuntimeError):
        return "memory" not in str(error) and bool(_SIZE_WORDS.search(str(error)))
    return not isinstance(error, InputError)


def stage_refusal(program: Program) -> str | None:
    try:
        _places(program)
    except NoSuchStage as error:
        return f"Fusion reads layers 3 and 4. {error}"
    return None


def enlarged_views(setup: Setup) -> Gather:
    scales = _SCALES if can_enlarge(setup.module, setup.example[:1]) else (1, 1)
    views = []
    for scale, mirrored in zip(scales, (True, False), strict=True):
        example = _view(setup.example, scale, mirrored)
        engine = Engine(setup.module, example, _READINGS, setup.readout, is_coarse=True)
        views.append((engine, scale, mirrored))

    def gather(batch: Tensor, targets: Tensor) -> Evidence:
        classes, details, similarities = [], [], []
        for engine, scale, mirrored in views:
            maps = engine.explain(_view(batch, scale, mirrored), targets.tolist()).maps
            maps = {name: maps[name].flip(-1) for name in maps} if mirrored else maps
            classes.append(unit_range(resized(maps["class"], OUTPUT)))
            details.append(unit_range(resized(maps["detail"], OUTPUT)))
            similarities.append(cosines(maps["features"]))
        where, detail = torch.stack(classes).mean(0), torch.stack(details).mean(0)
        return Evidence(unit_range(detail * where.sqrt()).sqrt(), torch.stack(similarities).mean(0))

    return gather
