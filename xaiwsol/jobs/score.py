"""`score` and `report`: the chosen runs under the chosen variants."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from xaiwsol.data.annotations import read_annotations, with_truth
from xaiwsol.errors import InputError
from xaiwsol.jobs.monitor import Monitor
from xaiwsol.jobs.scoring import NotReadyError, Scorer, incomplete
from xaiwsol.report.sheet import Row, Sheet
from xaiwsol.scoring.metrics import Variant, measure
from xaiwsol.store.heatmaps import Run
from xaiwsol.store.names import select, select_one
from xaiwsol.store.results import DamagedResultsError, Result, Results, baseline_name
from xaiwsol.store.truth import Truth
from xaiwsol.store.workspace import Workspace


@dataclass(frozen=True)
class Query:
    runs: Sequence[str]
    variants: Sequence[Variant]
    baseline: str | None = None
    partial: bool = False
    annotations: Path | None = None
    overwrite: bool = False


def score(workspace: Workspace, query: Query, monitor: Monitor) -> Sheet:
    try:
        return _score(workspace, query, monitor)
    except DamagedResultsError:
        if not workspace.heatmaps.names():
            raise
        monitor.note(f"{workspace.results_path} is damaged. It is rebuilt from the heatmaps.")
        workspace.results_path.replace(workspace.results_path.with_suffix(".db.damaged"))
        return _score(workspace, query, monitor)


def _score(workspace: Workspace, query: Query, monitor: Monitor) -> Sheet:
    with workspace.results() as results:
        stored = set(workspace.heatmaps.names())
        if not (known := stored.union(results.names())):
            raise workspace.empty()
        names = select(query.runs, known)
        baseline = query.baseline and select_one(query.baseline, known)
        if baseline and baseline not in names:
            names.append(baseline)
        runs = {name: workspace.heatmaps.run(name) for name in names if name in stored}
        if query.annotations:
            if len(runs) < len(names):
                raise InputError(
                    f"New truth needs the heatmaps, and {workspace.folder} holds only counts for "
                    "some runs."
                )
            _give_truth(list(runs.values()), query.annotations, query.overwrite)

        scorer = Scorer(results, query.partial, monitor)
        found, left_out = [], []
        for name in names:
            try:
                result = scorer.current(runs[name]) if name in runs else results.find(name)
                assert result is not None
                if result.missing and not query.partial:
                    raise incomplete(name, result.images, result.images + result.missing)
                found.append(result)
            except NotReadyError as error:
                if name == baseline:
                    raise
                left_out.append(str(error))

        rows = [_row(results, result, query.variants) for result in found]
        trivial = [
            results.find(baseline_name("center", c)) for c in dict.fromkeys(r.cohort for r in found)
        ]
        return Sheet(
            query.variants,
            rows,
            {r.cohort: _row(results, r, query.variants) for r in trivial if r},
            next((row for row in rows if row.result.run == baseline), None),
            left_out,
        )


def _row(results: Results, result: Result, variants: Sequence[Variant]) -> Row:
    counts = partial(results.hit_counts, result.run)
    return Row(result, {v.metric: measure(v, counts, result.images) for v in variants})


def _give_truth(runs: Sequence[Run], path: Path, overwrite: bool) -> None:
    truths: dict[str, Truth] = {}
    for run in runs:
        if run.truth_file not in truths:
            old = run.samples()
            photos = run.description.origin.get("images")
            new = with_truth(old, read_annotations(path, photos and Path(photos)), path)
            if not overwrite and any(a.size and a != b for a, b in zip(old, new, strict=True)):
                raise InputError(
                    f"{run.name} already has other truth than {path}. Add --overwrite to replace "
                    "it."
                )
            truths[run.truth_file] = Truth(new)
    for run in runs:
        if truths[run.truth_file].file_name != run.truth_file:
            run.set_truth(truths[run.truth_file])
