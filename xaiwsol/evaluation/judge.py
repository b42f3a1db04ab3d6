"""Judging heatmaps one by one, for every metric at once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby

import numpy as np

from xaiwsol.data import masks
from xaiwsol.data.samples import Sample
from xaiwsol.evaluation import kernels
from xaiwsol.evaluation.contours import LEVELS, contour_boxes
from xaiwsol.evaluation.frame import Frame, as_levels
from xaiwsol.evaluation.outcomes import PIXEL_EDGES, TAU_STEP, at_or_above, tau_grid
from xaiwsol.threads import batched, ordered_map

_MAPS_IN_A_TASK = 16


class Judge:
    """Holds a set's truth in the frame. It takes raw maps only, and frames them itself."""

    def __init__(self, samples: Sequence[Sample], side: int) -> None:
        self.samples, self.side = samples, side
        boxes = [Frame(side).boxes(s.boxes, s.size) if s.size else [] for s in samples]
        self.boxes = np.array(list(chain.from_iterable(boxes)), np.int64).reshape(-1, 4)
        self.ends = np.cumsum([0, *map(len, boxes)])
        self.has_object = np.diff(self.ends) > 0
        self.has_masks = all(sample.mask for sample in samples)
        self.photo_boxes = np.array([box for s in samples for box in s.boxes], float).reshape(-1, 4)
        self.pixel_sizes = np.array([sample.size for sample in samples], float) / side

    def greatest(self, of_boxes: np.ndarray) -> np.ndarray:
        """For each sample with an object, the greatest of its boxes' values."""
        return np.maximum.reduceat(of_boxes, self.ends[:-1][self.has_object])

    def outcomes(
        self, maps: Iterable[tuple[int, np.ndarray]], frame: Frame
    ) -> dict[str, np.ndarray]:
        """Judge each `(row of the sample, map)`. A map that is repeated is swept once."""
        count = len(self.samples)
        top, distance = np.zeros(count, np.uint8), np.full(count, np.inf, np.float32)
        constant = np.zeros(count, bool)
        by_level = np.zeros((3, count, LEVELS), np.uint8)
        pixels = np.zeros((count if self.has_masks else 0, 2, len(tau_grid()) + 1), np.uint32)

        def judge(task: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
            pooled = np.zeros((2, len(PIXEL_EDGES)), np.int64)
            for rows, raw in task:
                heatmap = frame.heatmap(raw)
                levels = as_levels(heatmap)
                top[rows] = levels.max()
                kernels.judge_boxes(
                    *contour_boxes(levels), self.boxes, self.ends, rows, self.side, by_level
                )
                peak = kernels.peak(heatmap)
                constant[rows] = peak[0] == np.inf
                if not self.has_masks:
                    kernels.box_distances(
                        peak, self.photo_boxes, self.ends, rows, self.pixel_sizes, distance
                    )
                    continue
                bins = kernels.pixel_bins(heatmap, PIXEL_EDGES)
                for row in rows:
                    mask = masks.unpack(self.samples[row].mask or b"", self.side)
                    binned, distance[row] = kernels.judge_mask(
                        bins, len(PIXEL_EDGES), mask, peak, self.pixel_sizes[row]
                    )
                    pixels[row] = at_or_above(binned, TAU_STEP)
                    pooled += binned
            return pooled

        pooled = sum(ordered_map(judge, batched(_without_repeats(maps), _MAPS_IN_A_TASK)))
        largest, every, fit = by_level
        found: dict[str, np.ndarray] = {
            "top": top,
            "constant": constant,
            "distance": distance,
            "iou_largest": largest,
            "iou_all": every,
            "fit": fit,
        }
        found = {name: array[self.has_object] for name, array in found.items()}
        return found | (
            {"pixels": pixels, "pooled_pixels": np.asarray(pooled)} if self.has_masks else {}
        )


def _without_repeats(
    maps: Iterable[tuple[int, np.ndarray]],
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for _, group in groupby(maps, key=lambda item: id(item[1])):
        rows, repeats = zip(*group, strict=True)
        yield np.array(rows), repeats[0]
