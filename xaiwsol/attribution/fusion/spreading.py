"""Spreading evidence to the places that resemble those that have it."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from xaiwsol.attribution.kernels import linear
from xaiwsol.attribution.recipes import unit_range

GRID, OUTPUT = (28, 28), (56, 56)
_TEMPERATURE = 0.2
_COLOUR_WEIGHT = 0.1
_EVIDENCE_WEIGHT = 0.25


class Evidence(NamedTuple):
    maps: Tensor  # from 0 to 1, at the OUTPUT size
    similarity: Tensor  # between every two places of the GRID


Gather = Callable[[Tensor, Tensor], Evidence]  # from a batch and its targets


def resized(maps: Tensor, size: tuple[int, int], mode: str = "bicubic") -> Tensor:
    return F.interpolate(maps[:, None], size, mode=mode, antialias=maps.shape[-1] > size[1])[:, 0]


def centred(features: Tensor) -> Tensor:
    """Each place's direction, once what all places share is taken away."""
    return F.normalize(features - features.mean((2, 3), keepdim=True), dim=1)


def cosines(features: Tensor) -> Tensor:
    places = centred(F.interpolate(features, GRID, mode="bilinear")).flatten(2)
    rows = places.mT.contiguous()
    return torch.stack([linear(of_image, of_image) for of_image in rows])


def spread(batch: Tensor, evidence: Evidence) -> Tensor:
    colours = F.interpolate(batch, GRID, mode="area").flatten(2).mT
    similarity = evidence.similarity - _COLOUR_WEIGHT * torch.cdist(colours, colours)
    affinity = (similarity / _TEMPERATURE).softmax(2)
    means = affinity @ resized(evidence.maps, GRID, "bilinear").flatten(1)[..., None]
    return unit_range(resized(means.view(-1, *GRID), OUTPUT)) + _EVIDENCE_WEIGHT * evidence.maps
