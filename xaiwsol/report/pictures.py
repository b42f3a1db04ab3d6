"""Sheets of photos, heatmaps and boxes."""

import io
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


class Picture(Figure):
    """A figure that shows in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=110)
        return file.getvalue()


@contextmanager
def figure(path: Path | None, width: float, height: float) -> Iterator[Picture]:
    """A figure that is saved to any `path` when the block ends. A `$` in a name stays text."""
    style = {"text.parse_math": False, "font.size": 9, "axes.titlesize": 9, "pdf.fonttype": 42}
    with matplotlib.rc_context(style):  # type: ignore[arg-type]
        yield (canvas := Picture((width, height), layout="constrained"))
        if path:
            # By this `check_outputs` tells an earlier figure from a photo.
            maker, is_png = {"Software": "xaiwsol, with Matplotlib"}, path.suffix.lower() == ".png"
            with atomic(path) as temporary:
                canvas.savefig(temporary, dpi=110, metadata=maker if is_png else None)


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


def outline(axes: Axes, boxes: Sequence[Sequence[float]], colour: str) -> None:
    for x0, y0, x1, y1 in boxes:
        axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, lw=1.5, color=colour))
