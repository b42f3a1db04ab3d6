"""The boxes of `cv2.findContours` at all 256 thresholds, from two union-find sweeps.

Pixels are added from the highest level down, which grows the 8-connected components, and then
from the lowest up, which grows the 4-connected holes. Which neighbours precede a pixel is known
beforehand, so a table says whether it can start, join or widen a box. Most pixels cannot, and only
take a neighbour's label. Areas are counted only while the boxes leave the largest in doubt.

It is one file, as numba does not renew a kernel's cache when another file changes.
"""

from typing import NamedTuple

import numpy as np

from xaiwsol.jit import inline, inner, kernel

LEVELS = 256

# The neighbours clockwise from the east; even ones share an edge with the pixel.
_DX = np.array([1, 1, 0, -1, -1, -1, 0, 1])
_DY = np.array([0, 1, 1, 1, 0, -1, -1, -1])

# A table's row: the groups of neighbours that a pixel touches, whether it can widen their box, its
# gain in AREA, whether it fills a hole, and from MEMBERS on a neighbour in each group.
GROUPS, WIDENS, GAIN, FILLS, MEMBERS = range(5)
# A component's record. SINCE is the level at which its box last changed, AREA twice the polygon's
# area with the holes left out, and FIRST its first pixel in raster order.
X0, Y0, X1, Y1, SINCE, AREA, FIRST, HOLES = range(8)
BORN, CLOSED, CHANGED, OPEN = range(4)  # the counts of labels, spans, changed boxes and holes
_OUTSIDE = 0  # the component of the background that reaches the border
_u = np.uint32  # as an index, it spares the test for a negative one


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
    """A row for each set of present neighbours."""
    table = np.zeros((256, 8), np.uint8)
    for present in range(256):
        groups = _touching_groups(present, diagonal)
        touching = [k for k in range(0, 8, 1 if diagonal else 2) if present >> k & 1]
        widens = any({axis[k] for k in touching} in ({1}, {-1}) for axis in (_DX, _DY))
        # A 2×2 cell adds half a unit of area with its third pixel and half with its fourth.
        cells = [sum(present >> (k + i) % 8 & 1 for i in range(3)) for k in range(0, 8, 2)]
        gain = sum(count >= 2 for count in cells)
        fills = diagonal and present & 0b01010101 == 0b01010101
        table[present, : MEMBERS + len(groups)] = len(groups), widens, gain, fills, *groups
    return table


# Both are indexed by the neighbours that are higher.
_FOREGROUND = _neighbour_table(diagonal=True)
_BACKGROUND = _neighbour_table(diagonal=False)[::-1].copy()


class _Pixels(NamedTuple):
    """A map within a border of zeros, row by row."""

    levels: np.ndarray
    higher: np.ndarray  # a bit for each neighbour
    order: np.ndarray  # by level
    starts: np.ndarray  # of each level in that order
    offsets: np.ndarray  # of the neighbours


class _Forest(NamedTuple):
    """The components of a sweep."""

    table: np.ndarray
    codes: np.ndarray  # the table in one word: a neighbour's offset, `is new` and `is critical`
    labels: np.ndarray  # of the pixels
    parent: np.ndarray  # of the labels
    records: np.ndarray
    spans: np.ndarray  # each box that was, with the levels at which it began and ended
    changed: np.ndarray  # the labels whose box has changed at this level
    lists: np.ndarray  # this level's critical pixels: those that start, join and widen; and all
    counts: np.ndarray


