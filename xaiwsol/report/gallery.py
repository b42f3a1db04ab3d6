"""Several runs' heatmaps and boxes on several photos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap

from xaiwsol.report.pictures import FOUND, TRUTH, figure, outline, overlay, panels

_COLUMNS = 9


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


def draw_cascades(views: Mapping[str, View], path: Path) -> None:
    """The paper's Figure 3: a column for each title."""
    kinds = "heatmap", "extreme colouring", "boxes, filled", "boxes", "truth and result"
    across = min(len(views), _COLUMNS)
    bands = -(-len(views) // across)
    colours = LinearSegmentedColormap.from_list("tau", ["#1033c8", "#17a89a", "#ffe11a"])
    with figure(path, 1.75 * max(across, 2) + 1, (1.75 * len(kinds) + 0.7) * bands) as canvas:
        grid = panels(canvas, len(kinds) * bands, across)
        for number, (title, view) in enumerate(views.items()):
            band, column = divmod(number, across)
            normal, extreme, filled, outlined, result = own = grid[band * len(kinds) :, column][
                : len(kinds)
            ]
            normal.set_title(title)
            normal.imshow(view.heatmap, cmap="inferno", vmin=0, vmax=1)
            low, high = np.percentile(view.heatmap, [10, 90])
            extreme.imshow(view.heatmap, cmap="inferno", vmin=low, vmax=high)
            for axes in (filled, outlined):
                axes.imshow(view.photo.mean(2), cmap="gray", vmin=-255, vmax=255)
            shades = colours(np.linspace(0, 1, len(view.cascade)))
            corners = list(view.cascade[:, [[0, 1], [2, 1], [2, 3], [0, 3]]])
            filled.add_collection(
                PolyCollection(corners, facecolors=shades, alpha=0.06), autolim=False
            )
            outlined.add_collection(
                PolyCollection(corners, facecolors="none", edgecolors=shades, linewidths=0.7),
                autolim=False,
            )
            result.imshow(view.photo)
            outline(result, view.truth, TRUTH)
            outline(result, [view.box], "#ff1744")
            for axes, kind in zip(own if column == 0 else (), kinds, strict=False):
                axes.set_ylabel(kind)
        canvas.colorbar(
            ScalarMappable(cmap=colours), ax=grid, label="τ", shrink=0.3 / bands, aspect=25
        )
        canvas.supxlabel("Green: the truth. Red: the largest contour's box at that τ.", fontsize=9)
