"""Does the map mark what the model relies on? These metrics run the model, and need no truth."""

from typing import ClassVar, NamedTuple

import numpy as np

from xaiwsol.evaluation.metrics.base import Metric

_STEPS = 20
_ROAD_SHARES = 0.2, 0.4, 0.6, 0.8
_ROAD_NOISE = 0.01


class Probabilities(NamedTuple):
    """The target's, for one sample."""

    perturbed: np.ndarray
    intact: float
    blank: float  # of an input of zeros
    pixels: int  # in the input


class ModelMetric(Metric):
    """Its judgements are costly, so each is stored as it comes, and `--limit` applies."""

    needs, trivial = "model", ("center", "random patches")


class Perturbation(ModelMetric):
    """It changes the input by the map, and judges what becomes of the target's probability."""

    passes: ClassVar[int]

    def inputs(self, heatmap: np.ndarray, image: np.ndarray, seed: int) -> np.ndarray:
        """`passes` changed copies of a normalised input. The map has its size, within [0, 1]."""
        raise NotImplementedError

    def effect(self, probabilities: Probabilities) -> float:
        raise NotImplementedError


class Deletion(Perturbation):
    """The area under the probability, while the map's highest pixels are removed."""

    higher_is_better, passes = False, _STEPS - 1

    def inputs(self, heatmap: np.ndarray, image: np.ndarray, seed: int) -> np.ndarray:
        return image * (_ranks(heatmap) >= _steps(heatmap.size)[1:-1, None, None, None])

    def effect(self, probabilities: Probabilities) -> float:
        perturbed, intact, blank, pixels = probabilities
        return float(np.trapezoid([intact, *perturbed, blank], _steps(pixels) / pixels))


class Insertion(Perturbation):
    """The area under the probability, while the map's highest pixels are restored."""

    passes = _STEPS - 1

    def inputs(self, heatmap: np.ndarray, image: np.ndarray, seed: int) -> np.ndarray:
        return image * (_ranks(heatmap) < _steps(heatmap.size)[1:-1, None, None, None])

    def effect(self, probabilities: Probabilities) -> float:
        perturbed, intact, blank, pixels = probabilities
        return float(np.trapezoid([blank, *perturbed, intact], _steps(pixels) / pixels))


class Road(Perturbation):
    """Half the gap in probability between filling in the map's lowest pixels and its highest."""

    bounds, passes = (-50, 50), 2 * len(_ROAD_SHARES)

    def inputs(self, heatmap: np.ndarray, image: np.ndarray, seed: int) -> np.ndarray:
        from xaiwsol.evaluation.imputation import filled_in  # rescoring needs no numba

        ranks, counts = _ranks(heatmap), [round(share * heatmap.size) for share in _ROAD_SHARES]
        holes = [ranks >= heatmap.size - count for count in counts]
        holes += [ranks < count for count in counts]
        noise = _ROAD_NOISE * np.random.default_rng(seed).standard_normal(image.shape, np.float32)
        return np.stack([filled_in(image, hole) + noise * hole for hole in holes])

    def effect(self, probabilities: Probabilities) -> float:
        without_least, without_most = probabilities.perturbed.reshape(2, -1).mean(1)
        return float(without_least - without_most) / 2


class AverageDrop(Perturbation):
    """The share of the probability that is lost when the input is multiplied by the map."""

    higher_is_better, passes = False, 1

    def inputs(self, heatmap: np.ndarray, image: np.ndarray, seed: int) -> np.ndarray:
        return (image * heatmap.astype(image.dtype))[None]

    def effect(self, probabilities: Probabilities) -> float:
        (perturbed,), intact = probabilities[:2]
        return float(1 - perturbed / intact) if perturbed < intact else 0.0


class Randomization(ModelMetric):
    """The rank correlation with the map from shuffled weights."""

    needs, bounds = "method", (-1, 1)
    higher_is_better = is_percentage = False

    def similarity(self, heatmap: np.ndarray, other: np.ndarray) -> float:
        """Of two maps in the frame. A constant map has similarity 0."""
        if not (np.ptp(heatmap) and np.ptp(other)):
            return 0.0
        return float(np.corrcoef(_mean_ranks(heatmap), _mean_ranks(other))[0, 1])


def _ranks(heatmap: np.ndarray) -> np.ndarray:
    """Each pixel's place, from 0 for the highest. Of equal pixels the earlier comes first."""
    ranks = np.empty(heatmap.size, np.int32)
    ranks[np.argsort(-heatmap, axis=None, kind="stable")] = np.arange(heatmap.size)
    return ranks.reshape(heatmap.shape)


def _mean_ranks(heatmap: np.ndarray) -> np.ndarray:
    _, kind, counts = np.unique(heatmap.ravel(), return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[kind]


def _steps(pixels: int) -> np.ndarray:
    """How many pixels have changed before the first step and after each, as in torchcam."""
    return np.minimum(np.arange(_STEPS + 1, dtype=np.int32) * -(-pixels // _STEPS), pixels)
