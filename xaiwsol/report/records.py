"""Records as CSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Any

from xaiwsol.data.text import inert
from xaiwsol.evaluation.outcomes import tau_grid

Record = dict[str, Any]


def as_csv(records: Sequence[Record]) -> str:
    rows, text = [row for record in records for row in _rows(record)], io.StringIO()
    columns = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _rows(record: Record) -> Iterator[Record]:
    """One row, with columns for each δ. With curves, a row for each δ and τ."""
    parts = record.get("deltas", ())
    row: Record = {}
    for key, value in record.items():
        if key.endswith("interval"):
            row[f"{key}_low"], row[f"{key}_high"] = value or (None, None)
        elif not isinstance(value, dict):
            row[key] = " ".join(str(part["delta"]) for part in parts) if key == "deltas" else value
    if parts and "curve" in parts[0]:
        taus = tau_grid(record["tau_step"]).round(10).tolist()
        for part in parts:
            for tau, hits in zip(taus, part["curve"], strict=True):
                yield row | {"delta": part["delta"], "tau": tau, "hits": hits}
    else:
        yield row | {
            f"{key}_{p['delta']}": p[key] for p in parts for key in ("value", "hits", "tau")
        }
