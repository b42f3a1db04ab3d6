"""Is a heatmap still an explanation? It can find the object and ignore the model."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.stats import spearmanr
from torch import Tensor, nn

from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.engine import Engine
from xaiwsol.evaluation.frame import Frame
from xaiwsol.models.precision import copied

STEPS = 8
_PATCHES = 14  # along each side, in the random order


def randomized(module: nn.Module) -> nn.Module:
    """A copy with each layer's weights shuffled, which keeps their scale and loses all else."""
    shuffled, generator = copied(module), torch.Generator().manual_seed(0)
    for parameter in shuffled.parameters():
        if parameter.ndim > 1:
            order = torch.randperm(parameter.numel(), generator=generator).to(parameter.device)
            parameter.data = parameter.data.flatten()[order].view(parameter.shape)
    return shuffled


def similarity(a: np.ndarray, b: np.ndarray) -> float:
    """The rank correlation of two maps in the frame. A constant map has similarity 0."""
    a, b = Frame().heatmap(a), Frame().heatmap(np.nan_to_num(b))
    return float(spearmanr(a.ravel(), b.ravel()).statistic) if a.any() and b.any() else 0.0


def takes_sigmoid(maker: MapMaker) -> bool:
    """Whether each class has a probability of its own: with one logit, or a closing sigmoid."""
    has_one_logit = maker.program.shapes[maker.program.returned].numel() == 1
    return not maker.readout and (maker.program.final_activation == "sigmoid" or has_one_logit)


class Deletion:
    """The target's mean probability while pixels are removed, the most important first."""

    def __init__(self, maker: MapMaker) -> None:
        copies = maker.image.expand(STEPS, -1, -1, -1)
        self._engine: Engine[str] = Engine(maker.module, copies, {}, maker.readout)
        self.by_sigmoid = takes_sigmoid(maker)

    def by_map(self, image: Tensor, heatmap: np.ndarray, target: int) -> float:
        framed = torch.from_numpy(Frame().heatmap(heatmap))[None, None]
        return self._mean_probability(
            image, F.interpolate(framed, image.shape[2:], mode="bilinear"), target
        )

    def at_random(self, image: Tensor, target: int, seed: int) -> float:
        # Whole patches: scattered pixels would be noise, which harms more than any removal.
        order = torch.rand(1, 1, _PATCHES, _PATCHES, generator=torch.Generator().manual_seed(seed))
        return self._mean_probability(image, F.interpolate(order, image.shape[2:]), target)

    def _mean_probability(self, image: Tensor, importance: Tensor, target: int) -> float:
        ranks = (
            importance.flatten().argsort(descending=True, stable=True).argsort().view_as(importance)
        )
        removed = (torch.arange(STEPS) + 0.5) / STEPS * ranks.numel()
        kept = ranks >= removed.view(-1, 1, 1, 1)
        scores = self._engine.explain(image * kept.to(image.device)).scores
        probabilities = scores.sigmoid() if self.by_sigmoid else scores.softmax(1)
        return 100 * probabilities[:, target].mean().item()
