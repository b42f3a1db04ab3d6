"""Scores as plain records, for JSON and CSV."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xaiwsol.evaluation.baselines import TRIVIAL
from xaiwsol.evaluation.outcomes import tau_grid
from xaiwsol.report.comparison import Comparison, Line

Record = dict[str, Any]


def score_records(comparison: Comparison, curves: bool = False) -> list[Record]:
    return [_record(comparison, line, curves) for line in comparison.lines]


def _record(comparison: Comparison, line: Line, curves: bool) -> Record:
    result, score, variant = line.result, line.score, line.variant
    record: Record = {
        "run": result.run,
        "metric": score.metric,
        "images": score.images,
        "value": score.value,
    }
    if line.interval:
        record["interval"] = line.interval
        if comparison.baseline:
            record |= {
                "baseline": comparison.baseline,
                "difference": line.difference,
                "difference_interval": line.difference_interval,
                "significant": line.significant,
            }
        record |= {"beats_trivial": line.beats_trivial, "whole_frame_boxes": line.whole_frame_boxes}
    trivial = {other.name: other.score.value for other in comparison.trivial_for(line)}
    record |= {name.replace(" ", "_"): trivial.get(name) for name in TRIVIAL}
    record |= {
        "tau_choice": line.tau_choice,
        "tau_from": line.tau_from and line.tau_from.run,
        "tau_step": variant.tau_step,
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
    if score.metric == "pointing":
        record["tolerance"] = variant.tolerance
    if score.deltas:
        record["deltas"] = [
            {"delta": part.delta, "hits": part.hits, "tau": part.tau, "value": part.value}
            | ({"curve": part.curve.tolist()} if curves else {})
            for part in score.deltas
        ]
    return record


def flattened(records: Sequence[Record]) -> Iterator[Record]:
    """A row for each record, with columns for each δ. With curves, a row for each δ and τ."""
    for record in records:
        parts = record.get("deltas", ())
        row: Record = {}
        for key, value in record.items():
            if key.endswith("interval"):
                row[f"{key}_low"], row[f"{key}_high"] = value or (None, None)
            else:
                row[key] = (
                    " ".join(str(part["delta"]) for part in parts) if key == "deltas" else value
                )
        if parts and "curve" in parts[0]:
            taus = tau_grid(record["tau_step"]).round(10).tolist()
            for part in parts:
                for tau, hits in zip(taus, part["curve"], strict=True):
                    yield row | {"delta": part["delta"], "tau": tau, "hits": hits}
        else:
            yield row | {
                f"{key}_{part['delta']}": part[key]
                for part in parts
                for key in ("value", "hits", "tau")
            }


def as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if formula else value
