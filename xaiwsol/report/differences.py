"""The tables of `report`."""

from collections.abc import Mapping, Sequence

from xaiwsol.report import cells
from xaiwsol.report.notes import notes, tau_text
from xaiwsol.report.table import Styled, Table
from xaiwsol.runs.comparison import Comparison, Line

_PAPERS_ORDER = ("gradcam", "saliency", "deeplift", "gbp")
_APART = "Runs on other images or truth are in other tables, and are not compared with these."
_CHECKS = {
    "similarity_when_randomised": ("similarity,\nrandomised", ".2f"),
    "deletion": ("deletion,\nby the map", ".1f"),
    "random_deletion": ("deletion,\nat random", ".1f"),
    "images": ("images", ","),
}


def report_tables(comparison: Comparison) -> list[Table]:
    """For each metric and set of images: the layers by methods, and then every run."""
    tables = []
    for lines in comparison.blocks():
        first, block = lines[0], []
        reference = next((line for line in lines if line.name == comparison.reference), None)
        heading = cells.heading(first)
        layered = [line for line in lines if line.result.identity.layer]
        if len({line.result.identity.layer for line in layered}) > 1:
            relative = (
                reference and f", relative to {reference.name} = {cells.value(reference).text}"
            )
            title = f"{heading}{relative or ''}, on {first.dataset}"
            block.append(_grid(title, lines, reference is not None))
        trivial = cells.trivial_names(comparison.trivial_of(lines))
        names = {line.name: line for line in lines} | {name: line for line, name in trivial.items()}
        block.append(_listing(f"{heading}, on {first.dataset}", names, reference))
        block[-1].notes = [*cells.legend(comparison, block), *notes(lines)]
        if trivial:
            block[-1].notes += cells.trivial_tau_note(lines)
        if any(x.metric.name == first.metric.name and x not in lines for x in comparison.lines):
            block[-1].notes.append(_APART)
        tables += block
        if checked := [line for line in lines if line.result.origin.checks]:
            tables.append(_checks(checked))
    return tables


def _listing(heading: str, lines: Mapping[str, Line], reference: Line | None) -> Table:
    first = next(iter(lines.values()))
    with_taus = bool(first.score.taus) and (len(first.score.taus) <= 3 or bool(first.tau_from))
    header = ["run", first.metric.title, "interval"]
    header += ["difference", "interval"] * bool(reference) + ["τ"] * with_taus
    rows = []
    for name, line in lines.items():
        value = cells.value(line)
        row: list[Styled | str] = [Styled(name, value.tone), value, cells.interval(line)]
        if line is reference:
            row += ["baseline", ""]
        elif reference:
            row += [
                cells.difference(line),
                cells.interval(line, of_difference=True) * bool(line.difference),
            ]
        if with_taus:
            row.append(" ".join(map(tau_text, line.score.taus)))
        rows.append(row)
    return Table(heading, header, rows)


def _checks(lines: Sequence[Line]) -> Table:
    rows = []
    for line in lines:
        checks = line.result.origin.checks or {}
        texts = (format(checks[key], form) for key, (_, form) in _CHECKS.items())
        rows.append([line.name, cells.value(line).text, *texts])
    header = ["run", lines[0].metric.title, *(title for title, _ in _CHECKS.values())]
    explanation = [
        "Similarity: rank correlation with the map from shuffled weights. Near 1, the map ignores "
        "the model.",
        "Deletion: the target's mean probability in % while pixels are removed. Lower than at "
        "random is better.",
    ]
    return Table("Is it still an explanation?", header, rows, explanation)


def _grid(heading: str, lines: Sequence[Line], relative: bool) -> Table:
    """Layers by methods, with the models side by side. Runs with no layer have the last row."""
    places = {
        (line.group, line.method, line.result.identity.layer or "none"): (
            cells.difference(line, marks=cells.warnings(line)) if relative else cells.value(line)
        )
        for line in lines
    }
    groups = list(dict.fromkeys(group for group, _, _ in places))
    methods = dict.fromkeys([*_PAPERS_ORDER, *(method for _, method, _ in places)])
    present = {(group, method) for group, method, _ in places}
    columns = [(g, method) for g in groups for method in methods if (g, method) in present]
    layers = sorted(
        dict.fromkeys(layer for _, _, layer in places),
        key=lambda x: (x == "none", x if x.isdecimal() else "~"),
    )
    body: list[list[Styled | str]] = [
        [layer, *(places.get((*column, layer), cells.NONE) for column in columns)]
        for layer in layers
    ]
    if len(groups) == 1:
        return Table(f"{groups[0]}: {heading}", ["layer", *(m for _, m in columns)], body)
    return Table(heading, ["layer", *(f"{group}\n{method}" for group, method in columns)], body)
