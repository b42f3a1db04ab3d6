"""The tables of `report`."""

from collections import Counter
from collections.abc import Sequence

from xaiwsol.report.notes import notes, tau_text
from xaiwsol.report.table import Styled, Table, Tone
from xaiwsol.runs.comparison import Comparison, Line

_PAPERS_ORDER = ("gradcam", "saliency", "deeplift", "gbp")
_MARKS = {
    "*": "differs from the baseline, allowing for all comparisons (Holm, 5 %)",
    "†": "is not clearly above every trivial baseline",
    "‡": "most of its boxes are the whole frame",
}
_INTERVALS = "Intervals: 95 %, from resampled photos; differences are paired."
_APART = "Runs on other images or truth are in other tables, and are not compared with these."
_CHECKS = {
    "similarity_when_randomised": ("similarity,\nrandomised", ".2f"),
    "deletion": ("deletion,\nby the map", ".1f"),
    "random_deletion": ("deletion,\nat random", ".1f"),
    "images": ("images", ","),
}
_NONE = Styled("–", "faint")


def _warnings(line: Line) -> str:
    whole = not line.is_trivial and (line.whole_frame_boxes or 0) > 50
    return "†" * (line.beats_trivial is False) + "‡" * whole


def _value(line: Line) -> Styled:
    return Styled(
        f"{line.score.value:.2f}", "faint" if line.is_trivial else "plain", _warnings(line)
    )


def _number(value: float, places: int, sign: str) -> str:
    return f"{value:{sign if round(value, places) else 'z'}.{places}f}"


def _difference(line: Line, marks: str = "") -> Styled:
    if line.difference is None:
        return _NONE
    is_better = (line.difference.value > 0) == line.metric.higher_is_better
    tone: Tone = ("gain" if is_better else "loss") if line.significant else "plain"
    return Styled(
        _number(line.difference.value, 2, "+"), tone, "*" * bool(line.significant) + marks
    )


def _range(line: Line, of_difference: bool = False) -> str:
    ends = line.difference.interval if line.difference and of_difference else line.interval
    places = 1 if line.metric.is_percentage else 2
    return ", ".join(_number(end, places, "+" * of_difference) for end in ends or ())


def _legend(tables: Sequence[Table]) -> list[str]:
    used = "".join(cell.marks for table in tables for row in table.rows for cell in row)
    return [f"{mark} {text}." for mark, text in _MARKS.items() if mark in used]


def report_tables(comparison: Comparison) -> list[Table]:
    """For each metric and set of images: the layers by methods, and then every run."""
    tables = []
    for lines in comparison.blocks():
        first, block = lines[0], []
        reference = next((line for line in lines if line.name == comparison.reference), None)
        heading = first.title + " in %" * first.metric.is_percentage
        layered = [line for line in lines if line.result.identity.layer]
        if len({line.result.identity.layer for line in layered}) > 1:
            relative = reference and f", relative to {reference.name} = {reference.score.value:.2f}"
            block.append(_grid(heading + (relative or ""), layered, reference is not None))
        block.append(_listing(heading, [*lines, *comparison.trivial_for(first)], reference))
        block[-1].notes = [*_legend(block), _INTERVALS, *notes(lines)]
        if any(x.metric.name == first.metric.name and x not in lines for x in comparison.lines):
            block[-1].notes.append(_APART)
        tables += block
        if checked := [line for line in lines if line.result.origin.checks]:
            tables.append(_checks(checked))
    return tables


def _listing(heading: str, lines: Sequence[Line], reference: Line | None) -> Table:
    with_taus = 0 < len(lines[0].score.deltas) <= 3
    header = ["run", lines[0].metric.title, "interval"]
    header += ["difference", "interval"] * bool(reference) + ["τ"] * with_taus
    rows = []
    for line in lines:
        value = _value(line)
        row: list[Styled | str] = [Styled(line.name, value.tone), value, _range(line)]
        if line is reference:
            row += ["baseline", ""]
        elif reference:
            row += [_difference(line), _range(line, of_difference=True)]
        if with_taus:
            row.append(" ".join(tau_text(part.tau) for part in line.score.deltas))
        rows.append(row)
    return Table(heading, header, rows)


def _checks(lines: Sequence[Line]) -> Table:
    rows = []
    for line in lines:
        checks = line.result.origin.checks or {}
        texts = (format(checks[key], form) for key, (_, form) in _CHECKS.items())
        rows.append([line.name, f"{line.score.value:.2f}", *texts])
    header = ["run", lines[0].metric.title, *(title for title, _ in _CHECKS.values())]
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
            _difference(line, _warnings(line)) if relative else _value(line)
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
    body: list[list[Styled | str]] = [
        [layer, *(places.get((*column, layer), _NONE) for column in columns)] for layer in layers
    ]
    if len(groups) == 1:
        return Table(f"{groups[0]}: {heading}", ["layer", *(m for _, m in columns)], body)
    return Table(heading, ["layer", *(f"{group}\n{method}" for group, method in columns)], body)


def dataset_tables(comparison: Comparison) -> list[Table]:
    """The field's usual table: methods as rows, and data sets as columns with their own metric."""
    if not (blocks := comparison.blocks()):
        return []
    # A method's runs share a row. Only where that would put two in a cell do names tell them apart.
    for key in (lambda x: x.cell, lambda x: f"{x.model or x.group}: {x.cell}", lambda x: x.name):
        if all(max(Counter(map(key, lines)).values()) == 1 for lines in blocks):
            break
    columns = [{key(line): line for line in lines} for lines in blocks]
    names = list(dict.fromkeys(name for column in columns for name in column))
    for column, lines in zip(columns, blocks, strict=True):
        column |= {line.name: line for line in comparison.trivial_for(lines[0])}
    names += dict.fromkeys(line.name for line in comparison.trivial)

    def score(line: Line) -> Styled:
        return _value(line)._replace(text=f"{line.score.value:.2f} [{_range(line)}]")

    def difference(line: Line) -> Styled:
        if line.name == comparison.reference:
            return Styled("baseline")
        cell = _difference(line)
        return cell._replace(text=f"{cell.text} [{_range(line, of_difference=True)}]")

    header, rows = [], [[Styled(name)] for name in names]
    for column, (first, *_) in zip(columns, blocks, strict=True):
        shown = {f"{first.dataset} ({first.score.images:,})\n{first.title}": score}
        if first.difference is not None:
            shown[f"difference from\n{comparison.reference}"] = difference
        for title, cell in shown.items():
            header.append(title)
            for name, row in zip(names, rows, strict=True):
                row.append(cell(column[name]) if name in column else _NONE)
    table = Table(
        "Scores" + " in %" * all(x.metric.is_percentage for x in comparison.lines),
        ["method", *header],
        rows,
    )
    table.notes = [*_legend([table]), _INTERVALS, *notes(comparison.lines)]
    return [table]
