"""`--tau-from`: which validation run gives its τ to which test run."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from xaiwsol.errors import InputError, some
from xaiwsol.evaluation.metrics.base import Metric
from xaiwsol.runs.names import cell_of
from xaiwsol.runs.store.results import Result


@dataclass(frozen=True)
class HeldOut:
    patterns: Sequence[str]
    sources: Sequence[Result]

    def source_for(self, result: Result, metric: Metric) -> Result:
        if len(twins := self._twins(result)) != 1:
            names = f" ({some([twin.run for twin in twins])})" * bool(twins)
            model = "model, " * (not result.identity.imported)
            raise InputError(
                f"--tau-from names {len(twins)} runs with the {model}method and layer of "
                f"{result.run}{names}. It needs one."
            )
        if reason := twins[0].lacks.get(metric.needs):
            raise InputError(f"{twins[0].run} has no {metric.name}: {reason}.")
        return twins[0]

    def _twins(self, result: Result) -> Sequence[Result]:
        first, *others = self.sources
        of_import = result.identity.imported or first.identity.imported
        if not others and (first.run in self.patterns or of_import):
            return self.sources
        cell = cell_of(result.run, result.identity)
        twins = [s for s in self.sources if cell_of(s.run, s.identity) == cell]
        if result.identity.imported:  # such as study/val/mine for study/test/mine
            return twins or [s for s in self.sources if _differing_parts(s.run, result.run) == 1]
        return [s for s in twins if not s.identity.computes_otherwise(result.identity)]


def _differing_parts(name: str, other: str) -> int:
    return sum(a != b for a, b in zip_longest(name.split("/"), other.split("/")))
