"""Judging a set's heatmaps one by one, for any metrics at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from xaiwsol.data import masks
from xaiwsol.data.samples import Sample
from xaiwsol.evaluation.cohort import Cohort
from xaiwsol.evaluation.frame import Frame, FramedMap, FramedTruth
from xaiwsol.evaluation.metrics.base import Metric
from xaiwsol.threads import batched, ordered_map

_MAPS_IN_A_TASK = 16
Arrays = dict[str, np.ndarray]


class Judge:
    """Holds a set's truth in the frame. It takes raw maps only, and frames them itself."""

    def __init__(self, samples: Sequence[Sample], side: int) -> None:
        self.samples, self.side = samples, side
        boxes = [Frame(side).boxes(s.boxes, s.size) if s.size else [] for s in samples]
        self.cohort = Cohort.of(samples, boxes, side)
        self.has_masks = all(sample.mask for sample in samples)
        self._boxes = np.array([box for some in boxes for box in some], np.int64).reshape(-1, 4)
        self._photo_boxes = np.array([box for s in samples for box in s.boxes], float)
        self._ends = np.cumsum([0, *map(len, boxes)]).tolist()
        self._has_object = np.diff(self._ends) > 0

    def facts(self) -> Arrays:
        """The outcomes that the truth alone gives."""
        objects = [sample for sample in self.samples if sample.boxes]
        areas = (self._boxes[:, 2:] - self._boxes[:, :2]).prod(1) / self.side**2
        firsts = np.array(self._ends[:-1])[self._has_object]
        facts = {
            "image": _texts(sample.image for sample in objects),
            "label": _texts(s.labels[0] if len(set(s.labels)) == 1 else "" for s in objects),
            "area": np.maximum.reduceat(areas, firsts).astype(np.float32),
            "place": self.cohort.places[self._has_object],
        }
        ids = _texts(sample.image for sample in self.samples)
        return facts | {"pixel_image": ids, "pixel_place": self.cohort.places}

    def _truth(self, row: int) -> FramedTruth:
        sample, rows = self.samples[row], slice(self._ends[row], self._ends[row + 1])
        width, height = sample.size or (self.side, self.side)
        mask = masks.unpack(sample.mask, self.side) if sample.mask and self.has_masks else None
        pixel_size = width / self.side, height / self.side
        return FramedTruth(self._boxes[rows], self._photo_boxes[rows], mask, pixel_size)

    def outcomes(
        self, maps: Iterable[tuple[int, np.ndarray]], frame: Frame, metrics: Iterable[Metric]
    ) -> Arrays:
        """Judge each `(row of the sample, map)`. A map that is repeated is framed once."""
        usable = (metric for metric in metrics if metric.needs != "masks" or self.has_masks)
        judges = list({metric.outcome: metric for metric in usable}.values())

        def judge(task: list[tuple[Sequence[int], np.ndarray]]) -> tuple[Arrays, dict[str, Any]]:
            pooled: Arrays = {}
            columns: dict[str, dict[int, Any]] = defaultdict(dict)
            for rows, raw in task:
                heatmap = FramedMap(frame.heatmap(raw))
                for row in rows:
                    for name, value in _judgements(judges, heatmap, self._truth(row)):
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
    metrics: Sequence[Metric], heatmap: FramedMap, truth: FramedTruth
) -> Iterator[tuple[str, Any]]:
    if has_object := len(truth.boxes):
        yield "constant", heatmap.is_constant
    for metric in metrics:
        if has_object or metric.counts_empty_images:
            value = metric.judge(heatmap, truth)
            yield from value.items() if isinstance(value, dict) else [(metric.outcome, value)]


def _without_repeats(
    maps: Iterable[tuple[int, np.ndarray]],
) -> Iterator[tuple[Sequence[int], np.ndarray]]:
    for _, group in groupby(maps, key=lambda item: id(item[1])):
        rows, repeats = zip(*group, strict=True)
        yield rows, repeats[0]


def _texts(texts: Iterable[str]) -> np.ndarray:
    return np.array([text.encode(errors="replace") for text in texts], np.bytes_)
