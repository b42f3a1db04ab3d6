"""What a metric is: it judges one sample, and reduces samples under weights."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from xaiwsol.evaluation.frame import FramedMap, FramedTruth
from xaiwsol.evaluation.intervals import Estimate, Resamples, Weights
from xaiwsol.evaluation.outcomes import Outcomes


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
    """A metric's `value` on so many `images`, and for boxes its parts at each δ."""

    metric: str
    images: int
    value: float
    deltas: tuple[DeltaScore, ...] = field(repr=False)


@dataclass(frozen=True)
class Metric:
    """A field that is named like an option of `score`, such as `tolerance`, takes its value."""

    name: str
    title: str

    higher_is_better: ClassVar[bool] = True
    is_percentage: ClassVar[bool] = True
    counts_empty_images: ClassVar[bool] = False  # those with no object
    counts_photo_pixels: ClassVar[bool] = False  # so that photos of other sizes are other truth
    # Whether each run is judged for it at once, so that the counts alone can give it later.
    is_always_judged: ClassVar[bool] = False

    @property
    def needs(self) -> str:
        """What a run must have: "boxes", "masks", "top class" or "top five"."""
        return "boxes"

    @property
    def outcome(self) -> str:
        """The name under which judgements are stored. Metrics of one outcome share them."""
        return self.name

    @property
    def description(self) -> str:
        """What follows the title below a table."""
        return f"{'higher' if self.higher_is_better else 'lower'} is better"

    def judge(self, heatmap: FramedMap, truth: FramedTruth) -> Any:
        """A number or an array for one sample, or a dict of several by name.

        Those whose name starts with `pooled_` are summed over the samples.
        """
        raise NotImplementedError

    def reduce(self, outcomes: Outcomes, weights: Weights) -> np.ndarray:
        """The score under each row of weights. By default, the judgements' mean."""
        return weights.mean(outcomes[self.outcome]) * (100 if self.is_percentage else 1)

    def resample(self, outcomes: Outcomes, weights: Weights) -> tuple[np.ndarray, float]:
        """`reduce`, and the optimism of any choice that the score makes on its own samples."""
        return self.reduce(outcomes, weights), 0

    def measure(self, outcomes: Outcomes) -> tuple[float, tuple[DeltaScore, ...]]:
        """The value under unit weights, and its parts."""
        return float(self.reduce(outcomes, Weights.unit(len(outcomes[self.outcome])))[0]), ()

    def score(self, outcomes: Outcomes) -> Score:
        return Score(self.name, outcomes.count(self.counts_empty_images), *self.measure(outcomes))

    def resamples(self, outcomes: Outcomes) -> Resamples:
        """They are the same for any run of a cohort."""
        return Resamples(outcomes.paired_images(self.counts_empty_images))

    def estimate(self, outcomes: Outcomes, value: float, resamples: Resamples) -> Estimate:
        weights = Weights(resamples.counts, outcomes.paired_order(self.counts_empty_images))
        resampled, optimism = self.resample(outcomes, weights)
        return Estimate(value, resampled, optimism, resamples.photos, self.is_percentage)
