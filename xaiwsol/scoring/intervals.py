"""Uncertainty: a percentile bootstrap over images, paired between runs."""

import math
from collections.abc import Sequence

import numpy as np

from xaiwsol.scoring.metrics import Variant, pixel_precision
from xaiwsol.scoring.outcomes import Outcomes

RESAMPLES = 1000
LEVEL = 0.05
_BLOCK = 8192  # samples at a time, so that memory does not grow with their number


class Bootstrap:
    """Seeded resamples of a set's images. An image's samples are drawn together."""

    def __init__(self, images: np.ndarray) -> None:
        _, image_of = np.unique(images, return_inverse=True)
        count, random = image_of.max() + 1, np.random.default_rng(0)
        self._weights = np.empty((RESAMPLES, len(images)), np.uint8)
        for row in self._weights:
            row[:] = np.bincount(random.integers(0, count, count), minlength=count)[image_of]
        self._sizes = self._weights.sum(1, dtype=np.int64)

    def _sums(self, values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """From k × samples to resamples × k."""
        blocks = (slice(first, first + _BLOCK) for first in range(0, values.shape[1], _BLOCK))
        sums = np.zeros((RESAMPLES, len(values)))
        for block in blocks:
            sums += self._weights[:, block].astype(dtype) @ values[:, block].T.astype(dtype)
        return sums

    def scores(self, variant: Variant, outcomes: Outcomes) -> np.ndarray:
        """The score in each resample, with τ chosen anew unless it is fixed."""
        if variant.metric == "pxap":
            pixels = outcomes["pixels"]
            return pixel_precision(
                self._sums(pixels.reshape(len(pixels), -1).T, np.float64).reshape(RESAMPLES, 2, -1)
            )
        if variant.metric == "pointing":
            return (
                100
                * self._sums(outcomes["distance"][None] <= variant.tolerance)[:, 0]
                / self._sizes
            )

        _, contours, _, within = variant.definition
        taus = np.unique(np.concatenate([variant.candidates(delta) for delta in variant.deltas]))
        iou = outcomes.at(f"iou_{contours}", taus)
        if within:
            iou *= outcomes["rank"] < within
        hits = [
            _contenders(iou[np.isin(taus, variant.candidates(delta))] >= delta)
            for delta in variant.deltas
        ]
        sums = np.split(
            self._sums(np.concatenate(hits)), np.cumsum([len(own) for own in hits[:-1]]), axis=1
        )
        return 100 * np.mean([own.max(1) for own in sums], axis=0) / self._sizes


def _contenders(hits: np.ndarray) -> np.ndarray:
    """The τ that a resample could make the best: with a hit of its own, and not far behind."""
    bits = np.packbits(hits, axis=1)
    best = np.bitwise_count(bits).sum(1).argmax()
    gains, losses = (
        np.bitwise_count(own).sum(1, dtype=int) for own in (bits & ~bits[best], ~bits & bits[best])
    )
    close = (gains > 0) & (losses - gains < 6 * np.sqrt(gains + losses))  # six deviations
    close[1:] &= (bits[1:] != bits[:-1]).any(1)
    close[best] = True
    return hits[close]


def interval(resampled: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2]).tolist()
    return low, high


def p_value(difference: float, resampled: np.ndarray) -> float:
    """Two-sided, from the bootstrap's deviation: 1,000 resamples cannot show the far tails."""
    spread = resampled.std()
    return math.erfc(abs(difference) / spread / math.sqrt(2)) if spread else float(difference == 0)


def holding_up(p_values: Sequence[float]) -> list[bool]:
    """Holm's procedure: the chance of any false alarm among all comparisons is 5 % at most."""
    holds = [False] * len(p_values)
    for place, index in enumerate(np.argsort(p_values)):
        if p_values[index] > LEVEL / (len(p_values) - place):
            break
        holds[index] = True
    return holds
