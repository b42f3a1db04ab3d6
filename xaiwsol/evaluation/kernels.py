"""The inner loops that compare one map with the truth."""

import numpy as np

from xaiwsol.evaluation.outcomes import TOO_LARGE, TOO_SMALL, WHOLE_FRAME, WRONG_PLACE
from xaiwsol.jit import inline, kernel

# Noise has thousands of specks, and none reaches 1 % IoU with a box 100 times its area.
_SPECK = 32


@inline
def _area(boxes: np.ndarray, row: int) -> int:
    return np.int64(boxes[row, 2] - boxes[row, 0] + 1) * (boxes[row, 3] - boxes[row, 1] + 1)


@inline
def _shared(boxes: np.ndarray, row: int, truth: np.ndarray, true: int) -> int:
    width = min(boxes[row, 2], truth[true, 2]) - max(boxes[row, 0], truth[true, 0]) + 1
    height = min(boxes[row, 3], truth[true, 3]) - max(boxes[row, 1], truth[true, 1]) + 1
    return max(0, width) * max(0, height)


@kernel
def _judge_largest(
    boxes: np.ndarray, truth: np.ndarray, side: int, best: np.ndarray, fit: np.ndarray
) -> None:
    for level in range(len(boxes)):
        area, closest, how = _area(boxes, level), 0.0, WRONG_PLACE
        for true in range(len(truth)):
            shared, true_area = _shared(boxes, level, truth, true), _area(truth, true)
            union = area + true_area - shared
            if shared > closest * union:
                closest, best[level] = shared / union, 100 * shared // union
                nested = 4 * shared >= 3 * min(area, true_area)
                how = (TOO_LARGE if area > true_area else TOO_SMALL) if nested else WRONG_PLACE
        fit[level] = how | (WHOLE_FRAME if 10 * area >= 9 * side * side else 0)


@kernel
def _judge_all(spans: np.ndarray, truth: np.ndarray, best: np.ndarray) -> None:
    for true in range(len(truth)):
        true_area = _area(truth, true)
        for row in range(len(spans)):
            shared = _shared(spans, row, truth, true)
            union = _area(spans, row) + true_area - shared
            if 100 * shared >= union:
                iou = np.uint8(100 * shared // union)
                for level in range(np.uint32(spans[row, 4]), np.uint32(spans[row, 5])):
                    best[level] = max(best[level], iou)


@kernel
def without_specks(spans: np.ndarray) -> np.ndarray:
    rows, count = np.empty(len(spans) + 1, np.uint32), 0
    for row in range(len(spans)):
        rows[count] = row
        count += _area(spans, row) >= _SPECK
    return spans[rows[:count]]


@kernel
def judge_boxes(
    largest: np.ndarray, spans: np.ndarray, large_spans: np.ndarray, truth: np.ndarray, side: int
) -> np.ndarray:
    """At each level: the IoU of the largest contour, that of all, and the fit."""
    out, smallest = np.zeros((3, len(largest)), np.uint8), 100 * _SPECK
    for true in range(len(truth)):
        smallest = min(smallest, _area(truth, true))
    _judge_largest(largest, truth, side, out[0], out[2])
    _judge_all(large_spans if smallest == 100 * _SPECK else spans, truth, out[1])
    return out


@kernel
def box_distance(column: int, row: int, boxes: np.ndarray, width: float, height: float) -> float:
    """From the middle of a pixel of that width and height to the nearest box."""
    x, y, nearest = (column + 0.5) * width, (row + 0.5) * height, np.inf
    for box in range(len(boxes)):
        across = max(boxes[box, 0] - x, x - boxes[box, 2], 0)
        down = max(boxes[box, 1] - y, y - boxes[box, 3], 0)
        nearest = min(nearest, np.hypot(across, down))
    return nearest


@kernel
def mask_distance(column: int, row: int, mask: np.ndarray, width: float, height: float) -> float:
    nearest = 0.0 if mask[row, column] else np.inf
    for y in range(mask.shape[0]):
        down = ((y - row) * height) ** 2
        if down < nearest:
            for x in range(mask.shape[1]):
                if mask[y, x]:
                    nearest = min(nearest, ((x - column) * width) ** 2 + down)
    return np.sqrt(nearest)


@kernel
def pixel_bins(heatmap: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each pixel, the last edge at or below it. The edges are nearly evenly spread."""
    bins, last = np.empty(heatmap.shape, np.uint16), len(edges) - 1
    for y in range(heatmap.shape[0]):
        for x in range(heatmap.shape[1]):
            value = heatmap[y, x]
            index = int(value * last)
            while edges[index] > value:
                index -= 1
            while index < last and edges[index + 1] <= value:
                index += 1
            bins[y, x] = index
    return bins


@kernel
def count_pixels(bins: np.ndarray, count: int, mask: np.ndarray) -> np.ndarray:
    """The background and foreground pixels in each bin, less the ignored ones."""
    binned = np.zeros((2, count), np.int64)
    for y in range(bins.shape[0]):
        for x in range(bins.shape[1]):
            binned[mask[0, y, x], bins[y, x]] += 1 - mask[1, y, x]
    return binned


@kernel
def confusion(heatmap: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The pixels that are not ignored, by the truth and by whether they exceed their mean."""
    values, truth, ignored = heatmap.ravel(), mask[0].ravel(), mask[1].ravel()
    count = objects = above = both = 0
    total = 0.0
    for pixel in range(len(values)):
        if not ignored[pixel]:
            count, total = count + 1, total + values[pixel]
    mean = total / max(count, 1)
    for pixel in range(len(values)):
        counted, is_above = 1 - ignored[pixel], values[pixel] > mean
        objects += counted & truth[pixel]
        above += counted & is_above
        both += counted & is_above & truth[pixel]
    return np.array([[count - objects - above + both, above - both], [objects - both, both]])


@kernel
def energy_share(heatmap: np.ndarray, mask: np.ndarray) -> float:
    values, truth, ignored = heatmap.ravel(), mask[0].ravel(), mask[1].ravel()
    inside = total = 0.0
    for pixel in range(len(values)):
        energy = max(values[pixel], 0.0) * (1 - ignored[pixel])
        inside, total = inside + energy * truth[pixel], total + energy
    return inside / total if total else 0.0
