"""Tables for a terminal. Every string goes in as text, never as markup."""

from collections.abc import Iterator, Sequence
from typing import IO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from xaiwsol.report.table import Table

_STYLES = {"plain": "", "gain": "green", "loss": "red", "faint": "dim"}
_GAP = 2
_LEAST_LABEL_WIDTH = 18


def printable(text: str) -> str:
    """File names and ids may hold escape codes, which a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def print_tables(tables: Sequence[Table], file: IO[str] | None = None) -> None:
    console = Console(file=file, highlight=False)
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
        max(
            map(
                cell_len,
                [*name.split("\n"), *(row[column].text + row[column].marks for row in table.rows)],
            )
        )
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
    for column in columns:
        label = column < table.labels
        header = Text(printable(table.header[column]))
        rich.add_column(
            header, justify="left" if label else "right", overflow="fold", no_wrap=not label
        )
    room = {c: max((len(row[c].marks) for row in table.rows), default=0) for c in columns}
    for row in table.rows:
        # Numbers stay aligned, with their marks hanging to the right.
        texts = (
            printable(row[c].text) + row[c].marks.ljust(room[c]).replace(" ", "\xa0")
            for c in columns
        )
        rich.add_row(
            *(Text(text, _STYLES[row[c].tone]) for c, text in zip(columns, texts, strict=True))
        )
    return rich
