"""Upright SIFT on a grid, equal to OpenCV's up to rounding.

OpenCV weighs every pixel anew for each descriptor. For upright ones the weights are a product of a
row's and a column's, so two short filters over the orientation planes give them all.
"""

from typing import NamedTuple

import cv2
import numpy as np

from xaiwsol.jit import kernel

LENGTH = 128


class Grid(NamedTuple):
    """The centres of one scale's descriptors, and half the side of their support."""

    ys: np.ndarray
    xs: np.ndarray
    reach: int

    @classmethod
    def over(cls, shape: tuple[int, ...], step: int, bin_width: int) -> "Grid":
        reach = 2 * bin_width
        top, left = (reach + (side - 2 * reach) % step // 2 for side in shape)
        bottom, right = (side - reach for side in shape)
        return cls(np.arange(top, bottom + 1, step), np.arange(left, right + 1, step), reach)

    @property
    def size(self) -> int:
        return len(self.ys) * len(self.xs)


def describe(gray: np.ndarray, grid: Grid, root: bool) -> np.ndarray:
    """The grid's descriptors, row by row. σ is a quarter of a bin: 1 for a 16×16 support."""
    bin_width = grid.reach // 2
    camera_blur = 0.5
    sigma = np.sqrt((bin_width / 4) ** 2 - camera_blur**2)
    smooth = cv2.GaussianBlur(gray.astype(np.float32), (0, 0), sigma)
    dx = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, ksize=1)
    dy = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, ksize=1, scale=-1)
    magnitude, angle = cv2.cartToPolar(dx, dy, angleInDegrees=True)

    # Each of the four bins takes a triangle of pixels, under the descriptor's Gaussian window.
    inside = np.arange(1 - bin_width, bin_width)
    offsets = (bin_width * np.array([-3, -1, 1, 3]) // 2)[:, None] + inside
    weights = (1 - abs(inside) / bin_width) * np.exp(-((offsets / bin_width) ** 2) / 8)
    firsts = offsets[:, 0].copy()
    descriptors = _pool(magnitude, angle, grid.ys, grid.xs, firsts, weights.astype(np.float32))
    _normalize(descriptors, root)
    return descriptors


@kernel
def _pool(
    magnitude: np.ndarray,
    angle: np.ndarray,
    ys: np.ndarray,
    xs: np.ndarray,
    firsts: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    height, width = magnitude.shape
    taps = weights.shape[1]
    planes = np.zeros((height + 2 * taps, 8 * (width + 2 * taps)), np.float32)
    for y in range(1, height - 1):
        row = planes[y + taps, 8 * taps :]
        for x in range(1, width - 1):
            position = angle[y, x] * np.float32(8 / 360)
            lower = int(position)
            share = (position - np.float32(lower)) * magnitude[y, x]
            row[np.uint32(8 * x + (lower & 7))] = magnitude[y, x] - share
            row[np.uint32(8 * x + (lower + 1 & 7))] = share

    out = np.zeros((len(ys) * len(xs), LENGTH), np.float32)
    band = np.empty(planes.shape[1], np.float32)
    for line in range(len(ys)):
        for down in range(4):
            band[:] = 0
            for tap in range(taps):
                source, weight = planes[ys[line] + firsts[down] + tap + taps], weights[down, tap]
                for index in range(len(band)):
                    band[index] += weight * source[index]
            for column in range(len(xs)):
                target = np.uint32(line * len(xs) + column)
                for across in range(4):
                    start = np.uint64(8 * (xs[column] + firsts[across] + taps))
                    for turn in range(8):
                        total = np.float32(0)
                        for tap in range(taps):
                            total += weights[across, tap] * band[start + np.uint64(8 * tap + turn)]
                        out[target, 32 * down + 8 * across + turn] = total
    return out


@kernel
def _normalize(descriptors: np.ndarray, root: bool) -> None:
    """Lowe's: unit length, no entry above 0.2, unit length again. A flat patch stays zero."""
    for row in range(len(descriptors)):
        values = descriptors[row]
        length = np.sqrt(np.dot(values, values))
        if length < 1e-2:  # rounding noise of the blur
            values[:] = 0
            continue
        limit = np.float32(0.2) * length
        for index in range(LENGTH):
            values[index] = min(values[index], limit)
        if root:
            for index in range(LENGTH):
                values[index] = np.sqrt(values[index])
        scale = np.float32(1) / np.sqrt(np.dot(values, values))
        for index in range(LENGTH):
            values[index] *= scale