@kernel
def _pixels(levels: np.ndarray) -> _Pixels:
    height, width = levels.shape
    padded = np.zeros((height + 2, width + 2), np.uint8)
    higher = np.zeros((height + 2, width + 2), np.uint8)
    starts = np.zeros(LEVELS + 1, np.int64)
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
        out[width] &= 0b01111100  # the border is lower than even a pixel of level 0
        out[1] &= 0b11000111
    for x in range(width):
        higher[height, x + 1] &= 0b11110001
    for level in range(LEVELS):
        starts[level + 1] += starts[level]
    order = np.empty(height * width, np.uint32)
    cursor = starts.copy()
    for y in range(height):
        source, first = levels[y], (y + 1) * (width + 2) + 1
        for x in range(width):
            order[_u(cursor[source[x]])] = first + x
            cursor[source[x]] += 1
    return _Pixels(padded.ravel(), higher.ravel(), order, starts, _DY * (width + 2) + _DX)


@kernel
def _forest(pixels: _Pixels, table: np.ndarray, spans: np.ndarray) -> _Forest:
    codes, most = np.empty(256, np.int32), pixels.order.size + 1
    for around in range(256):
        groups = table[around, GROUPS]
        step = pixels.offsets[table[around, MEMBERS]] if groups else 0
        is_critical = (groups != 1) | table[around, WIDENS] | table[around, FILLS]
        codes[around] = step << 2 | (groups == 0) << 1 | is_critical
    labels, records = np.zeros(pixels.levels.size, np.uint32), np.empty((most, 8), np.int32)
    parent, changed = np.empty(most, np.uint32), np.empty(most, np.uint32)
    lists, counts = np.empty((4, most), np.uint32), np.zeros(4, np.int64)
    return _Forest(table, codes, labels, parent, records, spans, changed, lists, counts)


@inline
def _root(parent: np.ndarray, label: int) -> int:
    node = parent[parent[label]]
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    parent[label] = node
    return node


@inline
def _close(forest: _Forest, label: int, level: int) -> None:
    """Note a component's box, unless that began at this very level."""
    row = _u(forest.counts[CLOSED])
    for column in range(SINCE + 1):
        forest.spans[row, column] = forest.records[label, column]
    forest.spans[row, 5] = level
    forest.counts[CLOSED] += forest.records[label, SINCE] != level


@inline
def _cover(forest: _Forest, label: int, box: tuple[int, int, int, int], level: int) -> None:
    (x0, y0, x1, y1), record = box, forest.records[label]
    if (x0 < record[X0]) | (y0 < record[Y0]) | (x1 > record[X1]) | (y1 > record[Y1]):
        _close(forest, label, level)
        forest.changed[_u(forest.counts[CHANGED])] = label
        forest.counts[CHANGED] += record[SINCE] != level
        record[SINCE] = level
        record[X0], record[Y0] = min(x0, record[X0]), min(y0, record[Y0])
        record[X1], record[Y1] = max(x1, record[X1]), max(y1, record[Y1])


@inline
def _label(pixels: _Pixels, forest: _Forest, level: int, step: int) -> tuple[int, int, int]:
    """Label a level's pixels and list the critical ones, without a branch to mispredict."""
    first, end = pixels.starts[level], pixels.starts[level + 1]
    labels, lists, born = forest.labels, forest.lists, forest.counts[BORN]
    rank = first if step > 0 else end - 1
    critical = starting = joining = widening = fills = 0
    for _ in range(end - first):
        pixel = lists[3, _u(critical)] = pixels.order[_u(rank)]
        code = forest.codes[pixels.higher[pixel]]
        is_new = code >> 1 & 1
        labels[pixel] = labels[_u(pixel + (code >> 2))] | (born & -is_new)
        rank, born, critical = rank + step, born + is_new, critical + (code & 1)
    forest.counts[BORN] = born
    for index in range(critical):
        pixel = lists[3, index]
        lists[0, _u(starting)] = lists[1, _u(joining)] = lists[2, _u(widening)] = pixel
        effect = forest.table[pixels.higher[pixel]]
        starting += effect[GROUPS] == 0
        joining += effect[GROUPS] > 1
        widening += effect[WIDENS]
        fills += effect[FILLS]
    forest.counts[OPEN] -= fills
    return starting, joining, widening


