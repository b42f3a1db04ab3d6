"""BoxAcc against τ: the paper's Figure 4."""

from itertools import cycle
from pathlib import Path
from typing import Any, cast

from matplotlib.colors import TABLEAU_COLORS
from matplotlib.lines import Line2D

from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.outcomes import tau_grid
from xaiwsol.report.pictures import Picture, figure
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
    colours = dict(zip(sorted(set(map(_series, comparison.lines))), cycle(TABLEAU_COLORS)))
    depth = max(len(line.score.deltas) for line in comparison.lines)
    with figure(path, 2.7 * max(len(columns), 2) + 0.5, 2.1 * depth + 1) as canvas:
        sharey: Any = len(comparison.blocks()) == 1 and "row"
        grid = canvas.subplots(depth, len(columns), squeeze=False, sharex=True, sharey=sharey)
        for column, (method, lines, first) in zip(grid.T, columns, strict=True):
            apart = f"\n{first.dataset}, {first.title}" if len(comparison.blocks()) > 1 else ""
            column[0].set_title((method or "other runs") + apart)
            column[-1].set_xlabel("τ")
            for line in (*comparison.trivial_for(first)[:1], *lines):
                dashes = styles.get(line.group, "-")
                style = (
                    _CENTRE if line.is_trivial else {"color": colours[_series(line)], "ls": dashes}
                )
                for axes, part in zip(column, line.score.deltas, strict=False):
                    taus = tau_grid(cast(BoxAccuracy, line.metric).tau_step)
                    axes.plot(taus, 100 * part.curve / line.score.images, **style)
                    if apart or axes in grid[:, 0]:
                        axes.set_ylabel(f"BoxAcc in %, δ = {part.delta}")
        for axes in grid.flat:
            axes.set(xlim=(0, 1), ylim=(0, None))
            axes.grid(alpha=0.25)
        keys = [(name, Line2D([], [], color=colour)) for name, colour in colours.items()]
        keys += [
            (name, Line2D([], [], color="black", linestyle=style)) for name, style in styles.items()
        ]
        keys.append(("centre baseline", Line2D([], [], **_CENTRE)))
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
            canvas.suptitle(f"{first.metric.title}: {first.extent(first.score.images)}")
    return canvas


def _method(line: Line) -> str:
    """Runs with no layer share one panel."""
    return line.method if line.result.identity.layer else ""


def _series(line: Line) -> str:
    return f"layer {line.result.identity.layer}" if _method(line) else line.name
