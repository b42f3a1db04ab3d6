"""The tables of `report`."""

from collections import Counter
from collections.abc import Sequence

from xaiwsol.evaluation.intervals import Interval
from xaiwsol.report.comparison import Comparison, Line, notes, tau_text
from xaiwsol.report.table import Cell, Table, Tone

_PAPERS_ORDER = ("gradcam", "saliency", "deeplift", "gbp")
_MARKS = {
    "*": "differs from the baseline, allowing for all comparisons (Holm, 5 %)",
    "†": "is not clearly above every trivial baseline",
    "‡": "most of its boxes are the whole frame",
}
_INTERVALS = "Intervals: 95 %, from resampled photos; differences are paired."
_NONE = Cell("–", "faint")


def warnings(line: Line) -> str:
    whole = not line.is_trivial and (line.whole_frame_boxes or 0) > 50
    return "†" * (line.beats_trivial is False) + "‡" * whole


def _value(line: Line) -> Cell:
    return Cell(f"{line.score.value:.2f}", "faint" if line.is_trivial else "plain", warnings(line))


def _number(value: float, places: int, sign: str) -> str:
    return f"{value:{sign if round(value, places) else 'z'}.{places}f}"


def _difference(line: Line, marks: str = "") -> Cell:
    if line.difference is None:
        return _NONE
    tone: Tone = ("gain" if line.difference > 0 else "loss") if line.significant else "plain"
    return Cell(_number(line.difference, 2, "+"), tone, "*" * bool(line.significant) + marks)


def _range(interval: Interval | None, sign: str = "") -> Cell:
    return Cell(", ".join(_number(end, 1, sign) for end in interval)) if interval else _NONE


def _legend(tables: Sequence[Table]) -> list[str]:
    used = "".join(cell.marks for table in tables for row in table.rows for cell in row)
    return [f"{mark} {text}." for mark, text in _MARKS.items() if mark in used]


def report_tables(comparison: Comparison) -> list[Table]:
    """For each metric and set of images: the layers by methods, and then every run."""
    tables = []
    for lines in comparison.blocks():
        first, own = lines[0], []
        baseline = next((line for line in lines if line.name == comparison.baseline), None)
        heading = f"{first.title} in %"
        layered = [line for line in lines if line.result.identity.layer]
        if len({line.result.identity.layer for line in layered}) > 1:
            relative = (
                f", relative to {baseline.name} = {baseline.score.value:.2f}" if baseline else ""
            )
            own.append(_grid(heading + relative, layered, baseline is not None))
        own.append(_listing(heading, [*lines, *comparison.trivial_for(first)], baseline))
        own[-1].notes = [*_legend(own), _INTERVALS, *notes(lines)]
        if (
            len(
                {
                    line.block
                    for line in comparison.lines
                    if line.variant.metric == first.variant.metric
                }
            )
            > 1
        ):
            own[-1].notes.append(
                "Runs on other images or truth are in other tables, and are not compared with "
                "these."
            )
        tables += own
        if checked := [line for line in lines if line.result.origin.checks]:
            tables.append(_checks(checked))
    return tables


def _listing(heading: str, lines: Sequence[Line], baseline: Line | None) -> Table:
    with_taus = 0 < len(lines[0].variant.deltas) <= 3
    header = ["run", lines[0].variant.definition.title, "interval"]
    header += ["difference", "interval"] * bool(baseline) + ["τ"] * with_taus
    rows = []
    for line in lines:
        name = Cell(f"({line.name})", "faint") if line.is_trivial else Cell(line.name)
        row = [name, _value(line), _range(line.interval)]
        if baseline:
            row += (
                [Cell("baseline"), Cell("")]
                if line is baseline
                else [_difference(line), _range(line.difference_interval, "+")]
            )
        if with_taus:
            row.append(Cell(" ".join(tau_text(part.tau) for part in line.score.deltas)))
        rows.append(row)
    return Table(heading, header, rows)