@inner
def _add_level(pixels: _Pixels, forest: _Forest, level: int, step: int) -> None:
    """Add a level's pixels, from the first or the last."""
    labels, parent, records, lists = forest.labels, forest.parent, forest.records, forest.lists
    starting, joining, widening = _label(pixels, forest, level, step)
    stride, forest.counts[CHANGED] = _u(pixels.offsets[2]), starting
    for index in range(starting):
        pixel = lists[0, index]
        label = labels[pixel]
        parent[label] = forest.changed[index] = label
        record = records[label]
        record[X0] = record[X1] = pixel % stride
        record[Y0] = record[Y1] = pixel // stride
        record[SINCE], record[AREA], record[FIRST], record[HOLES] = level, 0, pixel, 0
    for index in range(joining):
        pixel = lists[1, index]
        effect, label = forest.table[pixels.higher[pixel]], _root(parent, labels[pixel])
        for group in range(1, effect[GROUPS]):
            other = _root(parent, labels[_u(pixel + pixels.offsets[effect[MEMBERS + group]])])
            if other == label:
                records[label, HOLES] += 1
                forest.counts[OPEN] += 1
                continue
            label, other = min(label, other), max(label, other)
            parent[other], record, joined = label, records[label], records[other]
            _close(forest, other, level)
            _cover(forest, label, (joined[X0], joined[Y0], joined[X1], joined[Y1]), level)
            record[AREA] += joined[AREA]
            record[HOLES] += joined[HOLES]
            record[FIRST] = min(record[FIRST], joined[FIRST])
    for index in range(widening):
        pixel = lists[2, index]
        x, y = np.int32(pixel % stride), np.int32(pixel // stride)
        _cover(forest, _root(parent, labels[pixel]), (x, y, x, y), level)


@inner
def _close_all(forest: _Forest, first: int, level: int) -> int:
    """End a sweep at that level. Return the number of its spans."""
    for label in range(first, forest.counts[BORN]):
        if forest.parent[label] == label:
            _close(forest, label, level)
    return forest.counts[CLOSED]


@inner
def _measure(pixels: _Pixels, forest: _Forest, first: int, end: int) -> None:
    """Add the pixels of those ranks to their components' records."""
    for rank in range(first, end):
        pixel = pixels.order[_u(rank)]
        record = forest.records[_root(forest.parent, forest.labels[pixel])]
        record[AREA] += _FOREGROUND[pixels.higher[pixel], GAIN]
        record[HOLES] -= _FOREGROUND[pixels.higher[pixel], FILLS]
        record[FIRST] = min(record[FIRST], pixel)


@inner
def _traced_area(pixels: _Pixels, first: int, level: int) -> int:
    """Twice the area within the outer contour that starts at `first`."""
    pixel = first
    opening = -1  # the heading in which the contour first leaves `first`
    heading = x = y = area = 0
    while True:
        heading = (heading + 6) & 7
        while pixels.levels[pixel + pixels.offsets[heading]] < level:
            heading = (heading + 1) & 7
        if pixel == first:
            if heading == opening:
                return abs(area)
            if opening < 0:
                opening = heading
        area += x * _DY[heading] - y * _DX[heading]
        x += _DX[heading]
        y += _DY[heading]
        pixel += pixels.offsets[heading]


@inline
def _box_area(record: np.ndarray) -> int:
    return 2 * (record[X1] - record[X0]) * (record[Y1] - record[Y0])


@inner
def _largest(
    pixels: _Pixels, records: np.ndarray, rivals: np.ndarray, level: int, least: int
) -> tuple[int, int]:
    """Of measured rivals, the one of greatest contour area; and an area that this reaches."""
    for label in rivals:
        least = max(least, records[label, AREA])
    left, winner, first = 0, rivals[0], -1
    for label in rivals:
        if (_box_area(records[label]) if records[label, HOLES] else records[label, AREA]) >= least:
            left, winner = left + 1, label
    if left > 1:
        for label in rivals:
            record = records[label]
            is_traced = record[HOLES] and _box_area(record) >= least
            area = _traced_area(pixels, record[FIRST], level) if is_traced else record[AREA]
            # Of equals, OpenCV lists the last in raster order first.
            if area > least or (area == least and record[FIRST] > first):
                winner, least, first = label, area, record[FIRST]
    return winner, least


@inner
def _sweep_down(pixels: _Pixels, forest: _Forest, rivals: np.ndarray, largest: np.ndarray) -> int:
    """Grow the components, and note the largest. Return the highest level that has a hole."""
    hollow_level = count = least = 0
    measured, records = pixels.order.size, forest.records
    for level in range(LEVELS - 1, 0, -1):
        _add_level(pixels, forest, level, -1)
        if forest.counts[OPEN]:
            hollow_level = max(hollow_level, level)
        # Areas only grow, so a box that was too small to be a rival stays so until it changes.
        earlier, count = count, 0
        for index in range(earlier + forest.counts[CHANGED]):
            label = rivals[count] = (
                rivals[index] if index < earlier else forest.changed[index - earlier]
            )
            is_once = (index >= earlier) | (records[label, SINCE] != level)
            is_root = forest.parent[label] == label
            count += is_once & is_root & (_box_area(records[label]) >= least)
        if count > 1:
            _measure(pixels, forest, pixels.starts[level], measured)
            measured = pixels.starts[level]
            winner, least = _largest(pixels, records, rivals[:count], level, least)
        else:
            winner = rivals[0]
        if count:
            for column in range(Y1 + 1):
                largest[level - 1, column] = records[winner, column] - (column < X1)
    return hollow_level


@kernel
def contour_boxes(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The boxes of the masks `levels > t`: those of the largest contour, and those of all.

    Both hold rows `x0, y0, x1, y1, low, high`, a box that exists for `low <= t < high`. The first
    has one row for each t.
    """
    (height, width), pixels = levels.shape, _pixels(levels)
    largest = np.zeros((LEVELS, 6), np.int32)  # with no contour, the box is 0, 0, 0, 0
    largest[:, 4] = np.arange(LEVELS)
    largest[:, 5] = largest[:, 4] + 1
    # A span begins when a pixel starts or changes a component: once a pixel and sweep at most.
    spans = np.empty((2 * levels.size + 1, 6), np.int32)

    forest = _forest(pixels, _FOREGROUND, spans)
    hollow_level = _sweep_down(pixels, forest, np.empty_like(forest.parent), largest)
    outer = _close_all(forest, 0, 0)
    for span in spans[:outer]:  # without the border, and in rising levels
        span[X0], span[Y0], span[4], span[5] = span[X0] - 1, span[Y0] - 1, span[5], span[4]

    forest = _forest(pixels, _BACKGROUND, spans[outer:])
    forest.parent[_OUTSIDE], forest.counts[BORN] = _OUTSIDE, _OUTSIDE + 1
    forest.records[_OUTSIDE] = 0
    forest.records[_OUTSIDE, X1], forest.records[_OUTSIDE, Y1] = width, height
    for level in range(hollow_level):
        _add_level(pixels, forest, level, 1)
    rows = outer + _close_all(forest, _OUTSIDE + 1, hollow_level)
    for span in spans[outer:rows]:  # a hole's contour runs one pixel outside it
        span[X0], span[Y0] = span[X0] - 2, span[Y0] - 2
        span[X1], span[Y1] = span[X1] + 1, span[Y1] + 1

    spans[rows] = 0
    spans[rows, 4], spans[rows, 5] = np.searchsorted(pixels.starts, levels.size) - 1, LEVELS
    spans = spans[: rows + 1]
    for boxes in (largest, spans):
        for row in range(len(boxes)):
            boxes[row, X1] = min(boxes[row, X1], width - 1)
            boxes[row, Y1] = min(boxes[row, Y1], height - 1)
    return largest, spans
