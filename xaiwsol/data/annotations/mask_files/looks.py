"""Telling a mask's soft edges from its class numbers: only the numbers fill areas."""

from enum import Enum, auto

import cv2
import numpy as np

_SQUARE = np.ones((3, 3), np.uint8)


class Look(Enum):
    BINARY = auto()  # one value at most besides zero
    SOFT = auto()
    NUMBERS = auto()
    # Thin lines of a few values, which are edges or tiny objects. The other files may tell.
    RATHER_SOFT = auto()
    RATHER_NUMBERS = auto()
    EITHER = auto()


def distinct(pixels: np.ndarray) -> np.ndarray:
    """The values in order. A mask has long runs, so this is much quicker than sorting it."""
    line = pixels.ravel()
    return np.unique(np.append(line[1:][line[1:] != line[:-1]], line[0]))


def ranked(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values in order, and each pixel's place among them."""
    at_peak = pixels == (peak := pixels.max())
    # The usual mask, of zero and one other value, needs no sorting.
    if peak > 0 and np.count_nonzero(at_peak) == np.count_nonzero(pixels) < pixels.size:
        return np.array([0, peak], pixels.dtype), at_peak.view(np.uint8)
    values = distinct(pixels)
    if pixels.dtype == np.uint8:
        return values, cv2.LUT(pixels, values.searchsorted(np.arange(256)).astype(np.uint8))
    return values, values.searchsorted(pixels).astype(np.min_scalar_type(len(values)))


def look_of(values: np.ndarray, ranks: np.ndarray) -> tuple[Look, int]:
    """What the mask looks like, and the value of a pixel that a soft one covers fully."""
    peak = int(values[-1])
    if np.count_nonzero(values) < 2:
        return Look.BINARY, peak
    levels = ranks.astype(np.float32) if ranks.itemsize > 2 else ranks
    flat = cv2.erode(levels, _SQUARE) == cv2.dilate(levels, _SQUARE)
    flat[:, 1:] &= ~flat[:, :-1]  # flat neighbours are equal, so the first of a run is enough
    fills_area = np.zeros(len(values), bool)
    fills_area[ranks[flat]] = True
    between = (values != 0) & (values != peak)
    count, areas = between.sum(), fills_area[between].sum()
    greatest = values[between].max()
    full = 255 if peak <= 255 else 65535
    top = peak if fills_area[-1] else full
    if values[0] < 0 or (areas and count < 16) or 2 * areas >= count:
        return Look.NUMBERS, top
    if 2 * peak < full:
        return Look.RATHER_NUMBERS, top
    if greatest < 32 or (count == 1 and greatest in (127, 128)):  # by void; or a trimap's band
        return Look.EITHER, top
    return Look.SOFT if count > 3 else Look.RATHER_SOFT, top
