"""What a method asks of the shared passes, and what it is given for each batch."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from xaiwsol.attribution.layers import Layer
from xaiwsol.attribution.program import Values
from xaiwsol.attribution.rules import Gradient

# From a batch's scores and targets to the weight of each score in what is explained.
Objective = Callable[[Tensor, Tensor], Tensor]


def target_score(scores: Tensor, targets: Tensor) -> Tensor:
    return torch.zeros_like(scores).scatter_(1, targets[:, None], 1)


class Exit(NamedTuple):
    """Logits from an inner value, in place of the model's own."""

    value: int
    head: Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Sweep:
    """A backward pass. Equal ones are run once, for all who ask."""

    rule: type[Gradient] = Gradient
    objective: Objective = target_score
    exit: Exit | None = None
    split: int | None = None  # DeepLIFT has a baseline, and so a sweep, for each layer


class Passes(NamedTuple):
    values: Values
    gradients: Callable[[Sweep], Values]


class Reading(NamedTuple):
    layer: Layer  # whose grid the maps have
    values: Collection[int]
    gradients: Mapping[Sweep, Collection[int]]
    draw: Callable[[Passes], Tensor]
