"""Scores as plain records, for JSON and CSV."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xaiwsol.report.sheet import Sheet
from xaiwsol.scoring.outcomes import tau_grid

Record = dict[str, Any]


def score_records(sheet: Sheet, curves: bool = False) -> list[Record]:
    records = []
    for row in sheet.rows:
        for variant in sheet.variants:
            score = row.scores[variant.metric]
            record = {
                "run": row.result.run,
                "metric": score.metric,
                "images": score.images,
                "value": score.value,
            }
            if sheet.baseline:
                record |= {
                    "baseline": sheet.baseline.result.run,
                    "difference": sheet.difference(row, variant.metric),
                }
            record |= {
                "center": sheet.centers[row.result.cohort].scores[variant.metric].value,
                "tau_choice": "best" if variant.tau is None else "fixed",
                "tau_step": variant.tau_step,
                "model": row.result.origin.get("model"),
                "target": row.target,
                "top1_accuracy": row.result.top1_accuracy,
                "top5_accuracy": row.result.top5_accuracy,
                "missing": row.result.missing,
                "deltas": [
                    {"delta": part.delta, "hits": part.hits, "tau": part.tau, "value": part.value}
                    | ({"curve": part.curve.tolist()} if curves else {})
                    for part in score.deltas
                ],
            }
            records.append(record)
    return records


def flattened(records: Sequence[Record]) -> Iterator[Record]:
    """A row for each record, with columns for each δ. With curves, a row for each δ and τ."""
    for record in records:
        parts = record["deltas"]
        row = record | {"deltas": " ".join(str(part["delta"]) for part in parts)}
        if "curve" in parts[0]:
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
