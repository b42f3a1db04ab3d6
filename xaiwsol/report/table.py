"""A table, apart from how it is written."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

Tone = Literal["plain", "gain", "loss", "best", "faint"]
BOLD = "gain", "loss", "best"


class Styled(NamedTuple):
    text: str
    tone: Tone = "plain"
    marks: str = ""  # signs of footnotes


class Table:
    def __init__(
        self,
        title: str,
        header: Sequence[str],  # a line break sets a group's name above a column's
        rows: Iterable[Iterable[Styled | str]],
        notes: Iterable[str] = (),
        labels: int = 1,  # how many columns at the left hold text, not numbers
    ) -> None:
        self.title, self.header, self.notes, self.labels = title, header, list(notes), labels
        self.rows = [[Styled(x) if isinstance(x, str) else x for x in row] for row in rows]
        self.rules: set[int] = set()  # the rows with a line above them
        self.has_groups = False  # whether columns with the same first line share it
