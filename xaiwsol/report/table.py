"""A table, apart from how it is written."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Tone = Literal["plain", "gain", "loss", "faint"]


class Cell(NamedTuple):
    text: str
    tone: Tone = "plain"
    marks: str = ""  # signs of footnotes


@dataclass
class Table:
    title: str
    header: list[str]  # a line break sets a group's name above a column's
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    labels: int = 1  # how many columns at the left hold text, not numbers
