"""How each sample of a line fares."""

from typing import NamedTuple

import numpy as np

from xaiwsol.data.samples import Sample
from xaiwsol.evaluation.metrics.base import BY_THE_MODEL
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.outcomes import TOO_LARGE, TOO_SMALL, WHOLE_FRAME, WRONG_PLACE, on_grid
from xaiwsol.runs.comparison import Line
from xaiwsol.runs.faithfulness import in_judging_order
from xaiwsol.runs.scorer import Scorer

HIT, CONSTANT, WRONG_CLASS = 3, 4, 5
VERDICTS = {
    HIT: "hit",
    TOO_LARGE: "too_large",
    TOO_SMALL: "too_small",
    WRONG_PLACE: "wrong_place",
    CONSTANT: "constant",
}


class Judged(NamedTuple):
    """In the order that the runs of a block share."""

    samples: list[Sample]
    values: np.ndarray
    verdicts: np.ndarray | None  # for metrics of boxes

    def best_first(self, higher_is_better: bool) -> np.ndarray:
        merits = self.values if higher_is_better else -self.values
        if self.verdicts is not None:
            merits = merits * (self.verdicts != WRONG_CLASS)
        return np.argsort(-merits, kind="stable")


def box_verdicts(line: Line, metric: BoxAccuracy) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's IoU and verdict at the middle δ. The largest box tells the kind of a miss."""
    outcomes, part = line.outcomes(), line.score.middle
    iou = metric.by_sample(outcomes, line.score).astype(int)
    fit = outcomes.at("fit", np.array([on_grid(part.tau, metric.tau_step)]))[0] % WHOLE_FRAME
    verdicts = np.where(iou >= part.delta, HIT, np.where(outcomes.constant(), CONSTANT, fit))
    if metric.within:
        verdicts[outcomes["rank"] >= metric.within] = WRONG_CLASS
    return iou, verdicts


def judged_samples(scorer: Scorer, line: Line) -> Judged:
    metric, outcomes = line.metric, line.outcomes()
    _, samples = scorer.mapped_samples(scorer.results.find(line.name) or line.result)
    if metric.needs in BY_THE_MODEL:
        samples = in_judging_order(samples)
    elif not metric.counts_empty_images:
        samples = [sample for sample in samples if sample.boxes or sample.fixations]
    order = outcomes.paired_order(metric.counts_empty_images)
    ordered = [samples[row] for row in order]
    if isinstance(metric, BoxAccuracy):
        iou, verdicts = box_verdicts(line, metric)
        return Judged(ordered, iou[order], verdicts[order])
    return Judged(ordered, metric.by_sample(outcomes, line.score)[order], None)
