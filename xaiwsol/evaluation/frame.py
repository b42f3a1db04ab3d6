"""Bringing heatmaps and boxes into the one frame where they are compared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from xaiwsol.data.samples import FRAME, TINY, Box, Sample, Size
from xaiwsol.errors import InputError

Normalize = Literal["minmax", "none"]
RULES = "auto", "minmax", "none"
_LEAST_PEAK = 0.1  # a set whose median map peaks below this was never normalised


@dataclass(frozen=True)
class Frame:
    size: int = FRAME
    normalize: Normalize = "minmax"

    def heatmap(self, raw: np.ndarray) -> np.ndarray:
        """The map as it is scored: frame-sized, float64 and within [0, 1]."""
        framed: np.ndarray = raw.astype(np.float64, order="C")
        shape = (self.size, self.size)
        if self.normalize == "none":
            return framed
        if raw.min() == raw.max():  # resizing would turn rounding noise into a picture
            return np.zeros(shape)
        if raw.shape != shape:
            import cv2  # rescoring does without it

            framed = cv2.resize(framed, shape, interpolation=cv2.INTER_CUBIC)
        framed -= framed.min()
        if (peak := framed.max()) > 0:
            framed /= peak
        return framed

    def boxes(self, boxes: Sequence[Box], size: Size) -> list[tuple[int, int, int, int]]:
        side, (width, height) = self.size, size
        return [
            (
                int(x0 * side / width),
                int(y0 * side / height),
                int(x1 * side / width),
                int(y1 * side / height),
            )
            for x0, y0, x1, y1 in boxes
        ]

    def peak_as_given(self, raw: np.ndarray) -> float | None:
        """The map's highest value, if it can be scored as it is."""
        fits = raw.shape == (self.size, self.size) and raw.dtype.kind == "f" and raw.min() >= 0
        return peak if fits and (peak := float(raw.max())) <= 1 else None


class FramedMap:
    """A heatmap as metrics judge it: frame-sized `values` within [0, 1]."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.peak = int(values.argmax())  # the first highest pixel, counted row by row
        self.is_constant = bool(self.peak == 0 and values.min() == values[0, 0])
        self._shared: dict[object, Any] = {}

    def once(self, function: Callable[[np.ndarray], Any]) -> Any:
        """`function(values)`, computed once for all metrics and samples that ask."""
        if function not in self._shared:
            self._shared[function] = function(self.values)
        return self._shared[function]


class FramedTruth(NamedTuple):
    boxes: np.ndarray  # rows of x0, y0, x1, y1, with both edges counted
    photo_boxes: np.ndarray  # the same in the photo's pixels
    mask: np.ndarray | None  # the foreground and the ignored pixels: 2 × side × side of 0 and 1
    pixel_size: tuple[float, float]  # a frame pixel's width and height in the photo's


def count_tiny(samples: Sequence[Sample], side: int) -> int:
    """The samples whose every box is so thin in the frame that rounding decides its IoU.

    None, if they are too few to move a score by a point.
    """
    count = sum(
        all(
            min((x1 - x0) / s.size[0], (y1 - y0) / s.size[1]) * side < TINY
            for x0, y0, x1, y1 in s.boxes
        )
        for s in samples
        if s.size and s.boxes
    )
    return count if 100 * count >= len(samples) else 0


def tiny_note(count: int) -> str:
    return (
        f"The boxes of {count:,} samples are under {TINY} pixels of the frame across, too few to "
        "score. Use a larger --frame and --input-size."
    )


def as_levels(heatmap: np.ndarray) -> np.ndarray:
    return (heatmap * 255).astype(np.uint8, order="C")


def choose_frame(size: int, asked: str, peaks: Mapping[str, float | None]) -> Frame:
    """One rule for a whole set of maps, given each one's name and `Frame.peak_as_given`."""
    raw = [name for name, peak in peaks.items() if peak is None]
    ready = {name: peak for name, peak in peaks.items() if peak is not None}
    if asked == "none" and raw:
        raise InputError(
            f"{raw[0]} is not a {size}×{size} map within [0, 1], so it cannot be scored as it "
            "is. Use --normalize minmax."
        )
    normalized = ready and np.median(list(ready.values())) >= _LEAST_PEAK
    if asked == "auto" and raw and normalized:
        raise InputError(
            f"The maps are of two kinds: {max(ready, key=ready.__getitem__)} is {size}×{size} "
            f"within [0, 1], and {raw[0]} is not. Use --normalize minmax to resize and normalise "
            "them all."
        )
    return Frame(size, "none" if asked == "none" or (asked == "auto" and normalized) else "minmax")
