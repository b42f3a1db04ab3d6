"""AdaBoost on shallow trees, as scikit-learn's, but with the features sorted only once."""

import numpy as np

from xaiwsol.bovw.classifiers import Trees
from xaiwsol.jit import kernel

_TINY = np.finfo(float).eps
_EQUAL = 1e-7  # features this close are not split between


def boosted(x: np.ndarray, y: np.ndarray, seed: int, trees: int, depth: int) -> Trees:
    """Each tree is a full heap, in which node n has the children 2n + 1 and 2n + 2."""
    random, columns = np.random.default_rng(seed), np.ascontiguousarray(x.T)
    order = columns.argsort(1).astype(np.int32)
    values, size = np.take_along_axis(columns, order, 1), 2 ** (depth + 1) - 1
    weights, grown, shares = np.full(len(y), 1 / len(y)), [], []  # type: ignore[var-annotated]
    for _ in range(trees):
        features = random.permutation(len(columns))  # of equal splits, the first is taken
        *tree, leaves = _grow(values, order, features, y, weights.clip(_TINY), size)
        is_wrong = (tree[2][leaves] > 0) != y
        error = weights[is_wrong].sum() / weights.sum()
        if error >= 0.5 and grown:
            break
        grown.append(tree)
        shares.append(np.log((1 - error) / error) if 0 < error < 0.5 else 1.0)
        if not 0 < error < 0.5:
            break
        weights = weights * np.exp(shares[-1] * is_wrong)
        weights /= weights.sum()
    feature, threshold, vote, gain = map(np.stack, zip(*grown, strict=True))
    roots, nodes = size * np.arange(len(grown)), np.arange(size)[:, None]
    children = np.where(feature[..., None] < 0, nodes, 2 * nodes + [1, 2]) + roots[:, None, None]
    gain *= (np.array(shares) / sum(shares) / gain.sum(1).clip(1e-300))[:, None]
    feature = feature.ravel().clip(0)
    decrease = np.bincount(feature, gain.ravel(), len(columns))
    nodes_of = feature, threshold.ravel(), children.reshape(-1, 2), vote.ravel()
    return Trees(roots, np.array(shares), *nodes_of, decrease)


@kernel
def _grow(
    values: np.ndarray,
    order: np.ndarray,
    features: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    size: int,
) -> tuple[np.ndarray, ...]:
    """Each node's feature (-1 for a leaf), threshold, vote and gain; and each sample's leaf."""
    feature, threshold, vote, gain = (
        np.full(size, -1),
        np.zeros(size),
        np.zeros(size),
        np.zeros(size),
    )
    node_of = np.zeros(len(y), np.int64)
    for node in range(size):
        inside = weights * (node_of == node)
        positives = inside * y
        total, positive = inside.sum(), positives.sum()
        vote[node] = 2 if 2 * positive > total else -2
        if 2 * node + 1 >= size or not positive * (total - positive) > _TINY * total**2 / 2:
            continue
        best, cut = -1.0, 0
        for column in features:
            merit, place = _best_cut(
                values[column], order[column], inside, positives, total, positive
            )
            if merit > best:
                best, cut, feature[node] = merit, place, column
        if best >= 0:
            rows, ordered = order[feature[node]], values[feature[node]]
            below = ordered[:cut][inside[rows[:cut]] > 0][-1]
            threshold[node] = (np.float64(below) + ordered[cut]) / 2
            gain[node] = max(best - positive**2 / total, 0)
            for place in range(len(rows)):
                if node_of[rows[place]] == node:
                    node_of[rows[place]] = 2 * node + 1 + (place >= cut)
    return feature, threshold, vote, gain, node_of


@kernel
def _best_cut(
    ordered: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    positives: np.ndarray,
    total: float,
    positive: float,
) -> tuple[float, int]:
    """Gini's impurity falls by twice the rise in the sides' sum of positive² / weight."""
    best, cut = -1.0, 0
    left, left_positive, last = 0.0, 0.0, np.inf
    for place in range(len(rows)):
        weight, value = weights[rows[place]], np.float64(ordered[place])
        if weight > 0:
            if value > last + _EQUAL:
                right = max(total - left, _TINY)
                above = left_positive**2 * right + min(positive - left_positive, right) ** 2 * left
                if above > best * left * right:
                    best, cut = above / (left * right), place
            left += weight
            left_positive += positives[rows[place]]
            last = value
    return best, cut
