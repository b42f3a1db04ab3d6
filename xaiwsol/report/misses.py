"""The tables of `misses`."""

from collections.abc import Mapping, Sequence
from typing import Any

from xaiwsol.report.sheet import Line, notes, tau_text
from xaiwsol.report.table import Cell, Table

_SHARES = "hit", "too_large", "too_small", "wrong_place"


def miss_tables(
    lines: Sequence[Line], records: Sequence[Mapping[str, Any]], most: int
) -> list[Table]:
    def shares(title: str, first: str, *kinds: str, most: int | None = None) -> Table:
        chosen = [record for record in records if record["by"] in kinds][:most]
        rows = [
            [r["name"], f"{r['images']:,}", *(f"{r[key]:.1f}" for key in _SHARES)] for r in chosen
        ]
        header = [first, "images", *(key.replace("_", " ") for key in _SHARES)]
        return Table(title, header, [list(map(Cell, row)) for row in rows])

    (part,) = lines[0].score.deltas
    tables = [
        shares(
            f"{lines[0].name} at δ = {part.delta}, τ = {tau_text(part.tau)}, in %",
            "object's share of the frame",
            "all",
            "size",
        ),
        shares("The classes with most misses", "class", "class", most=most),
    ]
    if len(lines) > 1:
        chosen = [record for record in records if record["by"] == "image"][:most]
        rows = [[Cell(r["name"]), Cell(str(r["iou"])), Cell(str(r["other_iou"]))] for r in chosen]
        tables.append(
            Table(
                "Where the two differ most: IoU in %",
                ["image", *(line.name for line in lines)],
                rows,
            )
        )
    tables[-1].notes = [
        "A miss is too large or too small if three quarters of the smaller box lie in the other.",
        *notes(lines),
    ]
    return tables
