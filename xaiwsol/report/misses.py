"""The tables of `misses`."""

from collections.abc import Sequence
from itertools import groupby, islice

from xaiwsol.report.notes import notes, tau_text
from xaiwsol.report.records import Record
from xaiwsol.report.table import Table
from xaiwsol.runs.comparison import Line
from xaiwsol.runs.verdicts import VERDICTS


def first_of_each(records: Sequence[Record], most: int | None) -> list[Record]:
    """With only the first so many classes and images."""
    kinds = groupby(records, lambda record: record["by"])
    return [r for by, kind in kinds for r in islice(kind, None if by == "size" else most)]


def miss_tables(lines: Sequence[Line], records: Sequence[Record]) -> list[Table]:
    keys = [key for key in VERDICTS.values() if key != "constant" or records[0][key]]

    def shares(title: str, first: str, *kinds: str) -> Table:
        chosen = [record for record in records if record["by"] in kinds]
        rows = [[r["name"], f"{r['images']:,}", *(f"{r[key]:.1f}" for key in keys)] for r in chosen]
        return Table(title, [first, lines[0].unit, *(key.replace("_", " ") for key in keys)], rows)

    (part,) = lines[0].score.deltas
    title = f"{lines[0].name} at δ = {part.delta}, τ = {tau_text(part.tau)}, in %"
    tables = [
        shares(title, "object's share of the frame", "all", "size"),
        shares("The classes with most misses", "class", "class"),
    ]
    if constant := [[r["name"]] for r in records if r["by"] == "constant"]:
        tables.append(Table("Constant maps", ["image"], constant))
    if len(lines) > 1:
        rows = [[r["name"], str(r["iou"]), str(r["other_iou"])] for r in records if "iou" in r]
        header = ["image", *(line.name for line in lines)]
        tables.append(Table("Where the two differ most: IoU in %", header, rows))
    tables[-1].notes = [
        "A miss is too large or too small if three quarters of the smaller box lie in the other.",
        *notes(lines),
    ]
    return tables
