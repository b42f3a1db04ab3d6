"""The inner loops that compare one map with the truth."""

import numpy as np

from xaiwsol.evaluation.outcomes import TOO_LARGE, TOO_SMALL, WHOLE_FRAME, WRONG_PLACE
from xaiwsol.jit import inline, kernel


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
                iou = 100 * shared // union
                for level in range(spans[row, 4], spans[row, 5]):
                    best[level] = max(best[level], iou)


@kernel
def _at_least(spans: np.ndarray, area: int) -> np.ndarray:
    kept, count = np.empty_like(spans), 0
    for row in range(len(spans)):
        if _area(spans, row) >= area:
            for column in range(spans.shape[1]):
                kept[count, column] = spans[row, column]
            count += 1
    return kept[:count]


@kernel
def judge_boxes(
    largest: np.ndarray,
    spans: np.ndarray,
    truth: np.ndarray,
    ends: np.ndarray,
    rows: np.ndarray,
    side: int,
    out: np.ndarray,
) -> None:
    """Fill the rows of `out`: the IoU of the largest contour, that of all, and the fit."""
    # Noise has thousands of specks, and none reaches 1 % IoU with a box 100 times its area.
    speck = 32
    without_specks = _at_least(spans, speck)
    for row in rows:
        own, smallest = truth[ends[row] : ends[row + 1]], 100 * speck
        for true in range(len(own)):
            smallest = min(smallest, _area(own, true))
        _judge_largest(largest, own, side, out[0, row], out[2, row])
        _judge_all(without_specks if smallest == 100 * speck else spans, own, out[1, row])


def peak(heatmap: np.ndarray) -> tuple[float, float]:
    """The middle of the first highest pixel. A constant map has no peak, and misses."""
    y, x = divmod(int(heatmap.argmax()), heatmap.shape[1])
    constant = x == y == 0 and heatmap.min() == heatmap[0, 0]
    return (np.inf, np.inf) if constant else (x + 0.5, y + 0.5)


@kernel
def box_distances(
    peak: tuple[float, float],
    boxes: np.ndarray,
    ends: np.ndarray,
    rows: np.ndarray,
    pixel_sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in rows:
        x, y = peak[0] * pixel_sizes[row, 0], peak[1] * pixel_sizes[row, 1]
        for box in range(ends[row], ends[row + 1]):
            across = max(boxes[box, 0] - x, x - boxes[box, 2], 0)
            down = max(boxes[box, 1] - y, y - boxes[box, 3], 0)
            out[row] = min(out[row], np.hypot(across, down))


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
def judge_mask(
    bins: np.ndarray,
    count: int,
    mask: np.ndarray,
    peak: tuple[float, float],
    pixel_size: np.ndarray,
) -> tuple[np.ndarray, float]:
    """The background and foreground pixels in each bin, and the peak's distance to the mask."""
    binned, nearest = np.zeros((2, count), np.int64), np.inf
    for y in range(bins.shape[0]):
        down = (y + 0.5 - peak[1]) * pixel_size[1]
        for x in range(bins.shape[1]):
            binned[mask[0, y, x], bins[y, x]] += 1 - mask[1, y, x]
            if mask[0, y, x]:
                nearest = min(nearest, ((x + 0.5 - peak[0]) * pixel_size[0]) ** 2 + down**2)
    return binned, np.sqrt(nearest)
