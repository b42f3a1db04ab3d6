"""`score`: the chosen runs under the chosen metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from xaiwsol.errors import InputError, UsageError
from xaiwsol.jobs.monitor import Monitor
from xaiwsol.jobs.scoring import NotReadyError, Scorer
from xaiwsol.memory import keep_freed_memory
from xaiwsol.report.sheet import Line, Sheet
from xaiwsol.scoring.baselines import TRIVIAL
from xaiwsol.scoring.metrics import TOLERANCE, Variant, measure
from xaiwsol.scoring.outcomes import TAU_STEP, Outcomes
from xaiwsol.store.names import group_of, select
from xaiwsol.store.results import Result
from xaiwsol.store.workspace import Workspace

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
        for metric in self.metrics or ["v1"]:
            self.variant(metric)

    def variant(self, metric: str) -> Variant:
        return Variant.of(metric, self.deltas, self.tau_step, self.tau, self.tolerance)


def with_scorer(
    workspace: Workspace, partial: bool, monitor: Monitor, job: Callable[[Scorer], T]
) -> T:
    keep_freed_memory()
    return workspace.with_results(
        lambda results: job(Scorer(workspace, results, partial, monitor)), monitor.note
    )


def score(workspace: Workspace, query: Query, monitor: Monitor) -> Sheet:
    def usual(result: Result) -> list[str]:
        return [m for m in ("v1", "v2", "v2.1", "pxap") if m not in result.unavailable]

    return with_scorer(
        workspace, query.partial, monitor, lambda scorer: make_sheet(scorer, query, usual)
    )


def make_sheet(
    scorer: Scorer, query: Query, usual: Callable[[Result], Sequence[str]], also: Sequence[str] = ()
) -> Sheet:
    """`usual` gives a run's metrics where none are asked for. The runs in `also` must be ready."""
    sources = (
        [scorer.result(name) for name in select([query.tau_from], scorer.names)]
        if query.tau_from
        else []
    )
    names = select(query.runs, scorer.names)
    if not query.runs:  # the validation runs are not what is asked about
        names = [name for name in names if name not in {source.run for source in sources}] or names
    sheet = Sheet([], [], [])
    for name in dict.fromkeys([*names, *also]):
        try:
            result = scorer.result(name)
        except NotReadyError as error:
            if name in also:
                raise
            sheet.left_out.append(str(error))
            continue
        outcomes = scorer.results.outcomes(result)
        for variant in dict.fromkeys(map(query.variant, query.metrics or usual(result))):
            if reason := result.unavailable.get(variant.metric):
                sheet.left_out.append(f"{name} has no {variant.metric}: {reason}.")
                continue
            source = _source_for(result, sources, variant) if sources and variant.deltas else None
            if source:
                best = measure(variant, scorer.results.outcomes(source))
                variant = replace(variant, taus=tuple(part.tau for part in best.deltas))
            sheet.lines.append(Line(result, variant, measure(variant, outcomes), source))

    shared: dict[str, Outcomes] = {}  # the metrics read the same arrays
    for first in {(line.result.baselines, line.block): line for line in sheet.lines}.values():
        variant = replace(first.variant, taus=None)
        for name in TRIVIAL:
            trivial = scorer.results.find(first.result.baseline(name))
            if trivial and variant.metric not in trivial.unavailable:
                outcomes = shared.setdefault(trivial.run, scorer.results.outcomes(trivial))
                sheet.trivial.append(Line(trivial, variant, measure(variant, outcomes)))
    return sheet


def _source_for(result: Result, sources: Sequence[Result], variant: Variant) -> Result:
    def cell(own: Result) -> str:
        return own.run.removeprefix(group_of(own.run, own.identity)) or own.run.rpartition("/")[2]

    found = (
        sources
        if len(sources) == 1
        else [source for source in sources if cell(source) == cell(result)]
    )
    if len(found) != 1:
        raise InputError(
            f"--tau-from names {len(found)} runs with the method and layer of {result.run}. It "
            "needs one."
        )
    if reason := found[0].unavailable.get(variant.metric):
        raise InputError(f"{found[0].run} has no {variant.metric}: {reason}.")
    return found[0]
