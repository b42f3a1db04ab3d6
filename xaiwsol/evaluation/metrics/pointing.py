"""The pointing game (Zhang et al. 2016): does the map peak at the object?"""

from dataclasses import dataclass

import numpy as np

from xaiwsol.evaluation.frame import FramedMap, FramedTruth
from xaiwsol.evaluation.intervals import Weights
from xaiwsol.evaluation.metrics.base import Metric
from xaiwsol.evaluation.outcomes import Outcomes

TOLERANCE = 15.0


@dataclass(frozen=True)
class Pointing(Metric):
    tolerance: float = TOLERANCE

    counts_photo_pixels = is_always_judged = is_share = True
    outcome = "distance"

    @property
    def description(self) -> str:
        return f"the peak lies within {self.tolerance:g} of the photo's pixels of the truth"

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> np.float32:
        """From the middle of the first highest pixel to the truth. A constant map misses."""
        from xaiwsol.evaluation import kernels  # rescoring needs no numba

        if heatmap.is_constant:
            return np.float32(np.inf)
        y, x = divmod(heatmap.peak, len(heatmap.values))
        if truth.mask is None:
            return np.float32(kernels.box_distance(x, y, truth.photo_boxes, *truth.pixel_size))
        return np.float32(kernels.mask_distance(x, y, truth.mask[0], *truth.pixel_size))

    def reduce(self, outcomes: Outcomes, weights: Weights) -> np.ndarray:
        return 100 * weights.mean(outcomes["distance"] <= self.tolerance)
