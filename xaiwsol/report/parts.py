"""The tables of `--by`: a row for each class, size or group, and a column for each run."""

from xaiwsol.report import cells
from xaiwsol.report.table import Styled, Table
from xaiwsol.runs.comparison import Comparison


def part_tables(comparison: Comparison) -> list[Table]:
    tables = []
    for lines in comparison.blocks() if comparison.parts else ():
        first = lines[0]
        trivial = cells.trivial_names(comparison.trivial_of(lines) if first.interval else [])
        names = {line: line.name for line in lines}
        names |= {line: name for line, name in trivial.items() if line.name == "(center)"}
        compared = [x for x in lines if x.difference and x.name != comparison.reference]
        rows: list[list[Styled | str]] = []
        for name, part in comparison.parts.items():
            of_part = {line.whole: line for line in (*part.lines, *part.trivial)}
            if first in of_part:
                scores = [cells.value(of_part[line], with_interval=True) for line in names]
                scores += [cells.difference(of_part[line], with_interval=True) for line in compared]
                rows.append([name, f"{of_part[first].score.images:,}", *scores])
        header = [str(comparison.by), first.unit, *names.values()]
        header += [f"{line.name}\nless {comparison.reference}" for line in compared]
        table = Table(f"{first.dataset}, by {comparison.by}: {cells.heading(first)}", header, rows)
        table.notes = cells.legend(comparison, [table], intervals=False)
        table.notes += ["Each part has the τ of the whole run."] * bool(first.tau_choice)
        tables.append(table)
    return tables
