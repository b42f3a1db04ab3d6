"""Several runs' heatmaps and boxes on several photos."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from PIL import Image

from xaiwsol.evaluation.frame import Frame, as_levels
from xaiwsol.report.notes import tau_text
from xaiwsol.report.pictures import FOUND, TRUTH, Picture, figure, outline, overlay, panels
from xaiwsol.runs.comparison import Line
from xaiwsol.runs.views import View

_COLUMNS = 9


def draw_gallery(views: Mapping[str, Sequence[View]], caption: str, path: Path) -> None:
    """A row for each photo and a column for each title in `views`."""
    first = next(iter(views.values()))
    with figure(path, 1.7 * (len(views) + 1), 1.7 * len(first) + 0.7) as canvas:
        grid = panels(canvas, len(first), len(views) + 1)
        for axes, view in zip(grid[:, 0], first, strict=True):
            axes.imshow(view.photo)
            outline(axes, view.truth, TRUTH)
        for column, (title, of_run) in enumerate(views.items(), 1):
            grid[0, column].set_title(title)
            for axes, view in zip(grid[:, column], of_run, strict=True):
                overlay(axes, view.photo, view.heatmap)
                outline(axes, view.truth, TRUTH)
                outline(axes, [view.box], FOUND)
        canvas.supxlabel(caption, fontsize=9)


def draw_maps(
    photos: Sequence[np.ndarray],
    classes: Sequence[str],
    maps: Mapping[str, np.ndarray],
    path: Path | None,
) -> Picture:
    """A row for each photo, whose values are stretched to show, and a column for each map."""
    with figure(path, 1.7 * (len(maps) + 1) + 0.6, 1.7 * len(photos) + 0.7) as canvas:
        grid = panels(canvas, len(photos), len(maps) + 1)
        for row, (photo, (first, *others)) in enumerate(zip(photos, grid, strict=True)):
            colours = photo if photo.shape[2] == 3 else photo.mean(2, keepdims=True).repeat(3, 2)
            first.imshow(pixels := as_levels((colours - colours.min()) / (np.ptp(colours) or 1)))
            first.set_ylabel(classes[row])
            for axes, (title, of_cell) in zip(others, maps.items(), strict=True):
                framed = Image.fromarray(Frame().heatmap(of_cell[row]).astype(np.float32))
                overlay(axes, pixels, np.asarray(framed.resize(pixels.shape[1::-1])).clip(0, 1))
                axes.set_title(title * (row == 0))
        key = ScalarMappable(cmap="inferno")
        canvas.colorbar(key, ax=grid, label="each map, from its least to its greatest", shrink=0.8)
        if len(classes) > len(photos):
            canvas.supxlabel(f"The first {len(photos)} of {len(classes):,} images.", fontsize=9)
    return canvas


def _title(line: Line, view: View) -> str:
    part = line.score.deltas[len(line.score.deltas) // 2]
    subject = f", {view.sample.subject}" if line.unit == "samples" else ""
    return (
        f"{line.name}{subject}\n{line.metric.title} = {line.score.value:.1f}\n"
        f"τ = {tau_text(part.tau)} at δ = {part.delta}"
    )


def draw_cascades(views: Sequence[tuple[Line, View]], path: Path | None) -> Picture:
    """The paper's Figure 3: a column for each view."""
    kinds = "heatmap", "extreme colouring", "boxes, filled", "boxes", "truth and result"
    across = min(len(views), _COLUMNS)
    bands = -(-len(views) // across)
    colours = LinearSegmentedColormap.from_list("tau", ["#1033c8", "#17a89a", "#ffe11a"])
    with figure(path, 1.75 * max(across, 2) + 1, (1.75 * len(kinds) + 0.7) * bands) as canvas:
        grid = panels(canvas, len(kinds) * bands, across)
        for number, (line, view) in enumerate(views):
            band, column = divmod(number, across)
            stack = grid[band * len(kinds) : (band + 1) * len(kinds), column]
            normal, extreme, filled, outlined, result = stack
            normal.set_title(_title(line, view))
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
            for axes, kind in zip(stack if column == 0 else (), kinds, strict=False):
                axes.set_ylabel(kind)
        canvas.colorbar(
            ScalarMappable(cmap=colours), ax=grid, label="τ", shrink=0.3 / bands, aspect=25
        )
        canvas.supxlabel("Green: the truth. Red: the largest contour's box at that τ.", fontsize=9)
    return canvas
