"""A photo's path through a tree, as a table and as a picture."""

import math
import textwrap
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
    photo: np.ndarray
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


def _enlarged(heatmap: np.ndarray, side: int) -> np.ndarray:
    """Bilinear, since a cubic would overshoot and invent a sign."""
    image = Image.fromarray(heatmap.astype(np.float32))
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))


def draw_path(path: TreePath, output: Path) -> None:
    """All maps share one scale, centred on zero, so that a weak one looks weak."""
    from xaiwsol.report.pictures import figure, panels, signed_overlay

    count = len(path.decisions) + 1
    rows, columns = math.ceil(count / _COLUMNS), min(count, _COLUMNS)
    maps = [_enlarged(heatmap, len(path.photo)) for heatmap in path.maps]
    reach = max(float(np.abs(heatmap).max()) for heatmap in maps) or 1
    with figure(output, 2.4 * max(columns, 3), 3.4 * rows + 1.1) as canvas:
        grid = panels(canvas, rows, columns)
        first, *others = grid.ravel()
        first.imshow(path.photo)
        for number, (axes, decision, heatmap) in enumerate(
            zip(others, path.decisions, maps, strict=False), 1
        ):
            scale = signed_overlay(axes, path.photo, heatmap, reach)
            choice = textwrap.fill(decision.choice, 32, max_lines=2)
            axes.set_title(f"{number}. p = {decision.probability:.2f}\n{choice}")
            rival = textwrap.fill(f"not {decision.rival}", 36, max_lines=2)
            axes.set_xlabel(f"{rival}\n{_margin_text(decision)}", color="#444444", size=8)
        canvas.suptitle(path.summary)
        label = _key_text(path)
        canvas.colorbar(
            scale, ax=grid, location="bottom", shrink=0.5, aspect=40, pad=0.02, label=label
        )
