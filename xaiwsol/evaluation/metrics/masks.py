"""Metrics of masks: how well the map's pixels tell the object from the rest."""

from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np

from xaiwsol.errors import UsageError
from xaiwsol.evaluation.frame import FramedMap, FramedTruth
from xaiwsol.evaluation.intervals import Weights
from xaiwsol.evaluation.metrics.base import Metric, Score, Thresholded
from xaiwsol.evaluation.outcomes import TAU_STEP, Outcomes, tau_grid

FINE_STEP = 0.001
# The lower edges of the bins in which pixels are counted. Both grids' own floats are among them.
PIXEL_EDGES = np.array(sorted({*tau_grid().tolist(), *tau_grid(FINE_STEP).tolist(), 1}))


@dataclass(frozen=True)
class PixelPrecision(Metric):
    """PxAP (Choe et al. 2020)."""

    tau_step: float = TAU_STEP

    counts_empty_images = is_always_judged = is_share = True
    needs, outcome = "masks", "pixels"

    @property
    def description(self) -> str:
        return f"average precision over all pixels, in steps of {self.tau_step:g}"

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> dict[str, np.ndarray]:
        """Background and foreground pixels. Finer bins are kept only for all samples together."""
        binned = heatmap.once(_binned, truth)
        return {"pixels": at_or_above(binned, TAU_STEP).astype(np.uint32), "pooled_pixels": binned}

    def reduce(self, outcomes: Outcomes, weights: Weights) -> np.ndarray:
        return 100 * _average_precision(weights.sum(outcomes["pixels"]))

    def score(self, outcomes: Outcomes) -> Score:
        if "pooled_pixels" in outcomes:
            counts = at_or_above(outcomes["pooled_pixels"], _checked_step(self.tau_step))
            return Score(self.name, outcomes.count(True), float(100 * _average_precision(counts)))
        if self.tau_step != TAU_STEP:
            raise UsageError(f"For a part of the images, pxap has only the τ step {TAU_STEP}.")
        return super().score(outcomes)


@dataclass(frozen=True)
class SamplePrecision(Metric):
    tau_step: float = TAU_STEP

    needs = "masks"

    @property
    def outcome(self) -> str:
        return f"ap/{_checked_step(self.tau_step)}"

    @property
    def description(self) -> str:
        return f"each image's average precision over its pixels, in steps of {self.tau_step:g}"

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> np.ndarray:
        return _average_precision(at_or_above(heatmap.once(_binned, truth), self.tau_step))


class Dice(Thresholded):
    """Each image's overlap of its mask and the map from τ up."""

    needs = "masks"

    @property
    def outcome(self) -> str:
        return f"dice/{self._step}"

    @property
    def _step(self) -> float:
        """Of the grid that is judged, which holds any fixed τ."""
        step, tau = _checked_step(self.tau_step), cast(float, self.tau or 0)
        return FINE_STEP if round(_checked_step(tau) / step, 6) % 1 else step

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> np.ndarray:
        false, true = at_or_above(heatmap.once(_binned, truth), self._step)[:, :-1]
        return (2 * true / np.maximum(true + false + true[0], 1)).astype(np.float32)

    def score(self, outcomes: Outcomes) -> Score:
        means = 100 * outcomes[self.outcome].mean(0, dtype=float)
        column = means.argmax() if self.tau is None else round(cast(float, self.tau) / self._step)
        tau = round(float(column * self._step), 10)
        return Score(self.name, outcomes.count(), float(means[column]), tau=tau)

    def region(self, heatmap: FramedMap, score: Score) -> np.ndarray:
        return heatmap.values >= cast(float, score.tau)

    def by_sample(self, outcomes: Outcomes, score: Score) -> np.ndarray:
        return 100 * outcomes[self.outcome][:, round(cast(float, score.tau) / self._step)]

    def resample(self, outcomes: Outcomes, weights: Weights) -> tuple[np.ndarray, float]:
        by_tau = 100 * weights.mean(outcomes[self.outcome])
        kept = by_tau[:, round(cast(float, self.score(outcomes).tau) / self._step)]
        return kept, float(np.mean(by_tau.max(1) - kept)) if self.tau is None else 0


