"""Does the map mark where people look? As pysaliency defines these (Kümmerer et al. 2018)."""

from functools import cache
from typing import cast

import numpy as np

from xaiwsol.evaluation.frame import FramedMap, FramedTruth
from xaiwsol.evaluation.metrics.base import Metric

_BLUR = 1 / 32  # of the frame


class ScanpathSaliency(Metric):
    """The mean of the standardised map at the fixations."""

    needs, is_percentage = "fixations", False

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> float:
        x, y = _places(truth)
        return heatmap.once(_standardised)[y, x].mean()


class FixationAuc(Metric):
    """The chance that a fixated pixel outranks any pixel."""

    needs = "fixations"

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> float:
        x, y = _places(truth)
        ordered, fixated = heatmap.once(_ordered), heatmap.values[y, x]
        below, not_above = ordered.searchsorted(fixated), ordered.searchsorted(fixated, "right")
        return (below + not_above).mean() / (2 * len(ordered))


class FixationCorrelation(Metric):
    """The map's correlation with the blurred fixations."""

    needs, is_percentage, bounds = "fixations", False, (-1, 1)

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> float:
        x, y = _places(truth)
        (columns, x), (rows, y) = (np.unique(axis, return_inverse=True) for axis in (x, y))
        np.add.at(counts := np.zeros((len(rows), len(columns))), (y, x), 1)
        blur = _blur(len(heatmap.values))
        density = blur[rows].T @ (counts @ blur[columns])
        return (heatmap.once(_standardised) * density).mean() / density.std()


def _places(truth: FramedTruth) -> np.ndarray:
    return cast(np.ndarray, truth.fixations).T


def _standardised(heatmap: FramedMap) -> np.ndarray:
    """A constant map becomes zeros."""
    values = heatmap.values
    return 0 * values if heatmap.is_constant else (values - values.mean()) / values.std()


def _ordered(heatmap: FramedMap) -> np.ndarray:
    return np.sort(heatmap.values, axis=None)


@cache
def _blur(side: int) -> np.ndarray:
    """Each row is one pixel blurred along its axis, as far as four deviations."""
    distances, deviation = np.subtract.outer(np.arange(side), np.arange(side)), side * _BLUR
    return np.exp(-0.5 * (distances / deviation) ** 2) * (abs(distances) <= 4 * deviation + 0.5)
