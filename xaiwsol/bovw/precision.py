"""Average precision, also at equal prevalence."""

import numpy as np

_DRAWS = 500


def average_precision(positive: np.ndarray, scores: np.ndarray) -> float:
    """As scikit-learn's: a positive counts the precision at the end of its tied scores."""
    ranked, found = np.sort(-scores), np.sort(-scores[positive])
    return float(np.mean(found.searchsorted(found, "right") / ranked.searchsorted(found, "right")))


def precision_at_counts(
    positives: np.ndarray, negatives: np.ndarray, counts: tuple[int, int]
) -> float:
    """The mean over seeded draws of that many positives and negatives from their scores."""
    random, truth = np.random.default_rng(0), np.repeat([True, False], counts)
    draws = (
        np.concatenate(
            [random.permutation(s)[:n] for s, n in zip((positives, negatives), counts, strict=True)]
        )
        for _ in range(_DRAWS)
    )
    return float(np.mean([average_precision(truth, scores) for scores in draws]))
