"""A photo's path through a tree, as a table and as a picture."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from xaiwsol.report.table import Styled, Table

_COLUMNS = 5


@dataclass(frozen=True)
class Decision:
    choice: str
    classes: int
    probability: float
    rival: str
    rival_probability: float
    margin: float  # the choice's logit less the rival's
    bias: float | None  # the part of it that the final layer's bias gives, if there is one


@dataclass(frozen=True)
class TreePath:
    image: str
    label: str
    plain_label: str  # what the linear head predicts
    decisions: list[Decision]
    photo: Image.Image
    maps: list[np.ndarray]  # of each decision's margin
    cell: str
    signed: bool  # whether a map's sign says which side a place speaks for
    notes: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        probability = math.prod(decision.probability for decision in self.decisions)
        return f"{self.image}: {self.label}, p = {probability:.3f}"


def path_table(path: TreePath) -> Table:
    rows = []
    for d in path.decisions:
        bias = "" if d.bias is None else f"{d.bias:+z.2f}"
        figures = f"{d.classes:,}", f"{d.probability:.3f}", f"{d.margin:+z.2f}", bias
        rows.append([Styled(d.choice), Styled(d.rival, "faint"), *map(Styled, figures)])
    notes = [
        "Margin: the choice's logit less the other's. Bias: the part of it that the final layer's "
        "bias gives every photo.",
        f"Without the tree, the model says {path.plain_label}.",
        *path.notes,
    ]
    header = ["choice", "best other choice", "classes", "p", "margin", "bias"]
    return Table(path.summary, header, rows, notes, labels=2)


def _margin_text(decision: Decision) -> str:
    text = f"margin {decision.margin:+z.2f}"
    return text if decision.bias is None else f"{text}, of which bias {decision.bias:+z.2f}"


def _key_text(path: TreePath) -> str:
    if path.signed:
        return f"{path.cell} of the margin: red speaks for the choice, blue for the other."
    return f"{path.cell} of the margin. It does not show which choice a place speaks for."


def draw_path(path: TreePath, output: Path) -> None:
    """All maps share one scale, centred on zero, so that a weak one looks weak."""
    from xaiwsol.report.figures import Tile, draw_sheet
    from xaiwsol.report.tiles import SIGNED, backdrop, overlay, signed_heat

    photo, reach = backdrop(path.photo), max(float(np.abs(raw).max()) for raw in path.maps)
    tiles = [Tile(photo)]
    for number, (decision, raw) in enumerate(zip(path.decisions, path.maps, strict=True), 1):
        lines = f"{number}. {decision.choice}", f"not {decision.rival}", _margin_text(decision)
        picture = overlay(photo, signed_heat(raw, reach))
        tiles.append(Tile(picture, f"p = {decision.probability:.2f}", "\n".join(lines)))
    rows = [tiles[first : first + _COLUMNS] for first in range(0, len(tiles), _COLUMNS)]
    draw_sheet(rows, [SIGNED], output, path.summary, _key_text(path))
