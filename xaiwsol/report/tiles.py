"""One picture: a heatmap over its photo, with the truth and the boxes that were found."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw

from xaiwsol.data import fixations, masks
from xaiwsol.runs.views import SIDE, View

TRUTH, FOUND, _HALO = "#76ff03", "#00b0ff", "#000000"
TRUTH_NOTE, FOUND_NOTE = "Green: the truth.", "Blue: the heatmap's box."
_OUTLIERS = 0.002  # of a map's values, which would leave the rest without colour


class Key(NamedTuple):
    """A scale of colours, with the words along it."""

    colours: str
    words: tuple[str, ...]


UNSIGNED = Key("inferno", ("least", "greatest"))
SIGNED = Key("bwr", ("negative", "0", "positive"))


class Heat(NamedTuple):
    values: np.ndarray  # from 0 to 1 along the key
    key: Key = UNSIGNED


def signed_heat(raw: np.ndarray, reach: float | None = None) -> Heat:
    """Centred on zero, up to ±`reach`; by default the map's own."""
    if reach is None:
        reach = float(np.quantile(np.abs(raw), 1 - _OUTLIERS, method="higher") or np.abs(raw).max())
    return Heat(0.5 + raw / (2 * reach or 1), SIGNED)


def unsigned_heat(raw: np.ndarray) -> Heat:
    values = raw - np.float32(raw.min())
    return Heat(values / (np.quantile(values, 1 - _OUTLIERS, method="higher") or values.max() or 1))


def heats(maps: Sequence[np.ndarray]) -> list[Heat]:
    """Of one run's maps, which are all signed if any is."""
    is_signed = any(raw.min() < 0 for raw in maps)
    return [(signed_heat if is_signed else unsigned_heat)(raw.astype(np.float32)) for raw in maps]


@cache
def _palette(key: Key) -> np.ndarray:
    """With opacities that leave the photo its colours where the map says little."""
    places = np.linspace(0, 1, 256)
    colours = matplotlib.colormaps[key.colours](places)
    colours[:, 3] = 0.45 + 0.45 * abs(2 * places - 1) if key == SIGNED else 0.4 + 0.35 * places
    return (255 * colours).round().astype(np.uint8)


def backdrop(
    photo: Image.Image | None, shape: tuple[int, int] = (1, 1), side: int = SIDE
) -> Image.Image:
    """The photo in its own proportions, or else a gray of that width and height."""
    shape = photo.size if photo else shape
    width, height = (max(8, round(length * side / max(shape))) for length in shape)
    if not photo:
        return Image.new("RGB", (width, height), "gray")
    return photo.resize((width, height), Image.Resampling.BILINEAR)


def overlay(picture: Image.Image, heat: Heat, is_opaque: bool = False) -> Image.Image:
    """Bilinear, since a cubic would overshoot and invent a sign."""
    shrinks = heat.values.shape[1] > picture.width
    values = cv2.resize(
        np.asarray(heat.values, np.float32),
        picture.size,
        interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR,
    )
    colours = Image.fromarray(_palette(heat.key)[(255 * values.clip(0, 1) + 0.5).astype(np.uint8)])
    picture = picture.copy()
    picture.paste(colours, mask=None if is_opaque else colours)
    return picture


def corners(picture: Image.Image, box: Sequence[float], side: int) -> list[float]:
    """From a frame of that side to the picture's pixels, and within them."""
    x0, y0, x1, y1 = np.multiply(box, picture.size * 2) / side
    right, bottom = picture.width - 1, picture.height - 1
    return np.clip([x0, y0, x1 + 1, y1 + 1], 0, [right, bottom, right, bottom]).tolist()


def outline(picture: Image.Image, boxes: Sequence[Sequence[float]], side: int, colour: str) -> None:
    """With a dark edge, so that it shows on any photo and page."""
    pen = ImageDraw.Draw(picture)
    for box in boxes:
        pen.rectangle(corners(picture, box, side), outline=_HALO, width=3)
        pen.rectangle(corners(picture, box, side), outline=colour, width=2)


def outline_region(picture: Image.Image, region: np.ndarray, colour: str) -> None:
    inside = cv2.resize(region.astype(np.uint8), picture.size, interpolation=cv2.INTER_NEAREST)
    for width, shade in ((3, _HALO), (2, colour)):
        core = cv2.erode(inside, np.ones((3, 3)), iterations=width, borderValue=0)
        picture.paste(shade, mask=Image.fromarray(inside > core))


def draw_truth(picture: Image.Image, view: View, as_boxes: bool = False) -> None:
    sample, side = view.sample, view.frame.size
    if sample.fixations:
        pen = ImageDraw.Draw(picture)
        for x, y in ((fixations.framed(sample, side) + 0.5) * picture.size / side).tolist():
            pen.ellipse((x - 2, y - 2, x + 2, y + 2), TRUTH, _HALO)
    elif sample.mask and not as_boxes:
        outline_region(picture, masks.unpack(sample.mask, side)[0], TRUTH)
    elif sample.size:
        outline(picture, view.frame.boxes(sample.boxes, sample.size), side, TRUTH)


def picture_of(
    view: View, heat: Heat | None, found: Sequence[Sequence[float]] | None = None, side: int = SIDE
) -> Image.Image:
    """With `found`, the truth is drawn as the boxes that those are held against."""
    picture = backdrop(view.photo, view.sample.size or (1, 1), side)
    if heat:
        picture = overlay(picture, heat, is_opaque=not view.photo)
    draw_truth(picture, view, as_boxes=found is not None)
    outline(picture, () if found is None else found, view.frame.size, FOUND)
    return picture
