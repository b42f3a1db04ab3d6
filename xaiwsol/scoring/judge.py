"""Judging heatmaps one by one: the IoU with the truth at every level."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby

import numpy as np

from xaiwsol.data.samples import Sample
from xaiwsol.jit import kernel
from xaiwsol.scoring.contours import LEVELS, contour_boxes
from xaiwsol.scoring.frame import Frame
from xaiwsol.scoring.outcomes import Outcomes
from xaiwsol.threads import batched, ordered_map

_MAPS_IN_A_TASK = 16


@kernel
def _best_iou(spans: np.ndarray, truth: np.ndarray, best: np.ndarray) -> None:
    """Raise `best` at each threshold to the IoU, in whole percent, of the boxes there."""
    for true in range(len(truth)):
        tx0, ty0, tx1, ty1 = truth[true, 0], truth[true, 1], truth[true, 2], truth[true, 3]
        true_area = (tx1 - tx0 + 1) * (ty1 - ty0 + 1)
        for row in range(len(spans)):
            x0, y0, x1, y1 = spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3]
            width = max(0, min(x1, tx1) - max(x0, tx0) + 1)
            shared = width * max(0, min(y1, ty1) - max(y0, ty0) + 1)
            union = (x1 - x0 + 1) * (y1 - y0 + 1) + true_area - shared
            if 100 * shared >= union:
                iou = 100 * shared // union
                for level in range(spans[row, 4], spans[row, 5]):
                    best[level] = max(best[level], iou)


@kernel
def _judge(
    levels: np.ndarray,
    truth: np.ndarray,
    ends: np.ndarray,
    rows: np.ndarray,
    top: np.ndarray,
    iou: np.ndarray,
) -> None:
    largest, every = contour_boxes(levels)
    highest = levels.max()
    for row in rows:
        top[row] = highest
        _best_iou(largest, truth[ends[row] : ends[row + 1]], iou[0, row])
        _best_iou(every, truth[ends[row] : ends[row + 1]], iou[1, row])


class Judge:
    """Holds a set's truth in the frame. It takes raw maps only, and frames them itself."""

    def __init__(self, samples: Sequence[Sample], frame: Frame) -> None:
        self.frame = frame
        boxes = [frame.boxes(s.boxes, s.size) if s.size else [] for s in samples]
        self.boxes = np.array(list(chain.from_iterable(boxes)), np.int64).reshape(-1, 4)
        self.ends = np.cumsum([0, *map(len, boxes)])

    def outcomes(self, maps: Iterable[tuple[int, np.ndarray]]) -> Outcomes:
        """Judge each `(row of the sample, map)`. A map that is repeated is swept once."""
        count = len(self.ends) - 1
        top = np.zeros(count, np.uint8)
        iou = np.zeros((2, count, LEVELS), np.uint8)

        def judge(task: list[tuple[np.ndarray, np.ndarray]]) -> None:
            for rows, raw in task:
                _judge(self.frame.levels(raw), self.boxes, self.ends, rows, top, iou)

        for _ in ordered_map(judge, batched(_without_repeats(maps), _MAPS_IN_A_TASK)):
            pass
        return Outcomes(top, {"largest": iou[0], "all": iou[1]})


def _without_repeats(
    maps: Iterable[tuple[int, np.ndarray]],
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for _, group in groupby(maps, key=lambda item: id(item[1])):
        rows, repeats = zip(*group, strict=True)
        yield np.array(rows), repeats[0]
