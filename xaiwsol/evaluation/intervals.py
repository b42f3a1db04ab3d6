"""Uncertainty: 95 % intervals from seeded resamples of the photos, paired between runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from xaiwsol.evaluation.metrics import Variant, pixel_precision
from xaiwsol.evaluation.outcomes import Outcomes

Interval = tuple[float, float]
RESAMPLES = 1000
LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
# A few photos often lack the rare one that fails altogether. This is its part of their variance.
_UNSEEN = 0.4
_BLOCK = 8192  # samples at a time, so that memory does not grow with their number


@dataclass(frozen=True)
class Estimate:
    """A score in percent, and how it varies with the photos drawn."""

    value: float
    resampled: np.ndarray  # at the score's own τ
    optimism: float  # the mean gain from choosing τ anew in each resample
    photos: int

    def margins(self) -> Interval:
        """The reach below and above the value: Wilson's, for as many trials as vary as much."""
        share, trials = self.value / 100, float(self.photos)
        if (of_one_trial := share * (1 - share)) > 1e-9:
            variance = float(self.resampled.var()) / 100**2
            padded = min(variance + _UNSEEN / trials**2, of_one_trial / trials)
            trials = of_one_trial / max(variance, padded)
        shift = _Z**2 * (0.5 - share)
        reach = _Z * math.sqrt(max(0, of_one_trial) * trials + _Z**2 / 4)
        return 100 * (reach - shift) / (trials + _Z**2), 100 * (reach + shift) / (trials + _Z**2)

    def interval(self) -> Interval:
        low, high = _widened(self.value, self.margins(), self.optimism)
        return max(0.0, low), min(100.0, high)

    def minus(self, other: "Estimate") -> "Difference":
        """Newcombe's interval for paired shares, from both scores' margins and correlation."""
        deviations = float(self.resampled.std() * other.resampled.std())
        covariance = float(np.cov(self.resampled, other.resampled, bias=True)[0, 1])
        correlation = covariance / deviations if deviations > 1e-12 else 0
        below, above = (
            math.sqrt(max(0, a * a + b * b - 2 * correlation * a * b))
            for a, b in zip(self.margins(), other.margins()[::-1], strict=True)
        )
        value = self.value - other.value
        return Difference(value, _widened(value, (below, above), self.optimism - other.optimism))


def _widened(value: float, margins: Interval, optimism: float) -> Interval:
    """To hold the intervals of both the value and the value less its optimism."""
    return value - margins[0] - max(0, optimism), value + margins[1] - min(0, optimism)


@dataclass(frozen=True)
class Difference:
    value: float
    interval: Interval

    def p_value(self) -> float:
        """Two-sided and normal, so that it is LEVEL where the interval just reaches zero."""
        margin = abs(self.value - self.interval[self.value < 0])
        if not margin:
            return float(self.value == 0)
        return math.erfc(abs(self.value) / margin * _Z / math.sqrt(2))


class Bootstrap:
    """Seeded resamples of a cohort's photos. A photo's samples are drawn together."""

    def __init__(self, variant: Variant, outcomes: Outcomes) -> None:
        """Any run of the cohort gives the same resamples."""
        self._prefix = "pixel_" if variant.metric == "pxap" else ""
        images = outcomes[f"{self._prefix}image"][outcomes.paired_order(self._prefix)]
        _, first, photo_of = np.unique(images, return_index=True, return_inverse=True)
        photo_of = first.argsort().argsort()[photo_of]
        self._photos = count = len(first)
        self._weights, random = (
            np.empty((RESAMPLES, len(images)), np.uint8),
            np.random.default_rng(0),
        )
        for row in self._weights:
            row[:] = np.bincount(random.integers(0, count, count), minlength=count)[photo_of]
        self._sizes = self._weights.sum(1, dtype=np.int64)

    def _sums(self, values: np.ndarray, order: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """From k × samples to resamples × k."""
        blocks = (slice(first, first + _BLOCK) for first in range(0, len(order), _BLOCK))
        sums = np.zeros((RESAMPLES, len(values)))
        for block in blocks:
            drawn = values.take(order[block], axis=1)
            sums += self._weights[:, block].astype(dtype) @ drawn.T.astype(dtype)
        return sums

    def estimate(self, variant: Variant, outcomes: Outcomes, value: float) -> Estimate:
        order = outcomes.paired_order(self._prefix)
        if variant.metric == "pxap":
            pixels = outcomes["pixels"].reshape(len(order), -1).T
            counts = self._sums(pixels, order, np.float64).reshape(RESAMPLES, 2, -1)
            return Estimate(value, pixel_precision(counts), 0, self._photos)
        if variant.metric == "pointing":
            hits = [outcomes["distance"][None] <= variant.tolerance]
        else:
            hits = _box_hits(variant, outcomes)
        ends = np.cumsum([len(rows) for rows in hits[:-1]], dtype=int)
        sums = np.split(self._sums(np.concatenate(hits), order), ends, axis=1)
        kept, anew = (
            100 * np.mean([chosen(of_delta) for of_delta in sums], axis=0) / self._sizes
            for chosen in (lambda by_tau: by_tau[:, 0], lambda by_tau: by_tau.max(1))
        )
        return Estimate(value, kept, float(np.mean(anew - kept)), self._photos)


def _box_hits(variant: Variant, outcomes: Outcomes) -> list[np.ndarray]:
    """For each δ, the samples' hits at its contending τ."""
    _, contours, _, within = variant.definition
    taus = np.unique(np.concatenate([variant.candidates(delta) for delta in variant.deltas]))
    # Finer steps than the maps' levels only repeat thresholds.
    thresholds = (taus[:, None] * np.unique(outcomes["top"])).astype(np.uint8)
    distinct = np.append(True, (thresholds[1:] != thresholds[:-1]).any(1)) | bool(variant.taus)
    iou = outcomes.at(f"iou_{contours}", taus := taus[distinct])
    if within:
        iou *= outcomes["rank"] < within
    return [
        _contenders(iou[np.isin(taus, variant.candidates(delta))] >= delta)
        for delta in variant.deltas
    ]


def _contenders(hits: np.ndarray) -> np.ndarray:
    """The best τ, then those that a resample could prefer: with a hit of their own, and close."""
    bits = np.packbits(hits, axis=1)
    best = np.bitwise_count(bits).sum(1).argmax()
    gains, losses = (
        np.bitwise_count(own).sum(1, dtype=int) for own in (bits & ~bits[best], ~bits & bits[best])
    )
    close = (gains > 0) & (losses - gains < 6 * np.sqrt(gains + losses))  # six deviations
    close[1:] &= (bits[1:] != bits[:-1]).any(1)
    return hits[[best, *np.flatnonzero(close)]]


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which are significant, if the chance of any false alarm among them is to be 5 % at most."""
    holds = [False] * len(p_values)
    for place, index in enumerate(np.argsort(p_values)):
        if p_values[index] > LEVEL / (len(p_values) - place):
            break
        holds[index] = True
    return holds
