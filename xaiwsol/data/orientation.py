"""EXIF orientations: the way from a photo's stored pixels to the upright photo."""

from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from xaiwsol.data.samples import Box, Size


class Turn(NamedTuple):
    """Swap the axes or not, and then mirror x, y or both."""

    swaps: bool = False
    mirrors_x: bool = False
    mirrors_y: bool = False

    def size(self, stored: Size) -> Size:
        return stored[::-1] if self.swaps else stored

    def box(self, box: Box, stored: Size) -> Box:
        x0, y0, x1, y1 = (box[1], box[0], box[3], box[2]) if self.swaps else box
        width, height = self.size(stored)
        if self.mirrors_x:
            x0, x1 = width - x1, width - x0
        if self.mirrors_y:
            y0, y1 = height - y1, height - y0
        return x0, y0, x1, y1

    def pixels(self, stored: np.ndarray) -> np.ndarray:
        swapped = stored.swapaxes(0, 1) if self.swaps else stored
        return swapped[:: -1 if self.mirrors_y else 1, :: -1 if self.mirrors_x else 1]

    def picture(self, stored: Image.Image) -> Image.Image:
        if self == NO_TURN:
            return stored
        turned = stored.transpose(_TRANSPOSES[self])
        turned.info = {}  # its tags would turn it again
        return turned

    @property
    def back(self) -> "Turn":
        return Turn(True, self.mirrors_y, self.mirrors_x) if self.swaps else self


NO_TURN = Turn()
# For the orientations 2 to 8.
_TRANSPOSES = {
    Turn(False, True, False): Image.Transpose.FLIP_LEFT_RIGHT,
    Turn(False, True, True): Image.Transpose.ROTATE_180,
    Turn(False, False, True): Image.Transpose.FLIP_TOP_BOTTOM,
    Turn(True, False, False): Image.Transpose.TRANSPOSE,
    Turn(True, True, False): Image.Transpose.ROTATE_270,
    Turn(True, True, True): Image.Transpose.TRANSVERSE,
    Turn(True, False, True): Image.Transpose.ROTATE_90,
}
_TURNS: dict[object, Turn] = dict(enumerate(_TRANSPOSES, 2))


def turn_of(picture: Image.Image) -> Turn:
    """The turn that the picture still needs. Pillow turns a TIFF as it loads it."""
    # A PNG's own method would decode it whole, in search of a tag that comes after the pixels.
    try:
        return _TURNS.get(Image.Image.getexif(picture).get(ExifTags.Base.Orientation), NO_TURN)
    except IndexError:  # a tag without a value, which viewers pass over too
        return NO_TURN
