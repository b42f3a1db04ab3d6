"""The chosen runs under the chosen metrics, beside the trivial baselines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from xaiwsol.errors import InputError, UsageError
from xaiwsol.evaluation.intervals import Difference, Interval
from xaiwsol.evaluation.metrics import not_applicable
from xaiwsol.evaluation.metrics.base import Metric, Score
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.outcomes import Outcomes
from xaiwsol.evaluation.trivial import TRIVIAL
from xaiwsol.runs.names import cell_of, group_of, select
from xaiwsol.runs.scorer import NotReadyError, Scorer
from xaiwsol.runs.store.results import Result


@dataclass(frozen=True)
class Query:
    runs: Sequence[str]
    metrics: Sequence[Metric]
    tau_from: Sequence[str] = ()
    usual: int = 0  # where the user named no metric: each run takes so many of those it can give

    def __post_init__(self) -> None:
        of_boxes = [metric for metric in self.metrics if isinstance(metric, BoxAccuracy)]
        if self.tau_from and not of_boxes:
            raise not_applicable("--tau-from", [metric.name for metric in self.metrics])
        if self.tau_from and of_boxes[0].tau is not None:
            raise UsageError("Give --tau or --tau-from, not both.")


@dataclass(eq=False)
class Line:
    """One run under one metric. `add_intervals` fills in what follows `tau_from`."""

    result: Result
    metric: Metric
    score: Score
    tau_from: Result | None = None
    interval: Interval | None = None
    difference: Difference | None = None  # from the reference, if that is in its block
    significant: bool | None = None
    beats_trivial: bool | None = None
    whole_frame_boxes: float | None = None  # in percent, at the chosen τ

    @property
    def block(self) -> tuple[str | None, ...]:
        """Equal for lines that can be compared."""
        geometry = self.result.geometry if self.metric.counts_photo_pixels else None
        return self.metric.name, self.result.cohort, geometry

    @property
    def is_trivial(self) -> bool:
        return self.result.run.startswith("/")

    @property
    def name(self) -> str:
        return f"({self.result.identity.method})" if self.is_trivial else self.result.run

    @property
    def group(self) -> str:
        return group_of(self.result.run, self.result.identity)

    @property
    def cell(self) -> str:
        return cell_of(self.result.run, self.result.identity)

    @property
    def model(self) -> str | None:
        """Without the folders of the user's code, which a published table must not tell."""
        model = self.result.origin.model
        return model and re.sub(r"^.*[/\\](?=[^/\\]*\.py:)", "", model)

    @property
    def dataset(self) -> str:
        return self.result.origin.dataset or self.group

    @property
    def unit(self) -> str:
        """What the score counts. With --target label, a photo has a sample for each class."""
        return "images" if self.result.photos in (None, self.result.images) else "samples"

    def extent(self, count: int) -> str:
        photos = f" of {self.result.photos:,} photos" if self.unit == "samples" else ""
        return f"{count:,} {self.unit}{photos}"

    @property
    def target(self) -> str | None:
        target = self.result.identity.target
        if isinstance(target, int):
            target = f"class {target} ({self.result.origin.target})"
        return f"{target}, through the tree" if self.result.identity.tree else target

    @property
    def tau_choice(self) -> str | None:
        if not isinstance(self.metric, BoxAccuracy):
            return None
        return "from a run" if self.tau_from else "best" if self.metric.tau is None else "fixed"

    @property
    def title(self) -> str:
        """Only the maximum over τ is MaxBoxAcc."""
        title = self.metric.title
        if isinstance(self.metric, BoxAccuracy) and not self.metric.within:
            title = f"{'MaxBoxAcc' if self.tau_choice == 'best' else 'BoxAcc'} {title}"
        endings = {"from a run": " at a validation τ", "fixed": " at a fixed τ"}
        return title + endings.get(self.tau_choice or "", "")


@dataclass
class Comparison:
    reference: str | None = None  # the run that differences are taken from
    lines: list[Line] = field(default_factory=list)
    trivial: list[Line] = field(default_factory=list)  # each at its own best τ
    left_out: list[str] = field(default_factory=list)  # why a run that was asked for has no line

    def trivial_for(self, line: Line) -> list[Line]:
        names = set(map(line.result.trivial, TRIVIAL))
        return [t for t in self.trivial if t.result.run in names and t.block == line.block]

    def blocks(self) -> list[list[Line]]:
        """The lines that can be compared with each other."""
        blocks: dict[object, list[Line]] = {}
        for line in self.lines:
            blocks.setdefault(line.block, []).append(line)
        return list(blocks.values())


def compare(scorer: Scorer, query: Query, reference: str | None = None) -> Comparison:
    """Score the runs. The `reference` is among them, and must be ready."""
    held_out = select(query.tau_from, scorer.names) if query.tau_from else []
    sources = [scorer.result(name) for name in held_out]
    names = select(query.runs, scorer.names)
    if not query.runs:  # the validation runs are not what is asked about
        names = [name for name in names if name not in held_out] or names
    comparison = Comparison(reference)
    for name in dict.fromkeys(filter(None, [*names, reference])):
        try:
            result = scorer.result(name, query.metrics)
        except NotReadyError as error:
            if name == reference:
                raise
            comparison.left_out.append(str(error))
            continue
        outcomes = scorer.results.outcomes(result)
        possible = [metric for metric in query.metrics if metric.needs not in result.lacks]
        for metric in possible[: query.usual] if query.usual else query.metrics:
            if reason := result.lacks.get(metric.needs):
                comparison.left_out.append(f"{name} has no {metric.name}: {reason}.")
                continue
            source = None
            if sources and isinstance(metric, BoxAccuracy):
                source = _source_for(result, sources, metric)
                metric = metric.at_best_tau_of(scorer.results.outcomes(source))
            comparison.lines.append(Line(result, metric, metric.score(outcomes), source))

    asked = {metric.name: metric for metric in query.metrics}
    shared: dict[str, Outcomes] = {}  # the metrics read the same arrays
    for line in {(x.result.trivial_key, x.block): x for x in comparison.lines}.values():
        metric = asked[line.metric.name]
        metric = replace(metric, tau=None) if isinstance(metric, BoxAccuracy) else metric
        for trivial in filter(None, map(scorer.results.find, map(line.result.trivial, TRIVIAL))):
            if metric.needs not in trivial.lacks:
                outcomes = shared.setdefault(trivial.run, scorer.results.outcomes(trivial))
                comparison.trivial.append(Line(trivial, metric, metric.score(outcomes)))
    return comparison


def _source_for(result: Result, sources: Sequence[Result], metric: Metric) -> Result:
    """The held-out run whose τ the result takes."""

    def differing_parts(source: Result) -> int:
        return sum(a != b for a, b in zip_longest(source.run.split("/"), result.run.split("/")))

    cell = cell_of(result.run, result.identity)
    twins = [s for s in sources if len(sources) == 1 or cell_of(s.run, s.identity) == cell]
    if not twins and result.identity.imported:  # such as study/val/mine for study/test/mine
        twins = [source for source in sources if differing_parts(source) == 1]
    if len(twins) != 1:
        raise InputError(
            f"--tau-from names {len(twins)} runs with the method and layer of {result.run}. It "
            "needs one."
        )
    if reason := twins[0].lacks.get(metric.needs):
        raise InputError(f"{twins[0].run} has no {metric.name}: {reason}.")
    return twins[0]
