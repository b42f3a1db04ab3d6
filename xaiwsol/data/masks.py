"""Masks from files, polygons and run lengths, and their packed form in a sample."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from xaiwsol.data import images
from xaiwsol.data.listed import Bitmap
from xaiwsol.data.orientation import turn_of
from xaiwsol.data.samples import Size


def _framed(pixels: np.ndarray, side: int) -> Bitmap:
    pixels = np.ascontiguousarray(pixels, np.uint8)
    x, y, width, height = cv2.boundingRect(pixels)
    framed = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_NEAREST).view(bool)
    size = pixels.shape[1], pixels.shape[0]
    return Bitmap(framed, size, (x, y, x + width, y + height) if width else None)


def from_file(path: Path, side: int) -> Bitmap:
    with images.opened(path, path) as picture:
        picture.load()
        lossy, picture = picture.format == "JPEG", turn_of(picture).picture(picture)
        if lossy:
            return _framed(np.asarray(picture.convert("L")) > 127, side)
        if len(picture.getbands()) == 1 and picture.mode != "P":
            return _framed(np.asarray(picture) != 0, side)
        return _framed(np.asarray(picture.convert("RGB")).max(2) > 0, side)


def from_runs(runs: Sequence[int], size: Size, side: int) -> Bitmap:
    """COCO's run lengths: down each column in turn, starting with the background."""
    return _framed(
        np.repeat(np.arange(len(runs), dtype=np.uint32).astype(np.uint8) & 1, runs).reshape(size).T,
        side,
    )


def from_polygons(polygons: Sequence[np.ndarray], size: Size, side: int) -> Bitmap:
    """A pixel is set if its centre lies in a polygon. Only the frame's pixels are looked at."""
    xs, ys = (np.arange(side) * length // side + 0.5 for length in size)
    pixels = np.zeros((side, side), bool)
    for start in polygons:
        end = np.roll(start, -1, axis=0)
        rows, edges = np.nonzero((start[:, 1] <= ys[:, None]) != (end[:, 1] <= ys[:, None]))
        (x0, y0), (x1, y1) = start[edges].T, end[edges].T
        columns = xs.searchsorted(x0 + (ys[rows] - y0) * (x1 - x0) / (y1 - y0))
        order = np.lexsort((columns, rows))
        for row, (left, right) in zip(
            rows[::2].tolist(), columns[order].reshape(-1, 2).tolist(), strict=True
        ):
            pixels[row, left:right] = True
    corners = np.concatenate(polygons)
    return Bitmap(pixels, size, (*corners.min(0).tolist(), *corners.max(0).tolist()))


def pack(foreground: np.ndarray, ignored: np.ndarray) -> bytes:
    return zlib.compress(np.packbits([foreground, ignored & ~foreground]).tobytes(), 1)


def unpack(packed: bytes, side: int) -> np.ndarray:
    """The foreground and the ignored pixels, as 2 × side × side."""
    bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=2 * side * side)
    return bits.reshape(2, side, side)
