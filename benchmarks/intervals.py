"""`intervals.py WORKSPACE METRIC,... RUN...`: how often intervals hold the truth, on real maps.

The runs' samples stand for all photos. Small sets are drawn from them with replacement, and each
interval is held against the score of the whole. Differences are from the first run.
"""

import sys
from pathlib import Path

import numpy as np

from xaiwsol.evaluation.intervals import Resamples
from xaiwsol.evaluation.metrics import choose_metrics
from xaiwsol.runs.comparing import Query, compare
from xaiwsol.runs.faithfulness import Probing
from xaiwsol.runs.scorer import with_scorer
from xaiwsol.runs.store.stores import Stores

TRIALS = 1000
STORED = Probing(None, False, None, None, None, None)  # `score` the costly metrics first


def coverage(lines, size):
    """In percent: for each run's score, and for each difference from the first."""
    metric, runs = lines[0].metric, [line.outcomes() for line in lines]
    orders = [run.paired_order(metric.counts_empty_images) for run in runs]
    truths = [line.score.value for line in lines]
    resamples = Resamples(np.arange(size))
    random, held = np.random.default_rng(size), np.zeros((2, len(runs)))
    for _ in range(TRIALS):
        places = np.sort(random.integers(0, len(orders[0]), size))
        parts = (run.part(order[places]) for run, order in zip(runs, orders, strict=True))
        estimates = [metric.estimate(part, metric.score(part).value, resamples) for part in parts]
        for column, (estimate, truth) in enumerate(zip(estimates, truths, strict=True)):
            low, high = estimate.interval()
            lower, higher = estimate.minus(estimates[0]).interval
            held[:, column] += low <= truth <= high, lower <= truth - truths[0] <= higher
    return 100 * held[0] / TRIALS, 100 * held[1, 1:] / TRIALS


def main(scorer):
    query = Query(sys.argv[3:], choose_metrics(sys.argv[2].split(",")), probing=STORED)
    for lines in compare(scorer, query).blocks():
        for size in (30, 100, 500):
            scores, differences = coverage(lines, size)
            name = lines[0].metric.name
            print(f"{name:13} {size:4}  scores {scores}  differences {differences}", flush=True)


if __name__ == "__main__":
    with_scorer(Stores(Path(sys.argv[1])), False, main)
