"""`intervals.py WORKSPACE RUN...`: how often intervals hold the truth, on real maps.

The runs' samples stand for all photos. Small sets are drawn from them with replacement, and each
interval is held against the score of the whole. Differences are from the first run.
"""

import sys
from pathlib import Path

import numpy as np

from xaiwsol.evaluation.intervals import Resamples, Weights
from xaiwsol.evaluation.metrics import METRICS
from xaiwsol.evaluation.outcomes import Outcomes
from xaiwsol.runs.scorer import with_scorer
from xaiwsol.runs.store.stores import Stores

TRIALS = 1000
BY_SAMPLE = "top", "iou_largest", "iou_all", "distance", "rank"


def drawn(arrays, rows, metric):
    """The outcomes of those rows, and their score."""
    ids = dict.fromkeys(("image", "pixel_image"), np.arange(len(rows)))
    names = ["pixels"] if metric.needs == "masks" else BY_SAMPLE
    outcomes = Outcomes({name: arrays[name][rows] for name in names if name in arrays} | ids)
    return outcomes, float(metric.reduce(outcomes, Weights.unit(len(rows)))[0])


def coverage(runs, metric, size):
    """In percent: for each run's score, and for each difference from the first."""
    count = len(runs[0][metric.outcome])
    truths = [drawn(run, np.arange(count), metric)[1] for run in runs]
    resamples = Resamples(np.arange(size))
    random, held = np.random.default_rng(size), np.zeros((2, len(runs)))
    for _ in range(TRIALS):
        rows = random.integers(0, count, size)
        estimates = [metric.estimate(*drawn(run, rows, metric), resamples) for run in runs]
        for column, (estimate, truth) in enumerate(zip(estimates, truths, strict=True)):
            (low, high), (lower, higher) = (
                estimate.interval(),
                estimate.minus(estimates[0]).interval,
            )
            held[:, column] += low <= truth <= high, lower <= truth - truths[0] <= higher
    return 100 * held[0] / TRIALS, 100 * held[1, 1:] / TRIALS


def read(scorer):
    results = [scorer.result(name) for name in sys.argv[2:]]
    results.append(scorer.results.find(results[0].baseline("center")))
    return [(result, scorer.results.arrays(result)) for result in results]


if __name__ == "__main__":
    stored = with_scorer(Stores(Path(sys.argv[1])), False, read)
    for name, metric in METRICS.items():
        runs = [arrays for result, arrays in stored if metric.needs not in result.lacks]
        for size in (30, 100, 500) if runs else ():
            scores, differences = coverage(runs, metric, size)
            print(f"{name:9} {size:4}  scores {scores}  differences {differences}", flush=True)
