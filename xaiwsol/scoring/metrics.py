"""From hit counts to the published metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from xaiwsol.errors import UsageError, unknown
from xaiwsol.scoring.outcomes import TAU_STEP, tau_grid


class Metric(NamedTuple):
    title: str
    contours: str
    deltas: tuple[int, ...]


METRICS = {
    "v1": Metric("V1", "largest", (50,)),
    "v2": Metric("V2", "all", (30, 50, 70)),
    "v2.1": Metric("V2.1", "largest", (30, 50, 70)),
}
FINEST_STEP = 0.0001


@dataclass(frozen=True)
class Variant:
    """A metric with its δ set and its way of choosing τ."""

    metric: str
    deltas: tuple[int, ...]
    tau_step: float = TAU_STEP
    tau: float | None = None

    @classmethod
    def of(
        cls,
        metric: str,
        deltas: Sequence[int] = (),
        tau_step: float = TAU_STEP,
        tau: float | None = None,
    ) -> "Variant":
        metric = metric.lower()
        if metric not in METRICS:
            raise unknown("metric", metric, METRICS)
        for delta in deltas:
            if delta not in range(1, 101):
                raise UsageError(f"δ is a whole percentage from 1 to 100, such as 50, not {delta}.")
        if not FINEST_STEP <= tau_step < 1:
            raise UsageError(f"The τ step must be from {FINEST_STEP} to below 1, not {tau_step}.")
        if tau is not None and not 0 <= tau < 1:
            raise UsageError(f"τ must be from 0 to below 1, not {tau}.")
        chosen = tuple(sorted(set(map(int, deltas)))) or METRICS[metric].deltas
        return cls(metric, chosen, tau_step, tau)

    @property
    def contours(self) -> str:
        return METRICS[self.metric].contours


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
    deltas: tuple[DeltaScore, ...]


HitCounts = Callable[[str, np.ndarray], np.ndarray]


def measure(variant: Variant, hit_counts: HitCounts, images: int) -> Score:
    taus = tau_grid(variant.tau_step)
    curves = candidates = hit_counts(variant.contours, taus)
    if variant.tau is not None:
        # A τ read off a table must mean the grid's float, to give the same hits again.
        on_grid = np.isclose(taus, variant.tau, rtol=0, atol=1e-9)
        if on_grid.any():
            taus, candidates = taus[on_grid], curves[:, on_grid]
        else:
            taus = np.array([variant.tau])
            candidates = hit_counts(variant.contours, taus)
    scores = []
    for delta in variant.deltas:
        best = candidates[delta].argmax()
        hits, tau = int(candidates[delta, best]), round(float(taus[best]), 10)
        scores.append(DeltaScore(delta, hits, tau, 100 * hits / images, curves[delta]))
    value = 100 * sum(score.hits for score in scores) / (images * len(scores))
    return Score(variant.metric, images, value, tuple(scores))
