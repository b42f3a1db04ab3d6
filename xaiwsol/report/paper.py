"""`report --by-dataset`: methods by data sets and metrics, as the table goes into a paper."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from xaiwsol.errors import unknown
from xaiwsol.report import cells
from xaiwsol.report.notes import notes
from xaiwsol.report.table import Styled, Table
from xaiwsol.runs.comparison import Comparison, Line

Row = tuple[str | None, str]  # the model and the method; None for a baseline of all models
# A method's runs share a row. Where that would put two into a cell, their names tell them apart.
_ROWS: tuple[Callable[[Line], Row], ...] = (
    lambda line: ("", line.cell),
    lambda line: (line.model or "", line.cell),
    lambda line: (line.group, line.cell),
    lambda line: ("", line.name),
)


def paper_table(comparison: Comparison, intervals: bool, renamed: Mapping[str, str]) -> Table:
    datasets = list(dict.fromkeys(line.dataset for line in comparison.lines))
    blocks = sorted(comparison.blocks(), key=lambda lines: datasets.index(lines[0].dataset))
    # One model for each data set needs no column of its own.
    needs_models = any(len({line.model for line in lines} - {None}) > 1 for lines in blocks)
    ways = _ROWS[needs_models:]
    row_of = next(f for f in ways if all(max(Counter(map(f, b)).values()) == 1 for b in blocks))
    models = list(dict.fromkeys(row_of(line)[0] for line in comparison.lines))
    several = len(models) > 1
    columns = []
    for lines in blocks:
        column = {row_of(line): line for line in lines}
        for line in reversed(lines):
            for trivial in comparison.trivial_for(line):
                column[row_of(line)[0] if several and trivial.model else None, trivial.name] = (
                    trivial
                )
        columns.append(column)
    of_runs = dict.fromkeys(map(row_of, comparison.lines))
    trivial_names = list(dict.fromkeys(line.name for line in comparison.trivial))
    of_trivial = [(model, name) for model in (*models, None) for name in trivial_names]
    rows = [*of_runs, *(row for row in of_trivial if any(row in column for column in columns))]
    methods = [method for _, method in rows]
    rows.sort(key=lambda row: ([*models, None].index(row[0]), methods.index(row[1])))

    names = _Names(renamed)
    headings = Counter((lines[0].dataset, lines[0].metric.name) for lines in blocks)
    header, body = ["model", "method"], [[names.label(m or ""), names.label(n)] for m, n in rows]
    counts = [Styled(""), Styled(blocks[0][0].unit, "faint")]
    for column, lines in zip(columns, blocks, strict=True):
        first = lines[0]
        is_unique = headings[first.dataset, first.metric.name] == 1
        dataset = names(first.dataset if is_unique else first.group)
        arrow = "↑" if first.metric.higher_is_better else "↓"
        header.append(f"{dataset}\n{names(first.metric.title, first.metric.name)} {arrow}")
        counts.append(Styled(f"{first.score.images:,}", "faint"))
        for row, shown in zip(rows, body, strict=True):
            shown.append(_score(column[row], lines, intervals) if row in column else cells.NONE)
        if first.difference is not None:
            header.append(f"{dataset}\ndifference")
            counts.append(Styled(""))
            for row, shown in zip(rows, body, strict=True):
                shown.append(_difference(column.get(row), comparison.reference, intervals))
    texts = notes(comparison.lines, names)
    names.check()

    left = 0 if several else 1
    title = "Scores" + " in %" * all(line.metric.is_percentage for line in comparison.lines)
    table = Table(title, header[left:], [row[left:] for row in (*body, counts)], labels=2 - left)
    groups = [row[0] if several else row in of_runs for row in rows]
    table.rules = {n for n in range(1, len(rows)) if groups[n] != groups[n - 1]} | {len(rows)}
    table.has_groups = True
    table.notes = [*cells.legend(comparison, [table], intervals), *texts]
    if comparison.trivial:
        table.notes += cells.trivial_tau_note(comparison.lines)
    if comparison.reference:
        table.notes.insert(0, f"Differences are from {comparison.reference}.")
    return table


def _score(line: Line, rivals: Sequence[Line], with_interval: bool) -> Styled:
    """The best of two or more runs is bold, with any that print the same."""
    choose = max if line.metric.higher_is_better else min
    best = choose(rivals, key=lambda rival: rival.score.value)
    is_best = (
        len(rivals) > 1 and line in rivals and cells.value(line).text == cells.value(best).text
    )
    cell = cells.value(line, with_interval)
    return cell._replace(tone="best") if is_best else cell


def _difference(line: Line | None, reference: str | None, with_interval: bool) -> Styled:
    if line and line.name == reference:
        return Styled("baseline")
    return cells.difference(line, with_interval) if line else cells.NONE


class _Names:
    """The user's names in place of ours. Each must be used."""

    def __init__(self, renamed: Mapping[str, str]) -> None:
        self._renamed, self._seen = renamed, set[str]()

    def __call__(self, name: str, *aliases: str) -> str:
        spellings = name, name.strip("()"), *aliases
        self._seen.update(spellings)
        return next((self._renamed[old] for old in spellings if old in self._renamed), name)

    def label(self, name: str) -> Styled:
        return Styled(self(name))

    def check(self) -> None:
        for name in self._renamed.keys() - self._seen:
            raise unknown("name to replace", name, sorted(filter(None, self._seen)))
