"""One photo's boxes at every τ: the XAI paper's Figure 3."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw

from xaiwsol.evaluation.found import FoundBoxes
from xaiwsol.report import tiles
from xaiwsol.report.figures import Picture, Tile, draw_sheet
from xaiwsol.report.gallery import caption_of
from xaiwsol.report.notes import tau_text
from xaiwsol.report.tiles import Heat, Key
from xaiwsol.runs.comparison import Line
from xaiwsol.runs.views import View

_COLUMNS = 9
_TAU = Key("viridis", ("τ = 0", "τ = 1"))
_NOTE = (
    "From the top: the heatmap; its middle 80 % of values; the largest contour's box at each τ, "
    f"filled and outlined; the result at the run's τ. {tiles.TRUTH_NOTE} {tiles.FOUND_NOTE}"
)


def draw_cascades(views: Sequence[tuple[Line, View]], path: Path | None) -> Picture:
    columns = [_column(line, view) for line, view in views]
    bands = (columns[first : first + _COLUMNS] for first in range(0, len(columns), _COLUMNS))
    rows = [row for band in bands for row in zip(*band, strict=True)]
    return draw_sheet(rows, [tiles.UNSIGNED, _TAU], path, note=_NOTE)


def _column(line: Line, view: View) -> list[Tile]:
    part, heatmap = line.score.middle, view.frame.heatmap(view.raw)
    found, photo = FoundBoxes(heatmap), tiles.backdrop(view.photo, view.sample.size or (1, 1))
    low, high = np.percentile(heatmap, [10, 90])
    pale = Image.blend(photo, Image.new("RGB", photo.size, "white"), 0.5)
    filled, outlined, cascade = pale, pale.copy(), found.cascade()
    shades = matplotlib.colormaps[_TAU.colours](np.linspace(0, 1, len(cascade)), bytes=True)
    for box, (red, green, blue, _) in zip(cascade, shades.tolist(), strict=True):
        corners = tiles.corners(photo, box, view.frame.size)
        ImageDraw.Draw(filled, "RGBA").rectangle(corners, (red, green, blue, 15))
        ImageDraw.Draw(outlined).rectangle(corners, outline=(red, green, blue))
    title = (
        f"{line.name}\n{line.metric.title} = {line.score.value:.1f}\n"
        f"τ = {tau_text(part.tau)} at δ = {part.delta}"
    )
    result = tiles.picture_of(view, None, found.at(part.tau, "largest").tolist())
    return [
        Tile(tiles.overlay(photo, Heat(heatmap), is_opaque=True), title),
        Tile(tiles.overlay(photo, Heat((heatmap - low) / (high - low or 1)), is_opaque=True)),
        Tile(filled),
        Tile(outlined),
        Tile(result, caption=caption_of(view)),
    ]
