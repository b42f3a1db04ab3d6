"""What a metric is: it judges one sample, and reduces samples under weights."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from xaiwsol.evaluation.frame import FramedMap, FramedTruth
from xaiwsol.evaluation.intervals import Estimate, Interval, Resamples, Weights
from xaiwsol.evaluation.outcomes import TAU_STEP, Outcomes
from xaiwsol.evaluation.trivial import TRIVIAL

BY_THE_MODEL = "model", "method"  # what the metrics need that run the model, and no `judge`


class DeltaScore(NamedTuple):
    delta: int
    hits: int
    tau: float
    value: float
    curve: np.ndarray  # the hits at each τ of the grid

    def record(self, with_curve: bool = False) -> dict[str, Any]:
        record = {"delta": self.delta, "hits": self.hits, "tau": self.tau, "value": self.value}
        return record | ({"curve": self.curve.tolist()} if with_curve else {})


@dataclass(frozen=True)
class Score:
    """A metric's `value` on so many `images`, for boxes its parts at each δ, or else any `tau`."""

    metric: str
    images: int
    value: float
    deltas: tuple[DeltaScore, ...] = field(default=(), repr=False)
    tau: float | None = field(default=None, repr=False)

    @property
    def middle(self) -> DeltaScore:
        """The δ that pictures show."""
        return sorted(self.deltas, key=lambda part: part.delta)[len(self.deltas) // 2]

    @property
    def taus(self) -> tuple[float, ...]:
        return tuple(part.tau for part in self.deltas) if self.tau is None else (self.tau,)


@dataclass(frozen=True)
class Metric:
    """A field that is named like an option of `score`, such as `tolerance`, takes its value."""

    name: str
    title: str

    higher_is_better: ClassVar[bool] = True
    is_percentage: ClassVar[bool] = True
    is_share: ClassVar[bool] = False  # of hits, whose interval is Wilson's and not Student's
    trivial: ClassVar[tuple[str, ...]] = TRIVIAL
    counts_empty_images: ClassVar[bool] = False  # those with no object
    counts_photo_pixels: ClassVar[bool] = False  # so that photos of other sizes are other truth
    # Whether each run is judged for it at once, so that the counts alone can give it later.
    is_always_judged: ClassVar[bool] = False

    @property
    def needs(self) -> str:
        """What a run must have: "boxes", "masks", "fixations", "model" and so on."""
        return "boxes"

    @property
    def outcome(self) -> str:
        """The name under which judgements are stored. Metrics of one outcome share them."""
        return self.name

    @property
    def description(self) -> str:
        """What follows the title below a table: by default, its docstring's first line."""
        text = (self.__doc__ or "").partition("\n")[0].rstrip(".")
        return text[:1].lower() + text[1:]

    @property
    def bounds(self) -> Interval:
        return (0, 100) if self.is_percentage else (-math.inf, math.inf)

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> Any:
        """A number or an array for one sample, or a dict of several by name.

        Those whose name starts with `pooled_` are summed over the samples.
        """
        raise NotImplementedError

    def reduce(self, outcomes: Outcomes, weights: Weights) -> np.ndarray:
        """The score under each row of weights. By default, the judgements' mean."""
        return weights.mean(outcomes[self.outcome]) * (100 if self.is_percentage else 1)

    def region(self, heatmap: FramedMap, score: Score) -> np.ndarray | None:
        """The pixels that it takes for the object, if it cuts the map."""
        return None

    def by_sample(self, outcomes: Outcomes, score: Score) -> np.ndarray:
        """Each sample's own score, to choose and caption pictures by."""
        values, alone = outcomes[self.outcome], Weights.unit(1)
        return np.array([self.reduce(Outcomes({self.outcome: v[None]}), alone)[0] for v in values])

    def resample(self, outcomes: Outcomes, weights: Weights) -> tuple[np.ndarray, float]:
        """`reduce`, and the optimism of any choice that the score makes on its own samples."""
        return self.reduce(outcomes, weights), 0

    def score(self, outcomes: Outcomes) -> Score:
        """`reduce` under unit weights."""
        count = outcomes.count(self.counts_empty_images)
        return Score(self.name, count, float(self.reduce(outcomes, Weights.unit(count))[0]))

    def resamples(self, outcomes: Outcomes) -> Resamples:
        """They are the same for any run of a cohort."""
        return Resamples(outcomes.paired_images(self.counts_empty_images))

    def estimate(self, outcomes: Outcomes, value: float, resamples: Resamples) -> Estimate:
        order = outcomes.paired_order(self.counts_empty_images)
        weights = Weights(resamples.counts, order, resamples.totals)
        resampled, optimism = self.resample(outcomes, weights)
        return Estimate(value, resampled, optimism, resamples.photos, self.is_share, self.bounds)


@dataclass(frozen=True, kw_only=True)
class Thresholded(Metric):
    """A metric of the map above τ, which is the best for the set unless it is given."""

    tau_step: float = TAU_STEP
    tau: float | tuple[float, ...] | None = None  # one, or for boxes one for each δ

    def at_best_tau_of(self, held_out: Outcomes) -> Self:
        best = replace(self, tau=None).score(held_out)
        return replace(self, tau=best.taus if best.deltas else best.tau)

    def reduce(self, outcomes: Outcomes, weights: Weights) -> np.ndarray:
        return self.resample(outcomes, weights)[0]
