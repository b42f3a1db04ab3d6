"""Tables for a terminal. Every string goes in as text, never as markup."""

from collections.abc import Iterator, Sequence
from typing import IO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from xaiwsol.messages import printable
from xaiwsol.report.table import Table

_STYLES = {"plain": "", "gain": "green", "loss": "red", "best": "bold", "faint": "dim"}
_GAP = 2
_LEAST_LABEL_WIDTH = 18


def print_tables(tables: Sequence[Table], file: IO[str] | None = None) -> None:
    console = Console(file=file, highlight=False, force_jupyter=False)
    for number, table in enumerate(tables):
        if number:
            console.print()
        console.print(Text(printable(table.title), "bold"))
        for columns in _pages(table, console.width):
            console.print(_rich(table, columns))
        for note in table.notes:
            console.print(Text(printable(note), "dim"))


def _pages(table: Table, width: int) -> Iterator[list[int]]:
    """Columns that do not fit go to a further table, so that no number is ever cut short."""
    widths = [
        max(map(cell_len, [*name.split("\n"), *(row[column].text for row in table.rows)]))
        + max((len(row[column].marks) for row in table.rows), default=0)
        for column, name in enumerate(table.header)
    ]
    labels = list(range(table.labels))
    room = width - min(sum(widths[: table.labels]), _LEAST_LABEL_WIDTH)
    page: list[int] = []
    for column in range(table.labels, len(widths)):
        if page and sum(widths[c] + _GAP for c in [*page, column]) > room:
            yield labels + page
            page = []
        page.append(column)
    yield labels + page


def _rich(table: Table, columns: list[int]) -> RichTable:
    rich = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    texts = []
    for column in columns:
        header = printable(table.header[column]).split("\n")
        cells = [row[column] for row in table.rows]
        body = [printable(cell.text) for cell in cells]
        if column >= table.labels:  # right-aligned by hand, so that marks can hang to the right
            width = max(map(cell_len, [*header, *body]))
            for part in (header, body):
                part[:] = [" " * (width - cell_len(text)) + text for text in part]
        rich.add_column(Text("\n".join(header)), overflow="fold", no_wrap=column >= table.labels)
        pairs = zip(body, cells, strict=True)
        texts.append([Text(text + cell.marks, _STYLES[cell.tone]) for text, cell in pairs])
    for number, row in enumerate(zip(*texts, strict=True), 1):
        rich.add_row(*row, end_section=number in table.rules)
    return rich