class PixelAccuracy(Metric):
    """The share of all pixels that are right, where the object is the map above its mean."""

    counts_empty_images = True
    needs, outcome = "masks", "confusion"

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> np.ndarray:
        """The pixels by truth (rows) and prediction (columns), as in Chefer et al. 2021."""
        from xaiwsol.evaluation.kernels import confusion  # rescoring needs no numba

        return confusion(heatmap.values, truth.mask)

    def region(self, heatmap: FramedMap, score: Score) -> np.ndarray:
        return heatmap.values > heatmap.values.mean()

    def reduce(self, outcomes: Outcomes, weights: Weights) -> np.ndarray:
        counts = weights.sum(outcomes["confusion"])
        return 100 * counts.trace(axis1=1, axis2=2) / np.maximum(counts.sum((1, 2)), 1)


class MeanIou(PixelAccuracy):
    """The mean IoU of object and background over all pixels, with the map cut at its mean."""

    def reduce(self, outcomes: Outcomes, weights: Weights) -> np.ndarray:
        counts = weights.sum(outcomes["confusion"])
        right = counts.diagonal(axis1=1, axis2=2)
        return 100 * (right / np.maximum(counts.sum(1) + counts.sum(2) - right, 1)).mean(1)


class Energy(Metric):
    """The share of the map's positive part that lies on the mask, or else in the boxes."""

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> float:
        from xaiwsol.evaluation.kernels import energy_share  # rescoring needs no numba

        if (mask := truth.mask) is None:
            mask = np.zeros((2, *heatmap.values.shape), np.uint8)
            for x0, y0, x1, y1 in truth.boxes.clip(0).tolist():
                mask[0, y0 : y1 + 1, x0 : x1 + 1] = 1
        return energy_share(heatmap.resized, mask)


def _checked_step(value: float) -> float:
    if round(value / FINE_STEP, 6) % 1:
        raise UsageError(f"For masks, τ and its step must be multiples of {FINE_STEP}.")
    return value


def _bins(heatmap: FramedMap) -> np.ndarray:
    from xaiwsol.evaluation.kernels import pixel_bins

    return pixel_bins(heatmap.values, PIXEL_EDGES)


def _binned(heatmap: FramedMap, truth: FramedTruth) -> np.ndarray:
    from xaiwsol.evaluation.kernels import count_pixels

    return count_pixels(heatmap.once(_bins), len(PIXEL_EDGES), truth.mask)


@cache
def _nearest_edges(step: float) -> np.ndarray:
    return abs(PIXEL_EDGES[:, None] - np.append(tau_grid(step), 1)).argmin(0)


def at_or_above(binned: np.ndarray, step: float) -> np.ndarray:
    """From counts in PIXEL_EDGES to the counts at or above each τ and 1."""
    return binned[..., ::-1].cumsum(-1)[..., ::-1][..., _nearest_edges(step)]


def precision_and_recall(outcomes: Outcomes, step: float) -> tuple[np.ndarray, np.ndarray]:
    """In percent, over all pixels, at each τ that leaves any."""
    false, true = at_or_above(outcomes["pooled_pixels"], _checked_step(step)).astype(float)
    is_any = false + true > 0
    return 100 * true[is_any] / (true + false)[is_any], 100 * true[is_any] / max(true[0], 1)


def _average_precision(counts: np.ndarray) -> np.ndarray:
    """From background and foreground counts at or above each threshold: … × 2 × thresholds."""
    false, true = counts[..., 0, :].astype(float), counts[..., 1, :].astype(float)
    gain = -np.diff(true, append=0)
    return (gain * true / np.maximum(true + false, 1)).sum(-1) / np.maximum(true[..., 0], 1)
