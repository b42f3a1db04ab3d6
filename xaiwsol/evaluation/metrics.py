"""From outcomes to the published metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from xaiwsol.errors import UsageError, unknown
from xaiwsol.evaluation.outcomes import (
    FINE_STEP,
    TAU_STEP,
    Outcomes,
    at_or_above,
    on_grid,
    tau_grid,
)


class Metric(NamedTuple):
    title: str
    contours: str = ""  # for the metrics of boxes
    deltas: tuple[int, ...] = ()
    within: int | None = None  # a hit also needs the label among that many guesses


METRICS = {
    "v1": Metric("V1", "largest", (50,)),
    "v2": Metric("V2", "all", (30, 50, 70)),
    "v2.1": Metric("V2.1", "largest", (30, 50, 70)),
    "top1-loc": Metric("Top-1 Loc", "largest", (50,), 1),
    "top5-loc": Metric("Top-5 Loc", "largest", (50,), 5),
    "pointing": Metric("Pointing"),
    "pxap": Metric("PxAP"),
}
FINEST_STEP = 0.0001
TOLERANCE = 15.0


@dataclass(frozen=True)
class Variant:
    """A metric with its δ set and its way of choosing τ."""

    metric: str
    deltas: tuple[int, ...]
    tau_step: float = TAU_STEP
    taus: tuple[float, ...] | None = None  # one for each δ, or None for the best
    tolerance: float = TOLERANCE

    @classmethod
    def of(
        cls,
        metric: str,
        deltas: Sequence[int] = (),
        tau_step: float = TAU_STEP,
        tau: float | None = None,
        tolerance: float = TOLERANCE,
    ) -> "Variant":
        metric = metric.lower()
        if metric not in METRICS:
            raise unknown("metric", metric, METRICS)
        for delta in deltas:
            if delta not in range(1, 101):
                raise UsageError(f"δ is a whole percentage from 1 to 100, such as 50, not {delta}.")
        if not FINEST_STEP <= tau_step < 1:
            raise UsageError(f"The τ step must be from {FINEST_STEP} to below 1, not {tau_step}.")
        if metric == "pxap" and round(tau_step / FINE_STEP, 6) % 1:
            raise UsageError(
                f"For pxap the τ step must be a multiple of {FINE_STEP}, not {tau_step}."
            )
        if tau is not None and not 0 <= tau < 1:
            raise UsageError(f"τ must be from 0 to below 1, not {tau}.")
        if not 0 <= tolerance < np.inf:
            raise UsageError(f"The tolerance is a number of pixels from 0, not {tolerance}.")
        own = METRICS[metric].deltas
        chosen = own and (tuple(sorted(set(map(int, deltas)))) or own)
        return cls(
            metric, chosen, tau_step, None if tau is None else (tau,) * len(chosen), tolerance
        )

    @property
    def definition(self) -> Metric:
        return METRICS[self.metric]

    def candidates(self, delta: int) -> np.ndarray:
        """The τ to choose from at one δ."""
        if self.taus is None:
            return tau_grid(self.tau_step)
        return np.array([on_grid(self.taus[self.deltas.index(delta)], self.tau_step)])


@dataclass(frozen=True)
class DeltaScore:
    delta: int
    hits: int
    tau: float
    value: float
    curve: np.ndarray = field(repr=False)  # the hits at each τ of the grid


@dataclass(frozen=True)
class Score:
    metric: str
    images: int
    value: float
    deltas: tuple[DeltaScore, ...] = ()


def measure(variant: Variant, outcomes: Outcomes) -> Score:
    if variant.metric == "pxap":
        counts = at_or_above(outcomes["pooled_pixels"], variant.tau_step)
        return Score("pxap", len(outcomes["pixel_image"]), float(pixel_precision(counts)))
    if variant.metric == "pointing":
        hits = outcomes["distance"] <= variant.tolerance
        return Score("pointing", len(hits), 100 * int(hits.sum()) / len(hits))

    grid, images = tau_grid(variant.tau_step), len(outcomes["top"])
    _, contours, _, within = variant.definition
    curves, scores = outcomes.hit_counts(contours, grid, within), []
    for delta in variant.deltas:
        taus = variant.candidates(delta)
        known = np.isin(grid, taus)
        counts = (
            curves[delta, known]
            if known.any()
            else outcomes.hit_counts(contours, taus, within)[delta]
        )
        best, tau = int(counts.max()), round(float(taus[counts.argmax()]), 10)
        scores.append(DeltaScore(delta, best, tau, 100 * best / images, curves[delta]))
    value = 100 * sum(score.hits for score in scores) / (images * len(scores))
    return Score(variant.metric, images, value, tuple(scores))


def pixel_precision(counts: np.ndarray) -> np.ndarray:
    """PxAP from background and foreground counts at or above each threshold: … × 2 × thresholds."""
    false, true = counts[..., 0, :].astype(float), counts[..., 1, :].astype(float)
    gain = -np.diff(true, append=0)
    return 100 * (gain * true / np.maximum(true + false, 1)).sum(-1) / np.maximum(true[..., 0], 1)
