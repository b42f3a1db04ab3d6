"""The methods: each names its backward sweep, and turns what that brings to a layer into a map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from xaiwsol.attribution.rules import DeepLift, Gradient, Guided
from xaiwsol.errors import UsageError, unknown
from xaiwsol.scoring.baselines import BASELINES

LAYERS = ("0", "1", "2", "3", "4")
# From a layer's activation and gradient (images, channels, height, width) to one map an image.
Recipe = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Method:
    rule: type[Gradient]
    recipe: Recipe
    at_input: Recipe | None = None  # where layer 0 has a recipe of its own
    first_conv: bool = False  # layer 0 is the first convolution's output
    blank_at_last: bool = False  # behind global pooling, layer 4 gives a constant map


def _weighted_sum(weights: Tensor, maps: Tensor) -> Tensor:
    return (weights[:, :, None, None] * maps).sum(1)


def _gradcam(a: Tensor, g: Tensor) -> Tensor:
    return _weighted_sum(g.mean((2, 3)), a)


def _saliency(a: Tensor, g: Tensor) -> Tensor:
    return F.avg_pool2d(_weighted_sum(g.sum((2, 3)), g) / g.shape[1], 2, stride=1, padding=1)


def _guided(a: Tensor, g: Tensor) -> Tensor:
    return F.max_pool2d(-g.sum(1), 2, stride=1, padding=1)


METHODS = {
    "gradcam": Method(Gradient, _gradcam, first_conv=True),
    "saliency": Method(Gradient, _saliency, lambda a, g: g.amax(1).abs(), blank_at_last=True),
    "deeplift": Method(DeepLift, lambda a, g: (a * g).sum(1)),
    "gbp": Method(Guided, _guided, lambda a, g: g.sum(1), blank_at_last=True),
}
GRID = ("gradcam", "saliency", "deeplift", "gbp")


class Cell(NamedTuple):
    method: str
    layer: str

    def __str__(self) -> str:
        return f"{self.method}/{self.layer}"


def choose_cells(methods: Sequence[str], layers: Sequence[str]) -> list[Cell]:
    """Every method at every layer, less the cells that are constant."""
    for method in methods:
        if method not in METHODS:
            raise unknown("method", method, [*METHODS, *BASELINES])
    asked = dict.fromkeys(Cell(m, layer) for m in methods or GRID for layer in layers or LAYERS)
    cells = [c for c in asked if not (c.layer == "4" and METHODS[c.method].blank_at_last)]
    if not cells:
        raise UsageError(
            f"{next(iter(asked))} has no map: behind global pooling the gradient is the same at "
            "every position. Choose a layer from 0 to 3."
        )
    return cells
