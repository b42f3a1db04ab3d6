"""The tables of `misses`."""

from collections.abc import Sequence
from itertools import groupby, islice

from xaiwsol.report.comparison import Line, notes, tau_text
from xaiwsol.report.records import Record
from xaiwsol.report.table import Cell, Table

_SHARES = "hit", "too_large", "too_small", "wrong_place"


def first_of_each(records: Sequence[Record], most: int | None) -> list[Record]:
    """With only the first so many classes and images."""
    return [
        record
        for by, group in groupby(records, lambda record: record["by"])
        for record in islice(group, None if by in ("all", "size") else most)
    ]


def miss_tables(lines: Sequence[Line], records: Sequence[Record]) -> list[Table]:
    keys = [*_SHARES, *["constant"] * bool(records[0]["constant"])]

    def shares(title: str, first: str, *kinds: str) -> Table:
        chosen = [record for record in records if record["by"] in kinds]
        rows = [[r["name"], f"{r['images']:,}", *(f"{r[key]:.1f}" for key in keys)] for r in chosen]
        header = [first, lines[0].unit, *(key.replace("_", " ") for key in keys)]
        return Table(title, header, [list(map(Cell, row)) for row in rows])

    (part,) = lines[0].score.deltas
    tables = [
        shares(
            f"{lines[0].name} at δ = {part.delta}, τ = {tau_text(part.tau)}, in %",
            "object's share of the frame",
            "all",
            "size",
        ),
        shares("The classes with most misses", "class", "class"),
    ]
    if constant := [[Cell(r["name"])] for r in records if r["by"] == "constant"]:
        tables.append(Table("Constant maps", ["image"], constant))
    if len(lines) > 1:
        chosen = [record for record in records if record["by"] == "image"]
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
