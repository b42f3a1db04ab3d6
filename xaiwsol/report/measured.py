"""Scores that were made in memory."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from xaiwsol.evaluation.intervals import Interval
from xaiwsol.evaluation.metrics.base import Metric, Score
from xaiwsol.evaluation.outcomes import Outcomes
from xaiwsol.report.cells import number
from xaiwsol.report.output import Output
from xaiwsol.report.table import Table


@dataclass(frozen=True)
class Measured(Score):
    """A metric's `value` on so many `images`, its `interval`, and for boxes its `deltas`."""

    definition: Metric = field(repr=False, kw_only=True)
    outcomes: Outcomes = field(repr=False, compare=False, kw_only=True)

    @classmethod
    def of(cls, metric: Metric, outcomes: Outcomes) -> "Measured":
        return cls(**vars(metric.score(outcomes)), definition=metric, outcomes=outcomes)

    @cached_property
    def interval(self) -> Interval:
        """Holds the score on all such images, 95 times in 100."""
        resamples = self.definition.resamples(self.outcomes)
        return self.definition.estimate(self.outcomes, self.value, resamples).interval()


class Scores(dict[str, Measured]):
    """Scores by metric. They print as a table."""

    def records(self) -> list[dict[str, Any]]:
        return [
            {"metric": name, "images": s.images, "value": s.value, "interval": list(s.interval)}
            | ({"deltas": [part.record() for part in s.deltas]} if s.deltas else {})
            for name, s in self.items()
        ]

    def _output(self) -> Output:
        rows = []
        for s in self.values():
            value = number(s.value, s.definition)
            interval = ", ".join(number(end, s.definition, 1) for end in s.interval)
            rows.append([s.definition.title, f"{s.images:,}", value, interval])
        return Output([], [Table("Scores", ["metric", "images", "score", "interval"], rows)])

    def __repr__(self) -> str:
        return repr(self._output())

    def _repr_html_(self) -> str:
        return self._output()._repr_html_()
