"""BoxAcc against τ, as in the paper's Figure 4, or precision against recall."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.lines import Line2D

from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.metrics.masks import PixelPrecision, precision_and_recall
from xaiwsol.evaluation.outcomes import tau_grid
from xaiwsol.report.figures import Picture, figure
from xaiwsol.runs.comparison import Comparison, Line

_CENTRE: dict[str, Any] = {"color": "0.6", "linewidth": 3, "alpha": 0.5}


def draw_curves(comparison: Comparison, path: Path | None) -> Picture:
    """A row for each δ, and a column for each method. Colour is the layer, and style the model."""
    columns = [
        (method, [line for line in lines if _method(line) == method], lines[0])
        for lines in comparison.blocks()
        for method in dict.fromkeys(map(_method, lines))
    ]
    groups = dict.fromkeys(line.group for line in comparison.lines if _method(line))
    styles: dict[str, Any] = dict(zip(groups, cycle(["-", ":", "--", "-."])))
    series = sorted(set(map(_series, comparison.lines)))
    many = colormaps["turbo"](np.linspace(0.05, 0.95, len(series)))
    palette: Any = TABLEAU_COLORS if len(series) <= len(TABLEAU_COLORS) else many
    colours = dict(zip(series, palette, strict=False))
    depth = max(len(line.score.deltas) or 1 for line in comparison.lines)
    with figure(
        path, 2.7 * max(len(columns), 2) + 0.5, 2.1 * depth + 1.3, layout="constrained"
    ) as canvas:
        sharey: Any = len(comparison.blocks()) == 1 and "row"
        grid = canvas.subplots(depth, len(columns), squeeze=False, sharex=True, sharey=sharey)
        for column, (method, lines, first) in zip(grid.T, columns, strict=True):
            apart = f"\n{first.dataset}, {first.title}" if len(comparison.blocks()) > 1 else ""
            column[0].set_title((method or "other runs") + apart)
            for line in (*comparison.trivial_for(first)[:1], *lines):
                dashes = styles.get(line.group, "-")
                style = (
                    _CENTRE if line.is_trivial else {"color": colours[_series(line)], "ls": dashes}
                )
                _plot(column, line, style)
            for axes in () if apart or column[0] is grid[0, 0] else column:
                axes.set_ylabel("")
        for axes in grid.flat:
            axes.set_ylim(0, None)
            axes.grid(alpha=0.25)
        keys = [(name, Line2D([], [], color=colour)) for name, colour in colours.items()]
        keys += [
            (name, Line2D([], [], color="black", linestyle=style)) for name, style in styles.items()
        ]
        keys.append(("centre baseline", Line2D([], [], **_CENTRE)))
        if comparison.lines[0].score.deltas:
            keys.append(("the best τ", Line2D([], [], color="black", marker="o", ms=3, ls="")))
        # A label that starts with an underscore would be hidden.
        canvas.legend(
            [key for _, key in keys],
            [f" {name}" for name, _ in keys],
            loc="outside lower center",
            ncols=2 * max(len(columns), 2),
            frameon=False,
        )
        first = comparison.lines[0]
        if len(comparison.blocks()) == 1:
            canvas.suptitle(
                f"{first.metric.title}, {first.dataset}: {first.extent(first.score.images)}"
            )
    return canvas


def _plot(column: Sequence[Axes], line: Line, style: dict[str, Any]) -> None:
    if isinstance(line.metric, PixelPrecision):
        precision, recall = precision_and_recall(line.outcomes(), line.metric.tau_step)
        column[0].plot(recall, precision, **style)
        column[0].set(xlim=(0, 100), xlabel="recall in %", ylabel="precision in %")
    for axes, part in zip(column, line.score.deltas, strict=False):
        taus = tau_grid(cast(BoxAccuracy, line.metric).tau_step)
        axes.plot(taus, 100 * part.curve / line.score.images, **style)
        axes.plot(part.tau, part.value, "o", color=style["color"], ms=3)
        axes.set(
            xlim=(0, 1), xlabel="τ" * (axes is column[-1]), ylabel=f"BoxAcc in %, δ = {part.delta}"
        )


def _method(line: Line) -> str:
    """Runs with no layer share one panel."""
    return line.method if line.result.identity.layer else ""


def _series(line: Line) -> str:
    return f"layer {line.result.identity.layer}" if _method(line) else line.name
