"""Fitting one class's classifiers, tuned by three-fold cross-validation."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from xaiwsol.bovw.boosting import boosted
from xaiwsol.bovw.classifiers import BinaryClassifier, Chi2, Detector, Linear, Trees, chi2_distances
from xaiwsol.bovw.precision import average_precision
from xaiwsol.bovw.words import histograms

FOLDS = 3
COSTS = (0.1, 1, 10, 100, 1000)
TREES = (25, 50, 100)
DEPTHS = (1, 2)

Setting = dict[str, Any]
Trials = Iterator[tuple[Setting, np.ndarray]]  # each setting's scores on the held-out fold


class Problem(NamedTuple):
    counts: np.ndarray
    x: np.ndarray  # their histograms
    y: np.ndarray  # whether each photo is of the class
    power: float  # of the histograms, for the linear SVM
    seed: int


class _Svm:
    """Both SVMs run on a kernel matrix that all folds and costs share."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def kernel(self, rows: np.ndarray, train: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def trials(self, train: np.ndarray, held: np.ndarray) -> Trials:
        inner, outer = self.kernel(train, train), self.kernel(held, train)
        for cost in COSTS:
            svm = SVC(C=cost, kernel="precomputed").fit(inner, self.problem.y[train])
            yield {"cost": cost}, svm.decision_function(outer)

    def solve(self, cost: float) -> SVC:
        rows = np.arange(len(self.problem.y))
        return SVC(C=cost, kernel="precomputed").fit(self.kernel(rows, rows), self.problem.y)


class LinearSvm(_Svm):
    @cached_property
    def features(self) -> np.ndarray:
        return self.problem.x.astype(np.float64) ** self.problem.power

    @cached_property
    def products(self) -> np.ndarray:
        return self.features @ self.features.T

    def kernel(self, rows: np.ndarray, train: np.ndarray) -> np.ndarray:
        return self.products[np.ix_(rows, train)]

    def fit(self, cost: float) -> BinaryClassifier:
        svm = self.solve(cost)
        weights = svm.dual_coef_[0] @ self.features[svm.support_]
        return Linear(weights, svm.intercept_[0], np.array(self.problem.power))


class Chi2Svm(_Svm):
    @cached_property
    def distances(self) -> np.ndarray:
        return chi2_distances(self.problem.x, self.problem.x)

    def width(self, train: np.ndarray) -> np.ndarray:
        pairs = len(train) * (len(train) - 1)
        return np.maximum(self.distances[np.ix_(train, train)].sum() / pairs, 1e-12)

    def kernel(self, rows: np.ndarray, train: np.ndarray) -> np.ndarray:
        return np.exp(-self.distances[np.ix_(rows, train)] / self.width(train))

    def fit(self, cost: float) -> BinaryClassifier:
        svm = self.solve(cost)
        support = self.problem.counts[svm.support_]
        width = self.width(np.arange(len(self.problem.y)))
        return Chi2(support, svm.dual_coef_[0], svm.intercept_[0], width, self.problem.x.mean(0))


def forest(x: np.ndarray, y: np.ndarray, seed: int, trees: int) -> Trees:
    ensemble = RandomForestClassifier(trees, random_state=seed).fit(x, y)
    grown = [estimator.tree_ for estimator in ensemble.estimators_]
    sizes = [tree.node_count for tree in grown]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in grown])
    children += np.repeat(roots, sizes)[:, None]
    feature = np.concatenate([tree.feature for tree in grown])
    children[feature < 0] = np.flatnonzero(feature < 0)[:, None]
    vote = np.concatenate([tree.value[:, 0, 1] for tree in grown])
    threshold = np.concatenate([tree.threshold for tree in grown])
    decrease = np.sum([tree.compute_feature_importances() for tree in grown], 0)
    decrease /= decrease.sum() or 1
    return Trees(roots, np.ones(trees), feature.clip(0), threshold, children, vote, decrease)


class Ensemble(NamedTuple):
    """A small ensemble is the start of a large one, so each fold fits only the largest."""

    make: Callable[..., Trees]
    variants: Sequence[Setting]
    problem: Problem

    def trials(self, train: np.ndarray, held: np.ndarray) -> Trials:
        x, y = self.problem.x, self.problem.y
        for variant in self.variants:
            fitted = self.make(x[train], y[train], self.problem.seed, max(TREES), **variant)
            for trees in TREES:
                yield variant | {"trees": trees}, fitted.scores(x[held], trees)

    def fit(self, **setting: Any) -> BinaryClassifier:
        return self.make(self.problem.x, self.problem.y, self.problem.seed, **setting)


LEARNERS: dict[str, Callable[[Problem], Any]] = {
    "linear-svm": LinearSvm,
    "random-forest": partial(Ensemble, forest, [{}]),
    "adaboost": partial(Ensemble, boosted, [{"depth": depth} for depth in DEPTHS]),
    "chi2-svm": Chi2Svm,
}


def _tuned(learner: Any, problem: Problem) -> Detector:
    x, y = problem.x, problem.y
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=problem.seed).split(x, y))
    scores: dict[Any, np.ndarray] = defaultdict(lambda: np.zeros(len(y)))
    for train, held in folds:
        for setting, held_scores in learner.trials(train, held):
            scores[tuple(setting.items())][held] = held_scores
    precision = {
        key: float(np.mean([average_precision(y[held], scores[key][held]) for _, held in folds]))
        for key in scores
    }
    best = max(precision, key=precision.__getitem__)
    # Standardised, so that the prior is equally weak whatever the scores' scale.
    spread = scores[best].std() or 1.0
    platt = LogisticRegression(C=10).fit(scores[best][:, None] / spread, y)
    calibration = max(float(platt.coef_[0, 0]), 1e-3) / spread, float(platt.intercept_[0])
    return Detector(learner.fit(**dict(best)), dict(best), precision[best], calibration)


def fit_class(
    counts: np.ndarray, positive: np.ndarray, classifiers: Sequence[str], root: bool, seed: int
) -> dict[str, Detector]:
    """Tune and fit each classifier to tell the `positive` photos from the rest."""
    problem = Problem(counts, histograms(counts), positive, 0.5 if root else 1.0, seed)
    unchecked = sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
    with threadpool_limits(1), unchecked:
        return {name: _tuned(LEARNERS[name](problem), problem) for name in classifiers}
