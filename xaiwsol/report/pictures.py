"""Sheets of photos, heatmaps and boxes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from xaiwsol.files import atomic

TRUTH, FOUND = "#00e676", "#ffffff"


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """A figure that is saved when the block ends. A `$` in a user's name stays text."""
    with matplotlib.rc_context(
        {"text.parse_math": False, "font.size": 9, "axes.titlesize": 9, "pdf.fonttype": 42}
    ):
        canvas = Figure((width, height), layout="constrained")
        yield canvas
        with atomic(path) as temporary:
            # By this `check_outputs` tells an earlier figure from a photo.
            made = (
                {"Software": "xaiwsol, with Matplotlib"} if path.suffix.lower() == ".png" else None
            )
            canvas.savefig(temporary, dpi=110, metadata=made)


def panels(canvas: Figure, rows: int, columns: int) -> Any:
    """A grid of axes for images, without ticks or frames."""
    return canvas.subplots(
        rows, columns, squeeze=False, subplot_kw={"xticks": [], "yticks": [], "frame_on": False}
    )


def blended(photo: np.ndarray, heatmap: np.ndarray) -> np.ndarray:
    """A heatmap within [0, 1] over a gray copy of the photo of the same size."""
    colours = matplotlib.colormaps["inferno"](heatmap)[..., :3]
    return 0.65 * colours + 0.35 * photo.mean(axis=2, keepdims=True) / 255


def overlay(axes: Axes, photo: np.ndarray, heatmap: np.ndarray) -> None:
    axes.imshow(blended(photo, heatmap))


def signed_overlay(axes: Axes, photo: np.ndarray, heatmap: np.ndarray, reach: float) -> Any:
    """Red above zero and blue below, up to ±`reach`, over a pale photo. Returns the scale."""
    scale = ScalarMappable(Normalize(-reach, reach), "bwr")
    pale = 0.45 + 0.55 * photo.mean(axis=2, keepdims=True) / 255
    axes.imshow(scale.to_rgba(heatmap)[..., :3] * pale)
    return scale


def outline(axes: Axes, boxes: Sequence[Sequence[float]], colour: Any, **style: Any) -> None:
    for x0, y0, x1, y1 in boxes:
        axes.add_patch(
            Rectangle(
                (x0, y0),
                x1 - x0,
                y1 - y0,
                **{"fill": False, "linewidth": 1.5, "color": colour} | style,
            )
        )
