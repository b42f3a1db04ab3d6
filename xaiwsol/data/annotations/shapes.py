"""Drawing polygons and run lengths as masks."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from xaiwsol.data.annotations.listed import Bitmap
from xaiwsol.data.limits import MAX_POINTS
from xaiwsol.data.samples import Box, Size
from xaiwsol.data.text import Place, error_at

_EDGES_AT_ONCE = 1024


def from_runs(runs: Sequence[int], size: Size, side: int) -> Bitmap:
    """COCO's run lengths: down each column in turn, starting with the background."""
    values = np.arange(len(runs), dtype=np.uint32).astype(np.uint8) & 1
    return framed(np.repeat(values, runs).reshape(size).T, side)


def framed(pixels: np.ndarray, side: int) -> Bitmap:
    pixels = np.ascontiguousarray(pixels, np.uint8)
    x, y, width, height = cv2.boundingRect(pixels)
    resized = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_NEAREST).view(bool)
    size = pixels.shape[1], pixels.shape[0]
    return Bitmap(resized, size, (x, y, x + width, y + height) if width else None)


def from_polygons(polygons: Sequence[np.ndarray], side: int, size: Size) -> Bitmap:
    """A pixel is set if its centre lies in a polygon. Only the frame's pixels are looked at."""
    xs, ys = (np.arange(side) * length // side + 0.5 for length in size)
    pixels = np.zeros((side, side), bool)
    for corners in polygons:
        top, bottom = ys.searchsorted([corners[:, 1].min(), corners[:, 1].max()])
        pixels[top:bottom] |= _inside(corners, xs, ys[top:bottom])
    return Bitmap(pixels, size, bounding_box(np.concatenate(polygons)))


def _inside(corners: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """Along each row, every edge that it crosses switches between outside and inside."""
    switches = np.zeros((len(ys), len(xs) + 1), np.uint8)
    following = np.concatenate([corners[1:], corners[:1]])
    for first in range(0, len(corners), _EDGES_AT_ONCE):
        start, end = (points[first : first + _EDGES_AT_ONCE] for points in (corners, following))
        rows, edges = np.nonzero((start[:, 1] <= ys[:, None]) != (end[:, 1] <= ys[:, None]))
        (x0, y0), (x1, y1) = start[edges].T, end[edges].T
        columns = xs.searchsorted(x0 + (ys[rows] - y0) * (x1 - x0) / (y1 - y0))
        np.add.at(switches, (rows, columns), np.uint8(1))
    return np.logical_xor.accumulate((switches[:, :-1] & 1).view(bool), axis=1)


def checked_polygons(outlines: Iterable[Sequence[float]], place: Place) -> list[np.ndarray]:
    """Arrays of points, from lists of x, y, x, y and so on."""
    polygons = [np.array(points, float).reshape(-1, 2) for points in outlines if len(points)]
    if not polygons:
        raise error_at(place, "the polygon has no points")
    if sum(map(len, polygons)) > MAX_POINTS:
        raise error_at(place, f"the polygon has more points than the limit of {MAX_POINTS:,}")
    if not all(abs(corners).max() < 2**31 for corners in polygons):
        raise error_at(place, "a point of the polygon is no place in an image")
    return polygons


def bounding_box(points: np.ndarray) -> Box:
    (x0, y0), (x1, y1) = points.min(0).tolist(), points.max(0).tolist()
    return x0, y0, x1, y1
