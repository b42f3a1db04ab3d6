"""A photo's path through a tree, as a table and as a picture."""

import math
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xaiwsol.report.table import Cell, Table
from xaiwsol.scoring.frame import Frame

_COLUMNS = 5


@dataclass(frozen=True)
class Decision:
    choice: str
    classes: int
    probability: float
    rival: str
    rival_probability: float


@dataclass(frozen=True)
class TreePath:
    image: str
    label: str
    plain_label: str  # what the linear head predicts
    decisions: list[Decision]
    photo: np.ndarray
    maps: list[np.ndarray]  # of each decision's margin
    cell: str

    @property
    def summary(self) -> str:
        probability = math.prod(decision.probability for decision in self.decisions)
        return f"{self.image}: {self.label}, p = {probability:.3f}"


def path_table(path: TreePath) -> Table:
    rows = [
        [
            Cell(d.choice),
            Cell(d.rival, "faint"),
            Cell(f"{d.classes:,}"),
            Cell(f"{d.probability:.3f}"),
        ]
        for d in path.decisions
    ]
    notes = [f"Without the tree, the model says {path.plain_label}."]
    return Table(
        path.summary, ["choice", "best other choice", "classes", "p"], rows, notes, labels=2
    )


def draw_path(path: TreePath, output: Path) -> None:
    from xaiwsol.report.pictures import figure, overlay, panels

    count = len(path.decisions) + 1
    rows, columns = math.ceil(count / _COLUMNS), min(count, _COLUMNS)
    with figure(output, 2.4 * max(columns, 3), 3.1 * rows + 0.6) as canvas:
        first, *others = panels(canvas, rows, columns).ravel()
        first.imshow(path.photo)
        for number, (axes, decision, heatmap) in enumerate(
            zip(others, path.decisions, path.maps, strict=False), 1
        ):
            overlay(axes, path.photo, Frame(len(path.photo)).heatmap(heatmap))
            axes.set_title(
                f"{number}. p = "
                f"{decision.probability:.2f}\n{textwrap.fill(decision.choice, 32, max_lines=2)}"
            )
            axes.set_xlabel(
                textwrap.fill(f"not {decision.rival}", 36, max_lines=2), color="gray", size=8
            )
        canvas.suptitle(path.summary)
        canvas.supxlabel(
            f"Bright: evidence for the choice over the best other, by {path.cell}.", fontsize=9
        )
