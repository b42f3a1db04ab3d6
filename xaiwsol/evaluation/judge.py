"""Judging a set's heatmaps one by one, for any metrics at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, groupby
from typing import Any

import numpy as np

from xaiwsol.data import fixations, masks
from xaiwsol.data.samples import Sample
from xaiwsol.evaluation.cohort import Cohort
from xaiwsol.evaluation.frame import Frame, FramedMap, FramedTruth
from xaiwsol.evaluation.metrics.base import BY_THE_MODEL, Metric
from xaiwsol.evaluation.outcomes import NO_TRUTH
from xaiwsol.threads import batched, ordered_map

_MAPS_IN_A_TASK = 16
Arrays = dict[str, np.ndarray]


class Judge:
    """Holds a set's truth in the frame. It takes raw maps only, and frames them itself."""

    def __init__(self, samples: Sequence[Sample], side: int) -> None:
        self.samples, self.side = samples, side
        boxes = [Frame(side).boxes(s.boxes, s.size) if s.size else [] for s in samples]
        self.cohort = Cohort.of(samples, boxes, side)
        self.lacks = _lacks(samples)
        self._has_masks = "masks" not in self.lacks
        self._boxes = np.array([box for some in boxes for box in some], np.int64).reshape(-1, 4)
        self._photo_boxes = np.array([box for s in samples for box in s.boxes], float)
        self._ends = np.cumsum([0, *map(len, boxes)]).tolist()
        # A set that has no truth at all can still be judged by its model.
        is_bare = not any(sample.size for sample in samples)
        self._has_object = np.array([bool(s.boxes or s.fixations or is_bare) for s in samples])
        self.objects = list(compress(samples, self._has_object))

    def areas(self) -> np.ndarray:
        """Each sample's largest box as a share of the frame, or NaN."""
        areas, has_boxes = np.full(len(self.samples), np.nan), np.diff(self._ends) > 0
        of_boxes = (self._boxes[:, 2:] - self._boxes[:, :2]).prod(1) / self.side**2
        areas[has_boxes] = np.maximum.reduceat(of_boxes, np.array(self._ends[:-1])[has_boxes])
        return areas

    def facts(self) -> Arrays:
        """The outcomes that the truth alone gives."""
        objects = self.objects
        facts = {
            "image": _texts(sample.image for sample in objects),
            "label": _texts(sample.label for sample in objects),
            "area": self.areas()[self._has_object].astype(np.float32),
            "place": self.cohort.places[self._has_object],
        }
        ids = _texts(sample.image for sample in self.samples)
        return facts | {"pixel_image": ids, "pixel_place": self.cohort.places}

    def _truth(self, row: int) -> FramedTruth:
        sample, rows = self.samples[row], slice(self._ends[row], self._ends[row + 1])
        width, height = sample.size or (self.side, self.side)
        mask = masks.unpack(sample.mask, self.side) if sample.mask and self._has_masks else None
        pixel_size = width / self.side, height / self.side
        points = fixations.framed(sample, self.side) if sample.fixations else None
        return FramedTruth(self._boxes[rows], self._photo_boxes[rows], mask, pixel_size, points)

    def outcomes(
        self, maps: Iterable[tuple[int, np.ndarray]], frame: Frame, metrics: Iterable[Metric]
    ) -> Arrays:
        """Judge each `(row of the sample, map)`. A map that is repeated is framed once."""
        usable = (metric for metric in metrics if metric.needs not in (*self.lacks, *BY_THE_MODEL))
        judges = list({metric.outcome: metric for metric in usable}.values())

        def judge(task: list[tuple[Sequence[int], np.ndarray]]) -> tuple[Arrays, dict[str, Any]]:
            pooled: Arrays = {}
            columns: dict[str, dict[int, Any]] = defaultdict(dict)
            for rows, raw in task:
                heatmap = FramedMap(raw, frame)
                for row in rows:
                    for name, value in self._judgements(judges, heatmap, row):
                        if name.startswith("pooled_"):
                            pooled[name] = pooled.get(name, 0) + value
                        else:
                            columns[name][row] = value
            stacked = {name: (list(c), np.array(list(c.values()))) for name, c in columns.items()}
            return pooled, stacked

        sums: Arrays = {}
        arrays: Arrays = {}
        judged: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(self.samples), bool))
        for pooled, columns in ordered_map(judge, batched(_without_repeats(maps), _MAPS_IN_A_TASK)):
            sums |= {name: sums.get(name, 0) + value for name, value in pooled.items()}
            for name, (rows, values) in columns.items():
                if name not in arrays:
                    arrays[name] = np.zeros((len(self.samples), *values.shape[1:]), values.dtype)
                arrays[name] = arrays[name].astype(np.result_type(arrays[name], values), copy=False)
                arrays[name][rows], judged[name][rows] = values, True
        return sums | {name: array[judged[name]] for name, array in arrays.items()}

    def _judgements(
        self, metrics: Sequence[Metric], heatmap: FramedMap, row: int
    ) -> Iterator[tuple[str, Any]]:
        truth = self._truth(row)
        if has_object := self._has_object[row]:
            yield "constant", heatmap.is_constant
        for metric in metrics:
            if has_object or metric.counts_empty_images:
                value = metric.judge(heatmap, truth)
                yield from value.items() if isinstance(value, dict) else [(metric.outcome, value)]


def _lacks(samples: Sequence[Sample]) -> dict[str, str]:
    """What metrics may need and the truth does not have, with the reason."""
    has = {
        "boxes": any(sample.boxes for sample in samples),
        "masks": all(sample.mask for sample in samples),
        "fixations": any(sample.fixations for sample in samples),
    }
    if not any(has.values()):
        return dict.fromkeys(has, NO_TRUTH)
    return {kind: f"its truth has no {kind}" for kind in has if not has[kind]}


def _without_repeats(
    maps: Iterable[tuple[int, np.ndarray]],
) -> Iterator[tuple[Sequence[int], np.ndarray]]:
    for _, group in groupby(maps, key=lambda item: id(item[1])):
        rows, repeats = zip(*group, strict=True)
        yield rows, repeats[0]


def _texts(texts: Iterable[str]) -> np.ndarray:
    return np.array([text.encode(errors="replace") for text in texts], np.bytes_)
