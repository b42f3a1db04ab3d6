"""Scoring the chosen runs, by each of the chosen metrics that they allow."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xaiwsol.errors import InputError, UsageError
from xaiwsol.evaluation.metrics import not_applicable
from xaiwsol.evaluation.metrics.base import BY_THE_MODEL, Metric, Thresholded
from xaiwsol.evaluation.trivial import TRIVIAL
from xaiwsol.runs.comparison import Comparison, Line
from xaiwsol.runs.faithfulness import Probing, as_results, stored_rows, why_not
from xaiwsol.runs.held_out import HeldOut
from xaiwsol.runs.names import select
from xaiwsol.runs.scorer import NotReadyError, Scorer
from xaiwsol.runs.store.results import ChangedError, Result
from xaiwsol.runs.tuning import choose_settings


@dataclass(frozen=True)
class Query:
    runs: Sequence[str]
    metrics: Sequence[Metric]
    tau_from: Sequence[str] = ()
    usual: int = 0  # where the user named no metric: each run takes so many of those it can give
    probing: Probing | None = None
    # Whether it is enough that each run gives some metric, and some run each metric.
    as_far_as_possible: bool = False
    param_from: Sequence[str] = ()

    def __post_init__(self) -> None:
        with_tau = [metric for metric in self.metrics if isinstance(metric, Thresholded)]
        if self.tau_from and not with_tau:
            raise not_applicable("--tau-from", [metric.name for metric in self.metrics])
        if self.tau_from and with_tau[0].tau is not None:
            raise UsageError("Give --tau or --tau-from, not both.")


def compare(scorer: Scorer, query: Query, reference: str | None = None) -> Comparison:
    """Score the runs. The `reference` is among them, and must be ready."""
    held_out = select(query.tau_from, scorer.names) if query.tau_from else []
    with_tau = [metric for metric in query.metrics if isinstance(metric, Thresholded)]
    at_best = [replace(metric, tau=None) for metric in with_tau]  # as trivial baselines are
    sources = HeldOut(query.tau_from, [scorer.result(name, at_best) for name in held_out])
    names = select(query.runs, scorer.names)
    if not query.runs:  # the validation runs are not what is asked about
        tried = select(query.param_from, scorer.names) if query.param_from else []
        names = [name for name in names if name not in [*held_out, *tried]] or names
    comparison, results = Comparison(reference), []
    for name in dict.fromkeys(filter(None, [*names, reference])):
        try:
            results.append(scorer.result(name, [*query.metrics, *at_best]))
        except NotReadyError as error:
            if name == reference:
                raise
            comparison.left_out.append(str(error))
    tunings = choose_settings(results, _trials(scorer, query)) if query.param_from else {}
    results = [r for r in results if r.run in (*tunings, reference) or not tunings]
    chosen = _choose_metrics(scorer, results, query, comparison.left_out)
    # Any fault of --tau-from comes before the costly work.
    held_out_of = {
        (result.run, metric.name): sources.source_for(result, metric)
        for result, metrics in chosen
        for metric in metrics
        if held_out and metric in with_tau
    }
    if query.probing:
        _probe(scorer, chosen, query.probing)

    trivial: dict[object, Line] = {}
    for result, metrics in chosen:
        for metric in metrics:
            if query.probing and metric.needs in BY_THE_MODEL:
                line, *others = _probed_lines(scorer, result, metric, query.probing)
            else:
                line = _line(scorer, result, metric, held_out_of.get((result.run, metric.name)))
                others = _trivial_lines(scorer, line, trivial)
            line.tuning = tunings.get(result.run)
            comparison.lines.append(line)
            trivial = {(other.result.run, other.block): other for other in others} | trivial
    order = {name: place for place, name in enumerate([*TRIVIAL, "random patches"])}
    comparison.trivial = sorted(
        trivial.values(), key=lambda x: order[str(x.result.identity.method)]
    )
    return comparison


def _trials(scorer: Scorer, query: Query) -> list[Line]:
    """The validation runs of `--param-from`, by the first metric that each can give."""
    metrics = query.metrics if query.usual else query.metrics[:1]
    probing = query.probing if metrics[0].needs in BY_THE_MODEL else None
    trials = compare(scorer, Query(query.param_from, metrics, (), min(query.usual, 1), probing))
    if trials.left_out:
        raise InputError(f"--param-from cannot choose. {trials.left_out[0]}")
    return trials.lines


def _choose_metrics(
    scorer: Scorer, results: Sequence[Result], query: Query, left_out: list[str]
) -> list[tuple[Result, list[Metric]]]:
    """Those that each run can give. Why it cannot give others is added to `left_out`."""
    chosen, lacking = [], []
    for result in results:
        possible: list[Metric] = []
        for metric in query.metrics:
            reason = result.lacks.get(metric.needs)
            if query.probing and metric.needs in BY_THE_MODEL:
                reason = why_not(scorer, result, metric, query.probing)
            if reason:
                lacking.append((possible, metric, f"{result.run} has no {metric.name}: {reason}."))
            else:
                possible.append(metric)
        chosen.append((result, possible[: query.usual or None]))
    given = {metric for _, metrics in chosen for metric in metrics}
    for possible, metric, cause in lacking:
        is_of_the_truth = query.as_far_as_possible and metric.needs not in BY_THE_MODEL
        if not (possible and (query.usual or (is_of_the_truth and metric in given))):
            left_out.append(cause)
    return chosen


def _line(scorer: Scorer, result: Result, metric: Metric, source: Result | None = None) -> Line:
    if source and isinstance(metric, Thresholded):
        metric = metric.at_best_tau_of(scorer.results.outcomes(source))
    read = partial(scorer.results.outcomes, result)
    return Line(result, metric, metric.score(read()), read, source)


def _trivial_lines(scorer: Scorer, line: Line, known: Collection[object]) -> list[Line]:
    metric = replace(line.metric, tau=None) if isinstance(line.metric, Thresholded) else line.metric
    names = (name for name in map(line.result.trivial, TRIVIAL) if (name, line.block) not in known)
    results = filter(None, map(scorer.results.find, names))
    return [_line(scorer, result, metric) for result in results if metric.needs not in result.lacks]


def _probe(scorer: Scorer, chosen: Sequence[tuple[Result, list[Metric]]], probing: Probing) -> None:
    """A model that the user names is held against the runs, even if all is stored."""
    asked = []
    for result, metrics in chosen:
        costly = [metric for metric in metrics if metric.needs in BY_THE_MODEL]
        if not probing.names_a_model or result.run not in scorer.with_maps:
            count = probing.count(result)
            costly = [m for m in costly if stored_rows(scorer, result, m, count) is None]
        if costly:
            asked.append((result, costly))
    if asked:
        from xaiwsol.runs.probing import probe_runs  # only this needs torch

        probe_runs(scorer, asked, probing)


def _probed_lines(scorer: Scorer, result: Result, metric: Metric, probing: Probing) -> list[Line]:
    if (rows := stored_rows(scorer, result, metric, probing.count(result))) is None:
        raise ChangedError(f"{result.run} is being judged by another command. Repeat this one.")
    return [
        Line(of_map, metric, metric.score(outcomes), partial(outcomes.part, np.arange(len(rows))))
        for of_map, outcomes in as_results(result, metric, rows)
    ]
