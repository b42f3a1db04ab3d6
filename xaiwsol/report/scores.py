"""The tables of `score` and `runs`, and a comparison's records."""

from collections.abc import Sequence
from pathlib import Path

from xaiwsol.evaluation.outcomes import TAU_STEP
from xaiwsol.evaluation.trivial import TRIVIAL
from xaiwsol.report.notes import notes, tau_text
from xaiwsol.report.records import Record
from xaiwsol.report.table import Table
from xaiwsol.runs.comparison import Comparison, Line


def score_tables(comparison: Comparison) -> list[Table]:
    """A row for each run. A single metric is broken down by δ."""
    if not (lines := comparison.lines):
        return []
    titles = {line.metric.name: line.metric.title for line in lines}
    by_run: dict[str, dict[str, Line]] = {}
    for line in lines:
        by_run.setdefault(line.name, {})[line.metric.name] = line
    rows = []
    for run, by_metric in by_run.items():
        first = next(iter(by_metric.values())).score
        values = [f"{by_metric[m].score.value:.2f}" if m in by_metric else "–" for m in titles]
        parts = first.deltas if len(titles) == 1 else ()
        by_delta = [f"{part.value:.2f} ({tau_text(part.tau)})" for part in parts]
        rows.append([run, f"{first.images:,}", *values, *by_delta])
    unit = "images" if all(line.unit == "images" for line in lines) else "samples"
    header = ["run", unit, *titles.values(), *(f"δ = {part.delta} (τ)" for part in parts)]
    title = "Scores" + " in %" * all(line.metric.is_percentage for line in lines)
    table = Table(title, header, rows, notes(lines))
    if len({line.result.cohort for line in lines}) > 1:
        table.notes.append(
            "These runs differ in their images or truth; `xaiwsol report` keeps them apart."
        )
    return [table]


def runs_table(folder: Path, records: Sequence[Record]) -> Table:
    rows = []
    for r in records:
        counts = f"{r['maps']:,}", f"{r['samples']:,}", f"{r['bytes'] / 1e6:,.1f}"
        rows.append([r["run"], r["origin"].get("model", ""), *counts])
    return Table(f"Runs in {folder}", ["run", "model", "maps", "samples", "MB"], rows, labels=2)


def score_records(comparison: Comparison, curves: bool = False) -> list[Record]:
    return [_record(comparison, line, curves) for line in comparison.lines]


def _record(comparison: Comparison, line: Line, curves: bool) -> Record:
    result, score = line.result, line.score
    record: Record = {"run": result.run, "metric": score.metric, "images": score.images}
    record["value"] = score.value
    if line.interval:
        record["interval"] = line.interval
        if comparison.reference:
            record |= {
                "baseline": comparison.reference,
                "difference": line.difference and line.difference.value,
                "difference_interval": line.difference and line.difference.interval,
                "significant": line.significant,
            }
        record |= {"beats_trivial": line.beats_trivial, "whole_frame_boxes": line.whole_frame_boxes}
    trivial = {t.result.identity.method: t.score.value for t in comparison.trivial_for(line)}
    record |= {name.replace(" ", "_"): trivial.get(name) for name in TRIVIAL}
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
        "photos": result.photos and result.photos + score.images - result.images,
        "constant_maps": result.constant if result.photos else None,
        "missing": result.missing,
        "without_objects": result.without_objects,
    }
    record |= {f"check_{key}": value for key, value in (result.origin.checks or {}).items()}
    if hasattr(line.metric, "tolerance"):
        record["tolerance"] = line.metric.tolerance
    if score.deltas:
        record["deltas"] = [part.record(curves) for part in score.deltas]
    return record
