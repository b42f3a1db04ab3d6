"""PxAP (Choe et al. 2020): average precision over the pixels of all images."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from xaiwsol.errors import UsageError
from xaiwsol.evaluation.frame import FramedMap, FramedTruth
from xaiwsol.evaluation.intervals import Weights
from xaiwsol.evaluation.metrics.base import Metric
from xaiwsol.evaluation.outcomes import TAU_STEP, Outcomes, tau_grid

FINE_STEP = 0.001
# The lower edges of the bins in which pixels are counted. Both grids' own floats are among them.
PIXEL_EDGES = np.unique(np.concatenate([tau_grid(), tau_grid(FINE_STEP), [1]]))


@dataclass(frozen=True)
class PixelPrecision(Metric):
    tau_step: float = TAU_STEP

    counts_empty_images = is_always_judged = True
    needs, outcome = "masks", "pixels"

    @property
    def description(self) -> str:
        return f"average precision over all pixels, in steps of {self.tau_step:g}"

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> dict[str, np.ndarray]:
        """Background and foreground pixels. Finer bins are kept only for all samples together."""
        from xaiwsol.evaluation.kernels import count_pixels  # rescoring needs no numba

        binned = count_pixels(heatmap.once(_bins), len(PIXEL_EDGES), truth.mask)
        return {"pixels": at_or_above(binned, TAU_STEP).astype(np.uint32), "pooled_pixels": binned}

    def reduce(self, outcomes: Outcomes, weights: Weights) -> np.ndarray:
        return _average_precision(weights.sum(outcomes["pixels"]))

    def measure(self, outcomes: Outcomes) -> tuple[float, tuple[()]]:
        if round(self.tau_step / FINE_STEP, 6) % 1:
            raise UsageError(f"For pxap the τ step must be a multiple of {FINE_STEP}.")
        return float(_average_precision(at_or_above(outcomes["pooled_pixels"], self.tau_step))), ()


def _bins(values: np.ndarray) -> np.ndarray:
    from xaiwsol.evaluation.kernels import pixel_bins

    return pixel_bins(values, PIXEL_EDGES)


@cache
def _nearest_edges(step: float) -> np.ndarray:
    return abs(PIXEL_EDGES[:, None] - np.append(tau_grid(step), 1)).argmin(0)


def at_or_above(binned: np.ndarray, step: float) -> np.ndarray:
    """From counts in PIXEL_EDGES to the counts at or above each τ and 1."""
    return binned[..., ::-1].cumsum(-1)[..., ::-1][..., _nearest_edges(step)]


def _average_precision(counts: np.ndarray) -> np.ndarray:
    """From background and foreground counts at or above each threshold: … × 2 × thresholds."""
    false, true = counts[..., 0, :].astype(float), counts[..., 1, :].astype(float)
    gain = -np.diff(true, append=0)
    return 100 * (gain * true / np.maximum(true + false, 1)).sum(-1) / np.maximum(true[..., 0], 1)
