"""Fitted binary classifiers as plain arrays, so that a saved model needs no scikit-learn.

Each scores histograms, and gives the importance of each bin.
"""

from dataclasses import dataclass

import numpy as np

from xaiwsol.bovw.words import histograms
from xaiwsol.jit import kernel

_PATH_POINTS = 16


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    bias: np.ndarray
    power: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.einsum("ij,j->i", x.astype(np.float64) ** self.power, self.weights) + self.bias

    def importances(self, histogram: np.ndarray) -> np.ndarray:
        return self.weights


@dataclass(frozen=True)
class Trees:
    """All nodes in one table. A leaf is its own child, and holds its tree's vote."""

    roots: np.ndarray
    shares: np.ndarray  # each tree's weight
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    vote: np.ndarray
    impurity_decrease: np.ndarray

    def scores(self, x: np.ndarray, trees: int | None = None) -> np.ndarray:
        rows = np.arange(len(x))[:, None]
        nodes = np.tile(self.roots[:trees], (len(x), 1))
        while True:
            right = x[rows, self.feature[nodes]] > self.threshold[nodes]
            before, nodes = nodes, self.children[nodes, right.astype(int)]
            if (nodes == before).all():
                return (self.vote[nodes] * self.shares[:trees]).sum(1) / self.shares[:trees].sum()

    def importances(self, histogram: np.ndarray) -> np.ndarray:
        return self.impurity_decrease


@dataclass(frozen=True)
class Chi2:
    """The decision is `Σ coefficient · exp(−d / width) + bias` over the support vectors."""

    support: np.ndarray  # their word counts
    coefficients: np.ndarray
    bias: np.ndarray
    width: np.ndarray
    baseline: np.ndarray  # the mean training histogram

    def scores(self, x: np.ndarray) -> np.ndarray:
        similarity = np.exp(-chi2_distances(x, histograms(self.support)) / self.width)
        return (similarity * self.coefficients).sum(1) + self.bias

    def importances(self, histogram: np.ndarray) -> np.ndarray:
        """The decision's mean gradient on the line from the baseline to this histogram.

        Times `histogram - baseline` these are integrated gradients, which sum to the change in
        the decision; for a linear SVM they would be its weights.
        """
        support = histograms(self.support)
        nodes, weights = np.polynomial.legendre.leggauss(_PATH_POINTS)
        shares = (nodes[:, None] + 1) / 2
        path = (self.baseline + shares * (histogram - self.baseline)).astype(np.float32)
        similarity = np.exp(-chi2_distances(path, support) / self.width)
        by_distance = -weights[:, None] / 2 * similarity * self.coefficients / self.width
        return _chi2_gradient(path, support, by_distance)


_TINY = np.float32(1e-30)  # so that two empty bins give 0, not 0 / 0


@kernel
def chi2_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`Σ (a − b)² / (a + b)` for each row of `a` and of `b`."""
    out = np.empty((len(a), len(b)))
    terms = np.empty(a.shape[1], np.float32)
    ones = np.ones_like(terms)
    for i in range(len(a)):
        for j in range(len(b)):
            for k in range(len(terms)):
                terms[k] = (a[i, k] - b[j, k]) * (a[i, k] - b[j, k]) / (a[i, k] + b[j, k] + _TINY)
            out[i, j] = np.dot(terms, ones)
    return out


@kernel
def _chi2_gradient(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The gradient of `Σ weights · chi2_distances(a, b)` by `a`, summed over its rows."""
    out = np.zeros(a.shape[1])
    for i in range(len(a)):
        for j in range(len(b)):
            for k in range(len(out)):
                share = b[j, k] / (a[i, k] + b[j, k] + _TINY)
                out[k] += weights[i, j] * (1 - 4 * share * share)
    return out


BinaryClassifier = Linear | Trees | Chi2
KINDS: dict[str, type[BinaryClassifier]] = {
    "linear-svm": Linear,
    "random-forest": Trees,
    "adaboost": Trees,
    "chi2-svm": Chi2,
}


@dataclass(frozen=True)
class Detector:
    """One classifier of one class."""

    classifier: BinaryClassifier
    setting: dict[str, float]  # what cross-validation chose
    validation_precision: float
    calibration: tuple[float, float]  # Platt's slope and intercept, from held-out folds

    def confidences(self, scores: np.ndarray) -> np.ndarray:
        slope, intercept = self.calibration
        return (1 + np.tanh((slope * scores + intercept) / 2)) / 2
