"""Uncertainty: 95 % intervals from seeded resamples of the photos, paired between runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

Interval = tuple[float, float]
RESAMPLES = 1000
LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
# A few photos often lack the rare one that fails altogether. This is its part of their variance.
_UNSEEN = 0.4
_BLOCK = 8192  # samples at a time, so that memory does not grow with their number


@dataclass(frozen=True)
class Estimate:
    """A score, and how it varies with the photos drawn."""

    value: float
    resampled: np.ndarray  # at the score's own τ
    optimism: float  # the mean gain from choosing τ anew in each resample
    photos: int
    is_share: bool
    bounds: Interval

    def margins(self) -> Interval:
        """The reach below and above the value: Student's, or for a share Wilson's."""
        if not self.is_share:
            return _students(self.resampled, self.photos)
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
        return max(low, float(self.bounds[0])), min(high, float(self.bounds[1]))

    def minus(self, other: "Estimate") -> "Difference":
        """For shares Newcombe's interval, from both scores' margins and correlation."""
        value, optimism = self.value - other.value, self.optimism - other.optimism
        if not self.is_share:
            margins = _students(self.resampled - other.resampled, self.photos)
            return Difference(value, _widened(value, margins, optimism))
        deviations = float(self.resampled.std() * other.resampled.std())
        covariance = float(np.cov(self.resampled, other.resampled, bias=True)[0, 1])
        correlation = covariance / deviations if deviations > 1e-12 else 0
        below, above = (
            math.sqrt(max(0, a * a + b * b - 2 * correlation * a * b))
            for a, b in zip(self.margins(), other.margins()[::-1], strict=True)
        )
        return Difference(value, _widened(value, (below, above), optimism))


def _students(resampled: np.ndarray, photos: int) -> Interval:
    """With Johnson's term for skew added on the side of the long tail, which few photos miss."""
    from scipy.special import stdtrit

    if not (free := photos - 1):
        return math.inf, math.inf
    if (deviation := float(resampled.std())) < 1e-12:
        return 0, 0
    t, error = float(stdtrit(free, 1 - LEVEL / 2)), deviation * math.sqrt(1 + 1 / free)
    skew = float(np.mean((resampled - resampled.mean()) ** 3)) / deviation**3
    shift = skew * (2 * t**2 + 1) / 6
    return error * (t - min(0, shift)), error * (t + max(0, shift))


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


class Resamples:
    """How often each sample is drawn in seeded resamples of whole photos, or whole groups."""

    def __init__(self, images: np.ndarray) -> None:
        _, first, photo_of = np.unique(images, return_index=True, return_inverse=True)
        photo_of = first.argsort().argsort()[photo_of]
        self.photos = count = len(first)
        self.counts = np.empty((RESAMPLES, len(images)), np.uint8)
        random = np.random.default_rng(0)
        for rows in np.array_split(self.counts, min(RESAMPLES, -(-count // 64))):
            drawn = random.integers(0, count, (len(rows), count))
            drawn += count * np.arange(len(rows))[:, None]
            times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
            rows[:] = times if count == len(images) else times[:, photo_of]
        self.totals = self.counts.sum(1, dtype=np.uint32)


class Weights(NamedTuple):
    """Rows of weights for the samples. A metric's `reduce` takes sums and means under each."""

    counts: np.ndarray
    samples: np.ndarray  # which one each column weighs
    totals: np.ndarray  # of each row

    @classmethod
    def unit(cls, count: int) -> "Weights":
        return cls(np.ones((1, count), np.uint8), np.arange(count), np.array([count]))

    def sum(self, values: np.ndarray) -> np.ndarray:
        """From samples × … to rows × …"""
        columns = values.reshape(len(values), -1).T
        dtype: type[np.floating] = np.float32 if values.dtype == bool else np.float64
        sums = np.zeros((len(self.counts), len(columns)))
        for first in range(0, len(values), _BLOCK):
            drawn = columns[:, self.samples[first : first + _BLOCK]].astype(dtype)
            sums += self.counts[:, first : first + _BLOCK].astype(dtype) @ drawn.T
        return sums.reshape(len(sums), *values.shape[1:])

    def mean(self, values: np.ndarray) -> np.ndarray:
        return (self.sum(values).T / self.totals).T


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which are significant, if the chance of any false alarm among them is to be 5 % at most."""
    holds = [False] * len(p_values)
    for place, index in enumerate(np.argsort(p_values)):
        if p_values[index] > LEVEL / (len(p_values) - place):
            break
        holds[index] = True
    return holds
