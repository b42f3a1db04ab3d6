"""The boxes of `cv2.findContours` at all 256 thresholds, from two union-find sweeps.

Pixels are added from the highest level down, which grows the 8-connected components, and then
from the lowest up, which grows the 4-connected holes. Which neighbours precede a pixel is known
beforehand, so a table says which of them can belong to different components; mostly that is one.
"""

import numpy as np

from xaiwsol.jit import inline, kernel

LEVELS = 256

# The neighbours clockwise from the east; even ones share an edge with the pixel.
_DX = np.array([1, 1, 0, -1, -1, -1, 0, 1])
_DY = np.array([0, 1, 1, 1, 0, -1, -1, -1])

# A component's record. AREA is twice the polygon's area with the holes left out, SINCE the level
# at which it last changed, and FIRST its first pixel in raster order.
X0, Y0, X1, Y1, SINCE, AREA, FIRST, HOLLOW = range(8)
_OUTSIDE = 0  # the component of the background that reaches the border


def _touching_groups(present: int, diagonal: bool) -> list[int]:
    """One neighbour from each group that is connected without the pixel in the middle."""
    ring = [bool(present >> k & 1) for k in range(8)]
    if diagonal:  # two edge neighbours touch across the corner between them
        joined = [ring[k] or (k % 2 == 1 and ring[k - 1] and ring[(k + 1) % 8]) for k in range(8)]
    else:
        joined = ring
    if all(joined):
        return [0]
    groups: list[int] = []
    gap = joined.index(False)
    counted = False
    for k in ((gap + step) % 8 for step in range(8)):
        if not joined[k]:
            counted = False
        elif not counted and ring[k] and (diagonal or k % 2 == 0):
            groups.append(k)
            counted = True
    return groups


def _neighbour_table(diagonal: bool) -> np.ndarray:
    """For each set of present neighbours: the number of groups, one of each, the gain in AREA."""
    table = np.zeros((256, 8), np.uint8)
    for present in range(256):
        groups = _touching_groups(present, diagonal)
        table[present, : 1 + len(groups)] = len(groups), *groups
        # A 2×2 cell adds half a unit of area with its third pixel and half with its fourth.
        cells = [sum(present >> (k + i) % 8 & 1 for i in range(3)) for k in range(0, 8, 2)]
        table[present, 5] = sum(neighbours >= 2 for neighbours in cells)
    return table


_FOREGROUND = _neighbour_table(diagonal=True)
_BACKGROUND = _neighbour_table(diagonal=False)