def _checks(lines: Sequence[Line]) -> Table:
    rows = []
    for line in lines:
        own = line.result.origin.checks or {}
        texts = (
            f"{own['similarity_when_randomised']:.2f}",
            f"{own['deletion']:.1f}",
            f"{own['random_deletion']:.1f}",
            f"{own['images']:,}",
        )
        rows.append([Cell(line.name), Cell(f"{line.score.value:.2f}"), *map(Cell, texts)])
    header = [
        "run",
        lines[0].variant.definition.title,
        "similarity,\nrandomised",
        "deletion,\nby the map",
        "deletion,\nat random",
        "images",
    ]
    explanation = [
        "Similarity: rank correlation with the map from shuffled weights. Near 1, the map ignores "
        "the model.",
        "Deletion: the target's mean probability in % while pixels are removed. Lower than at "
        "random is better.",
    ]
    return Table("Is it still an explanation?", header, rows, explanation)


def _grid(heading: str, lines: Sequence[Line], relative: bool) -> Table:
    """Layers by methods, with the models side by side."""
    places = {
        (line.group, str(line.result.identity.method), str(line.result.identity.layer)): (
            _difference(line, warnings(line)) if relative else _value(line)
        )
        for line in lines
    }
    groups = list(dict.fromkeys(group for group, _, _ in places))
    methods = dict.fromkeys([*_PAPERS_ORDER, *(method for _, method, _ in places)])
    present = {(group, method) for group, method, _ in places}
    columns = [(g, method) for g in groups for method in methods if (g, method) in present]
    layers = sorted(
        dict.fromkeys(layer for _, _, layer in places), key=lambda x: x if x.isdecimal() else "~"
    )
    body = [
        [Cell(layer), *(places.get((*column, layer), _NONE) for column in columns)]
        for layer in layers
    ]
    if len(groups) == 1:
        return Table(f"{groups[0]}: {heading}", ["layer", *(m for _, m in columns)], body)
    return Table(heading, ["layer", *(f"{group}\n{method}" for group, method in columns)], body)


def dataset_tables(comparison: Comparison) -> list[Table]:
    """The field's usual table: methods as rows, and data sets as columns with their own metric."""
    blocks = comparison.blocks()
    # A method's runs share a row. Only where that would put two in a cell do names tell them apart.
    for key in (
        lambda x: x.cell,
        lambda x: f"{x.model or x.group}: {x.cell}",
        lambda x: x.name,
    ):
        if all(max(Counter(map(key, lines)).values()) == 1 for lines in blocks):
            break
    columns = [{key(line): line for line in lines} for lines in blocks]
    names = list(dict.fromkeys(name for column in columns for name in column))
    for column, lines in zip(columns, blocks, strict=True):
        column |= {f"({line.name})": line for line in comparison.trivial_for(lines[0])}
    names += dict.fromkeys(f"({line.name})" for line in comparison.trivial)

    def score(line: Line) -> Cell:
        return _value(line)._replace(text=f"{line.score.value:.2f} [{_range(line.interval).text}]")

    def difference(line: Line) -> Cell:
        if line.name == comparison.baseline:
            return Cell("baseline")
        cell = _difference(line)
        return cell._replace(text=f"{cell.text} [{_range(line.difference_interval, '+').text}]")

    header, rows = [], [[Cell(name)] for name in names]
    for column, (first, *_) in zip(columns, blocks, strict=True):
        shown = {f"{first.dataset} ({first.score.images:,})\n{first.title}": score}
        if first.difference is not None:
            shown[f"difference from\n{comparison.baseline}"] = difference
        for title, cell in shown.items():
            header.append(title)
            for name, row in zip(names, rows, strict=True):
                row.append(cell(column[name]) if name in column else _NONE)
    table = Table("Scores in %", ["method", *header], rows)
    table.notes = [*_legend([table]), _INTERVALS, *notes(comparison.lines)]
    return [table]
