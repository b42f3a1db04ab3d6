"""A mask file, reduced to what any reading of its values needs."""

import zlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from xaiwsol.data import images
from xaiwsol.data.annotations.listed import Bitmap
from xaiwsol.data.annotations.mask_files.looks import Look, look_of, ranked
from xaiwsol.data.annotations.mask_files.pixels import holds_indices, read_pixels
from xaiwsol.data.annotations.mask_files.values import COLOUR, MaskValues
from xaiwsol.data.limits import MAX_MASK_VALUES
from xaiwsol.data.orientation import NO_TURN, turn_of
from xaiwsol.data.samples import Size, from_corner
from xaiwsol.errors import InputError


class Drawing(NamedTuple):
    path: Path
    size: Size
    turned: bool  # upright, by a tag of its own
    look: Look
    top: int  # the value of a pixel that a soft mask covers fully
    values: np.ndarray  # in order
    boxes: np.ndarray  # around each value's pixels
    ranks: bytes  # each frame pixel's place among the values, packed

    def bitmap(self, chosen: np.ndarray, side: int, _size: Size) -> Bitmap:
        """The pixels of the values at which `chosen` is true."""
        box = None
        if len(boxes := self.boxes[chosen]):
            (x0, y0), (x1, y1) = boxes[:, :2].min(0).tolist(), boxes[:, 2:].max(0).tolist()
            box = x0, y0, x1, y1
        return Bitmap(_looked_up(self.ranks, chosen, side), self.size, box)


def read_drawing(path: Path, side: int, mask_values: MaskValues | None) -> Drawing:
    with images.opened(path, path) as picture:
        picture.load()
        turn = turn_of(picture)
        are_indices = holds_indices(picture, mask_values, path)  # which are never soft
        stored = np.asarray(picture) if are_indices else read_pixels(picture, mask_values, path)
    pixels = np.ascontiguousarray(turn.pixels(stored))
    values, ranks = ranked(pixels)
    look, top = look_of(values, ranks)
    if look is not Look.BINARY and (are_indices or values[-1] >= COLOUR):
        look = Look.NUMBERS
    if look is Look.SOFT and not mask_values:  # each of its values would cost a box
        values, ranks = ranked((pixels > top // 2).view(np.uint8))
        values = values.astype(np.int64) * top
    if len(values) > MAX_MASK_VALUES:
        raise InputError(f"{path} has more values than the limit of {MAX_MASK_VALUES:,}.")
    framed: np.ndarray = cv2.resize(ranks, (side, side), interpolation=cv2.INTER_NEAREST)
    packed = zlib.compress((np.packbits(framed) if len(values) <= 2 else framed).tobytes(), 1)
    size = pixels.shape[1], pixels.shape[0]
    boxes = _boxes(ranks, len(values))
    return Drawing(path, size, turn != NO_TURN, look, top, values.astype(np.int64), boxes, packed)


def _looked_up(packed: bytes, chosen: np.ndarray, side: int) -> np.ndarray:
    content = np.frombuffer(zlib.decompress(packed), np.uint8)
    if len(chosen) <= 2:
        ranks = np.unpackbits(content, count=side * side).reshape(side, side).view(bool)
        return ranks ^ chosen[0] if chosen[0] != chosen[-1] else np.full_like(ranks, chosen[0])
    if len(content) == side * side:  # ranks of one byte, which OpenCV looks up much faster
        table = np.frombuffer(chosen.tobytes().ljust(256, b"\0"), np.uint8)
        return cv2.LUT(content.reshape(side, side), table).view(bool)
    return chosen.take(content.view(np.uint16)).reshape(side, side)


def _boxes(ranks: np.ndarray, count: int) -> np.ndarray:
    if count <= 8:  # quicker, and without SciPy's import
        extents = [cv2.boundingRect((ranks == rank).view(np.uint8)) for rank in range(count)]
        return np.array([from_corner(*extent) for extent in extents], np.int32)
    from scipy.ndimage import find_objects

    spans = find_objects(ranks + np.uint16(1))
    return np.array([(xs.start, ys.start, xs.stop, ys.stop) for ys, xs in spans], np.int32)