@kernel
def _prepare(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The zero-padded map, each pixel's higher neighbours, and the pixels sorted by level."""
    height, width = levels.shape
    padded = np.zeros((height + 2, width + 2), np.uint8)
    higher = np.zeros((height + 2, width + 2), np.uint8)
    starts = np.zeros(LEVELS + 1, np.uint32)
    for y in range(height):
        source, row = levels[y], padded[y + 1]
        for x in range(width):
            row[x + 1] = source[x]
        for x in range(width):
            starts[source[x] + 1] += 1
    for y in range(height):
        above, row, below, out = padded[y], padded[y + 1], padded[y + 2], higher[y + 1]
        for x in range(width):
            level = row[x + 1]  # among equals, the later pixel in raster order is the higher
            out[x + 1] = (
                (row[x + 2] >= level)
                | (below[x + 2] >= level) << 1
                | (below[x + 1] >= level) << 2
                | (below[x] >= level) << 3
                | (row[x] > level) << 4
                | (above[x] > level) << 5
                | (above[x + 1] > level) << 6
                | (above[x + 2] > level) << 7
            )
    for level in range(LEVELS):
        starts[level + 1] += starts[level]
    order = np.empty(height * width, np.uint32)
    cursor = starts.copy()
    for y in range(height):
        source = levels[y]
        for x in range(width):
            order[cursor[source[x]]] = (y + 1) << 16 | (x + 1)
            cursor[source[x]] += 1
    return padded.ravel(), higher.ravel(), order, starts


@inline
def _root(parent: np.ndarray, label: int) -> np.uint32:
    node = np.uint32(label)
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@inline
def _cover(records: np.ndarray, label: int, x0: int, y0: int, x1: int, y1: int) -> None:
    records[label, X0] = min(records[label, X0], x0)
    records[label, Y0] = min(records[label, Y0], y0)
    records[label, X1] = max(records[label, X1], x1)
    records[label, Y1] = max(records[label, Y1], y1)


@inline
def _start(records: np.ndarray, label: int, x: int, y: int, level: int) -> None:
    records[label, X0] = records[label, X1] = x
    records[label, Y0] = records[label, Y1] = y
    records[label, SINCE] = level


@inline
def _merge(records: np.ndarray, parent: np.ndarray, label: int, other: int) -> None:
    parent[other] = label
    x0, y0 = records[other, X0], records[other, Y0]
    x1, y1 = records[other, X1], records[other, Y1]
    _cover(records, label, x0, y0, x1, y1)


@inline
def _emit(
    spans: np.ndarray, row: int, records: np.ndarray, label: int, grow: int, low: int, high: int
) -> None:
    """Note a component's box, without the padding, for the thresholds from `low` below `high`."""
    spans[row, 0] = records[label, X0] - 1 - grow
    spans[row, 1] = records[label, Y0] - 1 - grow
    spans[row, 2] = records[label, X1] + grow
    spans[row, 3] = records[label, Y1] + grow
    spans[row, 4] = low
    spans[row, 5] = high


@kernel
def _traced_area(padded: np.ndarray, offsets: np.ndarray, first: int, level: int) -> int:
    """Twice the area within the outer contour that starts at `first`."""
    pixel = first
    opening = -1  # the heading in which the contour first leaves `first`
    heading = x = y = area = 0
    while True:
        heading = (heading + 6) & 7
        while padded[pixel + offsets[heading]] < level:
            heading = (heading + 1) & 7
        if pixel == first:
            if heading == opening:
                return abs(area)
            if opening < 0:
                opening = heading
        area += x * _DY[heading] - y * _DX[heading]
        x += _DX[heading]
        y += _DY[heading]
        pixel += offsets[heading]


@inline
def _area_bound(records: np.ndarray, label: int) -> int:
    if not records[label, HOLLOW]:
        return records[label, AREA]
    return 2 * (records[label, X1] - records[label, X0]) * (records[label, Y1] - records[label, Y0])


@kernel
def _keep_largest(
    rivals: np.ndarray, records: np.ndarray, padded: np.ndarray, offsets: np.ndarray, level: int
) -> int:
    """Move the rivals of greatest contour area to the front, and return their number."""
    least = 0
    for label in rivals:
        least = max(least, records[label, AREA])
    left = 0
    for label in rivals:
        if _area_bound(records, label) >= least:
            rivals[left] = label
            left += 1
    if left == 1:
        return 1
    tied = 0
    for label in rivals[:left]:
        area = _area_bound(records, label)
        if area >= least and records[label, HOLLOW]:
            area = _traced_area(padded, offsets, records[label, FIRST], level)
        if area > least:
            least, tied = area, 0
        if area == least:
            rivals[tied] = label
            tied += 1
    return tied


@kernel
def _sweep_down(
    padded: np.ndarray,
    higher: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    largest: np.ndarray,
    spans: np.ndarray,
) -> tuple[int, int]:
    """Grow the components. Return the spans written, and the highest level that has a hole."""
    labels = np.empty(padded.size, np.uint32)
    parent = np.empty(order.size, np.uint32)
    records = np.empty((order.size, 8), np.int32)
    changed = np.empty(order.size, np.uint32)
    leaders = np.empty(order.size, np.uint32)
    stride = offsets[2]
    born = rows = hollow_level = tied = 0
    for level in range(LEVELS - 1, 0, -1):
        touched = 0
        for rank in range(np.int64(starts[level + 1]) - 1, np.int64(starts[level]) - 1, -1):
            packed = order[np.uint32(rank)]
            x, y = packed & 0xFFFF, packed >> 16
            pixel = np.uint32(y * stride + x)
            around = higher[pixel]
            groups = _FOREGROUND[around, 0]
            label = np.uint32(born)
            if groups == 0:
                parent[label] = changed[touched] = label
                _start(records, label, x, y, level)
                records[label, AREA] = records[label, HOLLOW] = 0
                records[label, FIRST] = pixel
                born += 1
                touched += 1
            for group in range(groups):
                neighbour = np.uint32(pixel + offsets[_FOREGROUND[around, 1 + group]])
                other = _root(parent, labels[neighbour])
                if records[other, SINCE] != level:
                    _emit(spans, rows, records, other, 0, level, records[other, SINCE])
                    records[other, SINCE] = level
                    changed[touched] = other
                    rows += 1
                    touched += 1
                if group == 0:
                    label = other
                elif other == label:
                    records[label, HOLLOW] = 1
                    hollow_level = max(hollow_level, level)
                else:
                    label, other = min(label, other), max(label, other)
                    _merge(records, parent, label, other)
                    records[label, AREA] += records[other, AREA]
                    records[label, HOLLOW] |= records[other, HOLLOW]
                    records[label, FIRST] = min(records[label, FIRST], records[other, FIRST])
            labels[pixel] = label
            _cover(records, label, x, y, x, y)
            records[label, AREA] += _FOREGROUND[around, 5]
            records[label, FIRST] = min(records[label, FIRST], pixel)

        # Areas only grow, so the largest is one of the last leaders or one that has just changed.
        rivals = 0
        for index in range(touched):
            if parent[changed[index]] == changed[index]:
                changed[rivals] = changed[index]
                rivals += 1
        for leader in leaders[:tied]:
            if records[leader, SINCE] != level:
                changed[rivals] = leader
                rivals += 1
        if rivals:
            tied = _keep_largest(changed[:rivals], records, padded, offsets, level)
            winner = changed[0]
            for index in range(tied):  # OpenCV lists the last in raster order first
                leaders[index] = changed[index]
                if records[changed[index], FIRST] > records[winner, FIRST]:
                    winner = changed[index]
            _emit(largest, level - 1, records, winner, 0, level - 1, level)
    for root in range(born):
        if parent[root] == root:
            _emit(spans, rows, records, root, 0, 0, records[root, SINCE])
            rows += 1
    return rows, hollow_level


@kernel
def _sweep_up(
    higher: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    hollow_level: int,
    spans: np.ndarray,
) -> int:
    """Grow the holes, whose contours run one pixel outside them. Return the spans written."""
    stride = offsets[2]
    width, height = stride - 2, higher.size // stride - 2
    labels = np.zeros(higher.size, np.uint32)
    parent = np.empty(order.size + 1, np.uint32)
    records = np.empty((order.size + 1, 8), np.int32)
    parent[_OUTSIDE] = _OUTSIDE
    born = 1
    rows = 0
    for level in range(hollow_level):
        for rank in range(starts[level], starts[level + 1]):
            packed = order[np.uint32(rank)]
            x, y = packed & 0xFFFF, packed >> 16
            pixel = np.uint32(y * stride + x)
            around = np.uint8(255 - higher[pixel])
            if x == width or y == height:  # the padding precedes even a pixel of level 0
                around |= np.uint8(
                    (0b10000011 if x == width else 0) | (0b1110 if y == height else 0)
                )
            if x == 1 or y == 1:
                around |= np.uint8((0b111000 if x == 1 else 0) | (0b11100000 if y == 1 else 0))
            groups = _BACKGROUND[around, 0]
            label = np.uint32(born)
            if groups == 0:
                parent[label] = label
                _start(records, label, x, y, level)
                born += 1
            for group in range(groups):
                neighbour = np.uint32(pixel + offsets[_BACKGROUND[around, 1 + group]])
                other = _root(parent, labels[neighbour])
                if other != _OUTSIDE and records[other, SINCE] != level:
                    _emit(spans, rows, records, other, 1, records[other, SINCE], level)
                    records[other, SINCE] = level
                    rows += 1
                if group == 0:
                    label = other
                elif other != label:
                    label, other = min(label, other), max(label, other)
                    _merge(records, parent, label, other)
            labels[pixel] = label
            if label != _OUTSIDE:
                _cover(records, label, x, y, x, y)
    for root in range(1, born):
        if parent[root] == root:
            _emit(spans, rows, records, root, 1, records[root, SINCE], hollow_level)
            rows += 1
    return rows


@kernel
def contour_boxes(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The boxes of the masks `levels > t`: those of the largest contour, and those of all.

    Both hold rows `x0, y0, x1, y1, low, high`, a box that exists for `low <= t < high`. The first
    has one row for each t.
    """
    height, width = levels.shape
    padded, higher, order, starts = _prepare(levels)
    offsets = _DY * (width + 2) + _DX
    largest = np.zeros((LEVELS, 6), np.int32)  # with no contour, the box is 0, 0, 0, 0
    largest[:, 4] = np.arange(LEVELS)
    largest[:, 5] = largest[:, 4] + 1
    # A span begins when a pixel starts or changes a component: once a pixel and sweep at most.
    spans = np.empty((2 * order.size + 1, 6), np.int32)
    rows, hollow_level = _sweep_down(padded, higher, order, starts, offsets, largest, spans)
    rows += _sweep_up(higher, order, starts, offsets, hollow_level, spans[rows:])
    spans[rows] = 0
    spans[rows, 4], spans[rows, 5] = levels.max(), LEVELS
    spans = spans[: rows + 1]
    for boxes in (largest, spans):
        for row in range(len(boxes)):
            boxes[row, 2] = min(boxes[row, 2], width - 1)
            boxes[row, 3] = min(boxes[row, 3], height - 1)
    return largest, spans
