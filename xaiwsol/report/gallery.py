"""Several runs' heatmaps and boxes on several photos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xaiwsol.report.pictures import FOUND, TRUTH, figure, outline, overlay, panels


@dataclass(frozen=True)
class View:
    """One run's map of one sample. Everything is in the frame."""

    photo: np.ndarray
    truth: Sequence[Sequence[int]]
    heatmap: np.ndarray
    cascade: np.ndarray  # the largest contour's box at each τ of the usual grid
    box: Sequence[int]  # the one at the chosen τ


def draw_gallery(views: Mapping[str, Sequence[View]], caption: str, path: Path) -> None:
    """A row for each photo and a column for each title in `views`."""
    first = next(iter(views.values()))
    with figure(path, 1.7 * (len(views) + 1), 1.7 * len(first) + 0.7) as canvas:
        grid = panels(canvas, len(first), len(views) + 1)
        for axes, view in zip(grid[:, 0], first, strict=True):
            axes.imshow(view.photo)
            outline(axes, view.truth, TRUTH)
        for column, (title, own) in enumerate(views.items(), 1):
            grid[0, column].set_title(title)
            for axes, view in zip(grid[:, column], own, strict=True):
                overlay(axes, view.photo, view.heatmap)
                outline(axes, view.truth, TRUTH)
                outline(axes, [view.box], FOUND)
        canvas.supxlabel(caption, fontsize=9)
