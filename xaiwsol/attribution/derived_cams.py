"""CAMs that are built on others: RefineCAM multiplies layers, and Finer-CAM contrasts classes."""

from dataclasses import dataclass
from typing import Annotated

import torch
import torch.nn.functional as F
from torch import Tensor

from xaiwsol.attribution.kinds import About, Reader
from xaiwsol.attribution.layers import Layers
from xaiwsol.attribution.parameters import Between
from xaiwsol.attribution.passes import Passes, Reading, Sweep, target_score
from xaiwsol.attribution.recipes import RECIPES, unit_range


def _refinecam(layers: Layers, name: str) -> Reading:
    first = RECIPES["gradcam++"].plan(layers, name)
    later = (number for number, stage in layers.stages.items() if stage.value > first.layer.value)
    cams = [first, *(RECIPES["gradcam++"].plan(layers, number) for number in later)]
    values = [cam.layer.value for cam in cams]

    def draw(passes: Passes) -> Tensor:
        maps = [unit_range(cam.draw(passes))[:, None] for cam in cams]
        resized = [F.interpolate(m, maps[0].shape[2:], mode="bilinear") for m in maps]
        return torch.cat(resized, 1).prod(1)

    return Reading(first.layer, values, {Sweep(): values}, draw)


def _finer_cam(
    layers: Layers,
    name: str,
    gamma: Annotated[float, Between(0, 10)] = 0.6,
    references: Annotated[int, Between(1, 1000)] = 3,
) -> Reading:
    sweep = Sweep(objective=_Contrast(gamma, references))
    return RECIPES["gradcam-relu"].plan(layers, name, sweep)


@dataclass(frozen=True)
class _Contrast:
    """The target's score, less `gamma` times the mean of the scores nearest to it."""

    gamma: float
    references: int

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        count, targets = min(self.references, scores.shape[1] - 1), targets[:, None]
        distances = (scores - scores.gather(1, targets)).abs().scatter(1, targets, torch.inf)
        rivals = distances.topk(count, largest=False).indices
        return target_score(scores, targets[:, 0]).scatter_(1, rivals, -self.gamma / count)


DERIVED_CAMS = {
    "refinecam": Reader(
        _refinecam,
        About("Π Grad-CAM++ of the layer and all later ones", "arXiv:2605.14641", "1 to 2"),
        ("1", "2", "3"),
    ),
    "finer-cam": Reader(
        _finer_cam,
        About("Grad-CAM of the logit less γ · its nearest rivals'", "Zhang et al. 2025", "1 to 2"),
        ("4",),
    ),
}
