"""The tables of `score` and `report`."""

from collections.abc import Callable, Sequence

from xaiwsol.report.sheet import Row, Sheet, run_notes, title, variant_notes
from xaiwsol.report.table import Cell, Table
from xaiwsol.scoring.metrics import METRICS, Variant

_PAPERS_ORDER = ("gradcam", "saliency", "deeplift", "gbp")


def score_table(sheet: Sheet) -> Table:
    """A row for each run. A single metric is broken down by δ."""
    variants = sheet.variants
    header = ["run", "images", *(METRICS[variant.metric].title for variant in variants)]
    if len(variants) == 1:
        header += [f"δ = {delta} (τ)" for delta in variants[0].deltas]
    rows = []
    for row in sheet.rows:
        cells = [
            row.result.run,
            f"{row.result.images:,}",
            *(f"{s.value:.2f}" for s in row.scores.values()),
        ]
        if len(variants) == 1:
            cells += [
                f"{d.value:.2f} ({_tau(d.tau)})" for d in row.scores[variants[0].metric].deltas
            ]
        rows.append([Cell(text) for text in cells])
    return Table("Scores in %", header, rows, [*variant_notes(variants), *run_notes(sheet.rows)])


def report_tables(sheet: Sheet) -> list[Table]:
    return [table for variant in sheet.variants for table in _report(sheet, variant)]


def _report(sheet: Sheet, variant: Variant) -> list[Table]:
    metric = variant.metric
    heading = f"{title(variant)} in %"
    if sheet.baseline:
        heading += (
            f", relative to {sheet.baseline.result.run} = {sheet.baseline.scores[metric].value:.2f}"
        )

    def value(row: Row) -> Cell:
        difference = sheet.difference(row, metric)
        if difference is None:
            return Cell(f"{'*' if sheet.baseline else ''}{row.scores[metric].value:.2f}")
        if round(difference, 2) == 0:
            return Cell("0.00")
        return Cell(f"{difference:+.2f}", "gain" if difference > 0 else "loss")

    def taus(row: Row) -> Cell:
        return Cell(" ".join(_tau(part.tau) for part in row.scores[metric].deltas))

    tables = []
    cohorts = list(sheet.centers)
    for cohort in cohorts:
        rows = [row for row in sheet.rows if row.result.cohort == cohort]
        layered = [row for row in rows if "layer" in row.result.settings]
        listed = [(row.result.run, row) for row in rows if "layer" not in row.result.settings]
        center = sheet.centers[cohort]
        listed.append(
            (
                f"centre baseline ({center.scores[metric].value:.2f})"
                if sheet.baseline
                else "centre baseline",
                center,
            )
        )
        if layered:
            tables.append(_grid(heading, layered, value))
            if variant.tau is None:
                tables.append(
                    _grid(f"Best τ at δ = {', '.join(map(str, variant.deltas))}", layered, taus)
                )
        notes = [*variant_notes([variant]), *run_notes(rows)]
        if sheet.baseline and sheet.baseline.result.cohort != cohort:
            notes.append("* The score itself: its images or truth are not the baseline's.")
        elif len(cohorts) > 1:
            notes.append("Runs on other images or truth are in other tables.")
        cells = [[Cell(name), value(row), taus(row)] for name, row in listed]
        tables.append(
            Table(
                "Other runs" if layered else heading,
                ["run", METRICS[metric].title, "τ"],
                cells,
                notes,
            )
        )
    return tables


def _grid(heading: str, rows: Sequence[Row], cell: Callable[[Row], Cell]) -> Table:
    """Layers by methods, with the models side by side."""
    places = {(r.group, r.result.settings["method"], r.result.settings["layer"]): r for r in rows}
    groups = list(dict.fromkeys(group for group, _, _ in places))
    methods = list(dict.fromkeys([*_PAPERS_ORDER, *(method for _, method, _ in places)]))
    present = {(group, method) for group, method, _ in places}
    columns = [
        (group, method) for group in groups for method in methods if (group, method) in present
    ]
    layers = sorted(
        dict.fromkeys(layer for _, _, layer in places), key=lambda x: x if x.isdecimal() else "~"
    )
    body = [
        [
            Cell(layer),
            *(
                cell(places[*c, layer]) if (*c, layer) in places else Cell("–", "faint")
                for c in columns
            ),
        ]
        for layer in layers
    ]
    if len(groups) == 1:
        return Table(f"{groups[0]}: {heading}", ["layer", *(method for _, method in columns)], body)
    return Table(heading, ["layer", *(f"{group}\n{method}" for group, method in columns)], body)


def _tau(tau: float) -> str:
    return (f"{tau:.2f}" if round(tau, 2) == tau else f"{tau:g}").removeprefix("0")
