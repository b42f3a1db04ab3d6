"""The table of `score`."""

from xaiwsol.report.comparison import Comparison, Line, notes, tau_text
from xaiwsol.report.table import Cell, Table


def score_tables(comparison: Comparison) -> list[Table]:
    """A row for each run. A single metric is broken down by δ."""
    variants = {line.variant.metric: line.variant for line in comparison.lines}
    deltas = comparison.lines[0].variant.deltas if len(variants) == 1 else ()
    by_run: dict[str, dict[str, Line]] = {}
    for line in comparison.lines:
        by_run.setdefault(line.name, {})[line.variant.metric] = line
    rows = []
    for run, own in by_run.items():
        first = next(iter(own.values())).score
        cells = [
            run,
            f"{first.images:,}",
            *(f"{own[m].score.value:.2f}" if m in own else "–" for m in variants),
        ]
        cells += [f"{part.value:.2f} ({tau_text(part.tau)})" for part in first.deltas if deltas]
        rows.append(list(map(Cell, cells)))
    header = [
        "run",
        "images" if all(line.unit == "images" for line in comparison.lines) else "samples",
        *(v.definition.title for v in variants.values()),
        *(f"δ = {d} (τ)" for d in deltas),
    ]
    found = notes(comparison.lines)
    if len({line.result.cohort for line in comparison.lines}) > 1:
        found.append(
            "These runs differ in their images or truth; `xaiwsol report` keeps them apart."
        )
    return [Table("Scores in %", header, rows, found)]
