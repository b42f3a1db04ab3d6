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
    keeps_zero: bool = True  # False for a map that is defined only once it is normalised

    def heatmap(self, raw: np.ndarray) -> np.ndarray:
        """The map as it is scored: frame-sized, float64 and within [0, 1]."""
        return self.normalized(self.resized(raw))

    def resized(self, raw: np.ndarray) -> np.ndarray:
        values, shape = np.ascontiguousarray(raw, np.float64), (self.size, self.size)
        if raw.shape == shape:
            return values
        if raw.min() == raw.max():  # resizing would turn rounding noise into a picture
            return np.full(shape, values[0, 0])
        import cv2  # rescoring does without it

        return cv2.resize(values, shape, interpolation=cv2.INTER_CUBIC)

    def normalized(self, resized: np.ndarray) -> np.ndarray:
        if self.normalize == "none":
            return resized
        values = resized - resized.min()
        if (peak := values.max()) > 0:
            values /= peak
        return values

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
    """A heatmap as metrics judge it: `resized` to the frame, and as `values` within [0, 1]."""

    def __init__(self, raw: np.ndarray, frame: Frame) -> None:
        self.values = values = frame.normalized(resized := frame.resized(raw))
        self.resized = resized if frame.keeps_zero else values
        self.peak = int(values.argmax())  # the first highest pixel, counted row by row
        self.is_constant = bool(self.peak == 0 and values.min() == values[0, 0])
        self._shared: dict[object, tuple[object, Any]] = {}

    def once(self, function: Callable[..., Any], truth: "FramedTruth | None" = None) -> Any:
        """`function(self)` or `function(self, truth)`, computed once for all metrics that ask."""
        if function not in self._shared or self._shared[function][0] is not truth:
            self._shared[function] = truth, function(self, truth) if truth else function(self)
        return self._shared[function][1]


class FramedTruth(NamedTuple):
    boxes: np.ndarray  # rows of x0, y0, x1, y1, with both edges counted
    photo_boxes: np.ndarray  # the same in the photo's pixels
    mask: np.ndarray | None  # the foreground and the ignored pixels: 2 × side × side of 0 and 1
    pixel_size: tuple[float, float]  # a frame pixel's width and height in the photo's
    fixations: np.ndarray | None  # rows of x, y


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
    return np.multiply(heatmap, 255, out=np.empty(heatmap.shape, np.uint8), casting="unsafe")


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
