"""`score`: the chosen runs under the chosen metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TypeVar

from xaiwsol.errors import InputError, UsageError
from xaiwsol.evaluation.baselines import TRIVIAL
from xaiwsol.evaluation.metrics import TOLERANCE, Variant, measure
from xaiwsol.evaluation.outcomes import TAU_STEP, Outcomes
from xaiwsol.memory import keep_freed_memory
from xaiwsol.report.comparison import Comparison, Line
from xaiwsol.runs.names import cell_of, select
from xaiwsol.runs.scorer import NotReadyError, Scorer
from xaiwsol.runs.store.results import Result
from xaiwsol.runs.store.stores import Stores

T = TypeVar("T")


@dataclass(frozen=True)
class Query:
    runs: Sequence[str]
    metrics: Sequence[str] = ()
    deltas: Sequence[int] = ()
    tau_step: float = TAU_STEP
    tau: float | None = None
    tau_from: str | None = None
    tolerance: float = TOLERANCE
    partial: bool = False

    def __post_init__(self) -> None:
        if self.tau is not None and self.tau_from:
            raise UsageError("Give --tau or --tau-from, not both.")
        variants = [self.variant(metric) for metric in self.metrics or ["v1"]]
        asked = {variant.metric for variant in variants}
        of_boxes = any(variant.deltas for variant in variants)
        unused = {
            "--delta": self.deltas and not of_boxes,
            "--tau": self.tau is not None and not of_boxes,
            "--tau-from": self.tau_from and not of_boxes,
            "--tau-step": self.tau_step != TAU_STEP and asked == {"pointing"},
            "--tolerance": self.tolerance != TOLERANCE and "pointing" not in asked,
        }
        for option in filter(unused.get, unused):
            raise UsageError(
                f"{option} does not apply to {', '.join(self.metrics) or 'the usual metrics'}. "
                "Leave it out, or choose another --metric."
            )

    def variant(self, metric: str) -> Variant:
        return Variant.of(metric, self.deltas, self.tau_step, self.tau, self.tolerance)


def with_scorer(workspace: Stores, partial: bool, job: Callable[[Scorer], T]) -> T:
    keep_freed_memory()
    return workspace.with_results(lambda results: job(Scorer(workspace, results, partial)))


def score(workspace: Stores, query: Query) -> Comparison:
    def usual(result: Result) -> list[str]:
        return [m for m in ("v1", "v2", "v2.1", "pxap") if m not in result.unavailable]

    return with_scorer(workspace, query.partial, lambda scorer: compare(scorer, query, usual))


def compare(
    scorer: Scorer, query: Query, usual: Callable[[Result], Sequence[str]], also: Sequence[str] = ()
) -> Comparison:
    """`usual` gives a run's metrics where none are asked for. The runs in `also` must be ready."""
    sources = (
        [scorer.result(name) for name in select([query.tau_from], scorer.names)]
        if query.tau_from
        else []
    )
    names = select(query.runs, scorer.names)
    if not query.runs:  # the validation runs are not what is asked about
        names = [name for name in names if name not in {source.run for source in sources}] or names
    comparison = Comparison([], [], [])
    for name in dict.fromkeys([*names, *also]):
        try:
            result = scorer.result(name)
        except NotReadyError as error:
            if name in also:
                raise
            comparison.left_out.append(str(error))
            continue
        outcomes = scorer.results.outcomes(result)
        for variant in dict.fromkeys(map(query.variant, query.metrics or usual(result))):
            if reason := result.unavailable.get(variant.metric):
                comparison.left_out.append(f"{name} has no {variant.metric}: {reason}.")
                continue
            source = _source_for(result, sources, variant) if sources and variant.deltas else None
            if source:
                best = measure(variant, scorer.results.outcomes(source))
                variant = replace(variant, taus=tuple(part.tau for part in best.deltas))
            comparison.lines.append(Line(result, variant, measure(variant, outcomes), source))

    shared: dict[str, Outcomes] = {}  # the metrics read the same arrays
    for first in {(line.result.baselines, line.block): line for line in comparison.lines}.values():
        variant = replace(first.variant, taus=None)
        for name in TRIVIAL:
            trivial = scorer.results.find(first.result.baseline(name))
            if trivial and variant.metric not in trivial.unavailable:
                outcomes = shared.setdefault(trivial.run, scorer.results.outcomes(trivial))
                comparison.trivial.append(Line(trivial, variant, measure(variant, outcomes)))
    return comparison


def _source_for(result: Result, sources: Sequence[Result], variant: Variant) -> Result:
    def differing_parts(source: Result) -> int:
        return sum(a != b for a, b in zip_longest(source.run.split("/"), result.run.split("/")))

    cell = cell_of(result.run, result.identity)
    found = [s for s in sources if len(sources) == 1 or cell_of(s.run, s.identity) == cell]
    if not found and result.identity.imported:  # such as study/val/mine for study/test/mine
        found = [source for source in sources if differing_parts(source) == 1]
    if len(found) != 1:
        raise InputError(
            f"--tau-from names {len(found)} runs with the method and layer of {result.run}. It "
            "needs one."
        )
    if reason := found[0].unavailable.get(variant.metric):
        raise InputError(f"{found[0].run} has no {variant.metric}: {reason}.")
    return found[0]
