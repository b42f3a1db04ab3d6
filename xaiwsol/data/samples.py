"""The record that every annotation format is read into."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Box = tuple[float, float, float, float]
Size = tuple[int, int]
Key = tuple[str, str]
FRAME = 224
TINY = 5  # pixels of the frame


class Sample(NamedTuple):
    """An image with its truth. Boxes are `x0, y0, x1, y1` in an image of `size`."""

    image: str
    size: Size | None = None
    boxes: tuple[Box, ...] = ()
    labels: tuple[str, ...] = ()  # each box's class as the annotations write it, or ""
    # The class to explain and find, where an image has one sample for each of its classes.
    subject: str = ""
    mask: bytes | None = None  # in the run's frame, as `masks.pack` gives it
    fixations: bytes | None = None  # in an image of `size`: pairs of x, y as float64

    @property
    def key(self) -> Key:
        return self.image, self.subject

    @property
    def label(self) -> str:
        """The class of its objects, or "" if they have none or several."""
        return self.labels[0] if len(set(self.labels)) == 1 else ""


def from_corner(x: float, y: float, width: float, height: float) -> Box:
    return x, y, x + width, y + height


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def rotated(box: Box, degrees: float, size: Size | None) -> Box:
    """The box around one that is turned about its centre, as far as that lies in the image."""
    x0, y0, x1, y1 = box
    if not degrees % 180:
        return box
    cos, sin = (abs(f(math.radians(degrees % 180))) for f in (math.cos, math.sin))
    x, y, width, height = (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0
    across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    right, bottom = size or (math.inf, math.inf)
    return max(x - across, 0), max(y - down, 0), min(x + across, right), min(y + down, bottom)


def box_fault(box: Sequence[float], size: Size) -> str | None:
    """Why a box cannot be the truth for an image of this size, if it cannot."""
    x0, y0, x1, y1 = box
    if not (x0 <= x1 and y0 <= y1):
        return "is inverted (the order is x0, y0, x1, y1)"
    if x1 < 0 or y1 < 0 or x0 > size[0] or y0 > size[1]:
        return f"lies outside its {size[0]}×{size[1]} image"
    if x0 < -0.1 * size[0] - 2 or y0 < -0.1 * size[1] - 2:
        return f"starts far outside its {size[0]}×{size[1]} image"
    if x1 > 1.1 * size[0] + 2 or y1 > 1.1 * size[1] + 2:
        swapped = x1 <= size[1] + 1 and y1 <= size[0] + 1
        hint = "are width and height swapped?" if swapped else "is it meant for another size?"
        return f"reaches far beyond its {size[0]}×{size[1]} image; {hint}"
    if 0 < max(x1, y1) <= 1 < min(size) and (x1 % 1 or y1 % 1):
        return "is in fractions of the image, not in pixels"
    return None
