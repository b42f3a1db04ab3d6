"""The tables of `score` and `runs`, and a comparison's records."""

from collections.abc import Sequence
from pathlib import Path

from xaiwsol.evaluation.outcomes import TAU_STEP
from xaiwsol.evaluation.trivial import TRIVIAL
from xaiwsol.report import cells
from xaiwsol.report.notes import notes, tau_text
from xaiwsol.report.parts import part_tables
from xaiwsol.report.records import Record
from xaiwsol.report.table import Table
from xaiwsol.runs.comparison import Comparison, Line


def score_tables(comparison: Comparison) -> list[Table]:
    """A row for each run. A single metric is broken down by δ."""
    if not (lines := comparison.lines):
        return []
    runs = list(dict.fromkeys(line.name for line in lines))
    by_metric: dict[str, dict[str, Line]] = {}
    for line in lines:
        by_metric.setdefault(line.metric.name, {})[line.name] = line
    unit = "images" if all(line.unit == "images" for line in lines) else "samples"
    columns: list[tuple[str, dict[str, str]]] = []
    counts: dict[str, str] = {}
    for of_metric in by_metric.values():
        numbers = {run: f"{line.score.images:,}" for run, line in of_metric.items()}
        if not counts or any(counts.get(run, n) != n for run, n in numbers.items()):
            columns.append((unit, counts := {}))  # a count stands for the metrics to its right
        counts |= numbers
        first = next(iter(of_metric.values()))
        title = first.metric.title + " ↓" * (not first.metric.higher_is_better)
        columns.append((title, {run: cells.value(line).text for run, line in of_metric.items()}))
        if first.score.tau is not None:
            columns.append(("τ", {run: tau_text(x.score.taus[0]) for run, x in of_metric.items()}))
    for place, part in enumerate(lines[0].score.deltas if len(by_metric) == 1 else ()):
        parts = {line.name: line.score.deltas[place] for line in lines}
        texts = {run: f"{p.value:.2f} ({tau_text(p.tau)})" for run, p in parts.items()}
        columns.append((f"δ = {part.delta} (τ)", texts))
    rows = [[run, *(texts.get(run, "–") for _, texts in columns)] for run in runs]
    title = "Scores" + " in %" * all(line.metric.is_percentage for line in lines)
    table = Table(title, ["run", *(name for name, _ in columns)], rows, notes(lines))
    if any(len({line.result.cohort for line in x.values()}) > 1 for x in by_metric.values()):
        table.notes.append(
            "These runs differ in their images or truth; `xaiwsol report` keeps them apart."
        )
    return [table, *part_tables(comparison)]


def runs_table(folder: Path, records: Sequence[Record]) -> Table:
    rows = []
    for r in records:
        counts = f"{r['maps']:,}", f"{r['samples']:,}", f"{r['bytes'] / 1e6:,.1f}"
        rows.append([r["run"], r["origin"].get("model", ""), *counts])
    return Table(f"Runs in {folder}", ["run", "model", "maps", "samples", "MB"], rows, labels=2)


def score_records(comparison: Comparison, curves: bool = False) -> list[Record]:
    """With parts, the whole runs come first."""
    if not comparison.by:
        return [_record(comparison, line, curves) for line in comparison.lines]
    parts = [("all", "all", comparison), *((comparison.by, *p) for p in comparison.parts.items())]
    return [
        {"by": by, "name": name} | _record(part, line, curves)
        for by, name, part in parts
        for line in part.lines
    ]


def _record(comparison: Comparison, line: Line, curves: bool) -> Record:
    result, score = line.result, line.score
    record: Record = {"run": result.run, "metric": score.metric, "images": score.images}
    record["value"] = score.value
    if comparison.resampled:
        record["interval"] = line.interval
        if comparison.reference:
            record |= {
                "baseline": comparison.reference,
                "difference": line.difference and line.difference.value,
                "difference_interval": line.difference and line.difference.interval,
                "significant": line.significant,
            }
        record |= {"beats_trivial": line.beats_trivial, "whole_frame_boxes": line.whole_frame_boxes}
    trivial = {str(t.result.identity.method): t.score.value for t in comparison.trivial_for(line)}
    record |= {name.replace(" ", "_"): trivial.get(name) for name in (*TRIVIAL, *trivial)}
    record["higher_is_better"] = line.metric.higher_is_better
    record |= {
        "tau_choice": line.tau_choice,
        "tau_from": line.tau_from and line.tau_from.run,
        "tau_step": getattr(line.metric, "tau_step", TAU_STEP),
        "model": result.origin.model,
        "target": line.target,
        "top1_accuracy": result.top1_accuracy,
        "top5_accuracy": result.top5_accuracy,
        "dataset": line.dataset,
        "method": line.cell,
        "param_from": line.tuning and line.tuning.best.run,
        "photos": result.photos and result.photos + score.images - result.images,
        "constant_maps": result.constant if result.photos else None,
        "missing": result.missing,
        "without_objects": result.without_objects,
    }
    if line.whole:  # these are counted for whole runs only
        record |= dict.fromkeys(["photos", "constant_maps", "top1_accuracy", "top5_accuracy"])
    if score.tau is not None:
        record["tau"] = score.tau
    record |= {f"check_{key}": value for key, value in (result.origin.checks or {}).items()}
    if hasattr(line.metric, "tolerance"):
        record["tolerance"] = line.metric.tolerance
    if score.deltas:
        record["deltas"] = [part.record(curves) for part in score.deltas]
    return record
