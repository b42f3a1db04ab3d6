"""Average precision, also at equal prevalence."""

import numpy as np

_DRAWS = 500


def average_precision(positive: np.ndarray, scores: np.ndarray) -> float:
    """As scikit-learn's: a positive counts the precision at the end of its tied scores."""
    ranked, hits = np.sort(-scores), np.sort(-scores[positive])
    return float(np.mean(hits.searchsorted(hits, "right") / ranked.searchsorted(hits, "right")))


def precision_at_counts(
    positives: np.ndarray, negatives: np.ndarray, counts: tuple[int, int]
) -> float:
    """The mean over seeded draws of that many positives and negatives from their scores."""
    random = np.random.default_rng(0)
    truth = np.repeat([True, False], counts)
    precisions = []
    for _ in range(_DRAWS):
        of_class = random.permutation(positives)[: counts[0]]
        of_rest = random.permutation(negatives)[: counts[1]]
        precisions.append(average_precision(truth, np.concatenate([of_class, of_rest])))
    return float(np.mean(precisions))
