"""MaxBoxAcc and Top-k Loc (Choe et al. 2020). One sweep of a map serves them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xaiwsol.evaluation.frame import FramedMap, FramedTruth, as_levels
from xaiwsol.evaluation.intervals import Weights
from xaiwsol.evaluation.metrics.base import DeltaScore, Score, Thresholded
from xaiwsol.evaluation.outcomes import Outcomes, on_grid, tau_grid


@dataclass(frozen=True)
class BoxAccuracy(Thresholded):
    contours: str
    delta: tuple[int, ...]
    within: int | None = None  # a hit also needs the label among that many guesses

    is_always_judged = is_share = True
    outcome = "iou_all"

    @property
    def needs(self) -> str:
        return {None: "boxes", 1: "top class", 5: "top five"}[self.within]

    @property
    def description(self) -> str:
        rule = {"largest": "largest contour", "all": "all contours"}[self.contours]
        return f"{rule}, δ = {', '.join(map(str, self.delta))}"

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> dict[str, Any]:
        from xaiwsol.evaluation.kernels import judge_boxes  # rescoring needs no numba

        top, *contours = heatmap.once(_contours)
        largest, every, fit = judge_boxes(*contours, truth.boxes, len(heatmap.values))
        return {"top": top, "iou_largest": largest, "iou_all": every, "fit": fit}

    def score(self, outcomes: Outcomes) -> Score:
        """From the hit counts, which are stored, so that no sample's outcomes need be read."""
        grid, images = tau_grid(self.tau_step), outcomes.count()
        curves, parts = outcomes.hit_counts(self.contours, grid, self.within), []
        for delta, taus in self._candidates().items():
            if self.tau is None:
                counts = curves[delta]
            elif taus in grid:
                counts = curves[delta, grid == taus]
            else:
                counts = outcomes.hit_counts(self.contours, taus, self.within)[delta]
            hits, tau = int(counts.max()), round(float(taus[counts.argmax()]), 10)
            parts.append(DeltaScore(delta, hits, tau, 100 * hits / images, curves[delta]))
        value = 100 * sum(part.hits for part in parts) / (images * len(parts))
        return Score(self.name, images, value, tuple(parts))

    def by_sample(self, outcomes: Outcomes, score: Score) -> np.ndarray:
        """The IoU at the τ of the middle δ."""
        tau = np.array([on_grid(score.middle.tau, self.tau_step)])
        return outcomes.at(f"iou_{self.contours}", tau)[0]

    def resample(self, outcomes: Outcomes, weights: Weights) -> tuple[np.ndarray, float]:
        hits = self._contending_hits(outcomes)
        ends = np.cumsum([len(by_tau) for by_tau in hits[:-1]], dtype=int)
        shares = np.split(100 * weights.mean(np.concatenate(hits).T), ends, axis=1)
        at_best_tau = np.mean([by_tau[:, 0] for by_tau in shares], axis=0)
        chosen_anew = np.mean([by_tau.max(1) for by_tau in shares], axis=0)
        return at_best_tau, float(np.mean(chosen_anew - at_best_tau))

    def _candidates(self) -> dict[int, np.ndarray]:
        """The τ to choose from at each δ."""
        if self.tau is None:
            return dict.fromkeys(self.delta, tau_grid(self.tau_step))
        fixed = zip(self.delta, np.broadcast_to(self.tau, len(self.delta)).tolist(), strict=True)
        return {delta: np.array([on_grid(tau, self.tau_step)]) for delta, tau in fixed}

    def _contending_hits(self, outcomes: Outcomes) -> list[np.ndarray]:
        """For each δ, τ × samples."""
        candidates = self._candidates()
        taus = np.unique(np.concatenate(list(candidates.values())))
        if self.tau is None:  # steps finer than the maps' levels only repeat thresholds
            thresholds = (taus[:, None] * np.unique(outcomes["top"])).astype(np.uint8)
            taus = taus[np.append(True, (thresholds[1:] != thresholds[:-1]).any(1))]
        iou = outcomes.at(f"iou_{self.contours}", taus)
        if self.within:
            iou *= outcomes["rank"] < self.within
        if self.tau is None:
            return [_contenders(iou >= delta) for delta in candidates]
        return [iou[taus == tau] >= delta for delta, tau in candidates.items()]


def _contours(heatmap: FramedMap) -> tuple[Any, ...]:
    from xaiwsol.evaluation.contours import contour_boxes
    from xaiwsol.evaluation.kernels import without_specks

    largest, spans = contour_boxes(levels := as_levels(heatmap.values))
    return levels.max(), largest, spans, without_specks(spans)


def _contenders(hits: np.ndarray) -> np.ndarray:
    """The best τ, then those that a resample could prefer: with a hit of their own, and close."""
    bits = np.packbits(hits, axis=1)
    best = np.bitwise_count(bits).sum(1).argmax()
    gains = np.bitwise_count(bits & ~bits[best]).sum(1, dtype=int)
    losses = np.bitwise_count(~bits & bits[best]).sum(1, dtype=int)
    close = (gains > 0) & (losses - gains < 6 * np.sqrt(gains + losses))  # six deviations
    close[1:] &= (bits[1:] != bits[:-1]).any(1)
    return hits[[best, *np.flatnonzero(close)]]
