"""What judging leaves of each sample, and the counts that follow from it."""

from collections.abc import Mapping

import numpy as np

CONTOUR_RULES = ("largest", "all")
TAU_STEP = 0.01

# How the largest contour's box lies to the truth. WHOLE_FRAME is a flag on top of the others.
WRONG_PLACE, TOO_LARGE, TOO_SMALL, WHOLE_FRAME = 0, 1, 2, 4
NOT_IN_TOP5 = 5
NO_TRUTH = "it has no truth. Give it some with `xaiwsol score --annotations PATH`"


def tau_grid(step: float = TAU_STEP) -> np.ndarray:
    # These very floats: k / 100 would give other thresholds than wsolevaluation's.
    return np.arange(0, 1, step)


def on_grid(tau: float, step: float = TAU_STEP) -> float:
    """A τ read off a table must mean the grid's float, to give the same hits again."""
    return nearest if abs((nearest := round(tau / step) * step) - tau) < 1e-9 else tau


class Outcomes:
    """Arrays by name.

    With a row for each sample that has an object (or fixations, or in a set with no truth, any):

    - `top`: the map's highest level
    - `constant`: whether the map is
    - `iou_largest`, `iou_all`: the IoU at each of the 256 thresholds, in whole percent
    - `fit`: at each threshold, WRONG_PLACE, TOO_LARGE or TOO_SMALL, and WHOLE_FRAME
    - `distance`: from the map's peak to the truth, in the photo's pixels
    - `rank`: the label's place among the model's guesses, from 0 to NOT_IN_TOP5
    - `image`, `label`, `area`: its id, its class, and its largest box's share of the frame
    - `place`: where it stands in the order that all runs of its cohort share

    `pixel_image` and `pixel_place` are the same for all samples, also those with no object. Each
    metric may store more.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = arrays
        self._by_level: dict[tuple[str, int | None], dict[int, np.ndarray]] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[name]

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def part(self, rows: np.ndarray) -> "Outcomes":
        """Those rows, of the arrays that one metric reads."""
        return _Part(self, rows)

    def constant(self) -> np.ndarray:
        """Whether each sample's map is constant. In 0.2.0, only its lack of a peak told so."""
        return self["constant"] if "constant" in self else np.isinf(self["distance"])

    def count(self, with_empty: bool = False) -> int:
        """The samples that have an object, or all."""
        return len(self["pixel_image" if with_empty else "image"])

    def paired_order(self, with_empty: bool = False) -> np.ndarray:
        """The rows in the order that all runs of the cohort share."""
        if (name := "pixel_place" if with_empty else "place") in self:
            return np.argsort(self[name])
        return np.arange(self.count(with_empty))  # in 0.2.0, a cohort had one order

    def paired_images(self, with_empty: bool) -> np.ndarray:
        return self["pixel_image" if with_empty else "image"][self.paired_order(with_empty)]

    def at(self, name: str, taus: np.ndarray) -> np.ndarray:
        """A per-threshold array at each τ: τ × samples."""
        top, values = self["top"], self[name]
        by_tau = np.empty((len(taus), len(top)), values.dtype)
        for level in np.unique(top):
            rows = slice(None) if (top == level).all() else top == level
            by_tau[:, rows] = values[rows][:, (taus * level).astype(int)].T
        return by_tau

    def hit_counts(self, contours: str, taus: np.ndarray, within: int | None = None) -> np.ndarray:
        """The hits at each δ from 0 to 100 (rows) and each τ (columns).

        With `within`, a hit also needs the label among that many of the model's guesses.
        """
        if (contours, within) not in self._by_level:
            top, values = self["top"], self[f"iou_{contours}"]
            counted = self["rank"] < within if within else np.ones(len(top), bool)
            self._by_level[contours, within] = {
                level: _histograms(values, np.flatnonzero(counted & (top == level)))
                for level in np.unique(top).tolist()
            }
        histogram = np.zeros((len(taus), 101), np.int64)
        for level, counts in self._by_level[contours, within].items():
            histogram += counts[(taus * level).astype(int)]
        return histogram[:, ::-1].cumsum(axis=1)[:, ::-1].T


class _Part(Outcomes):
    def __init__(self, whole: Outcomes, rows: np.ndarray) -> None:
        super().__init__({})
        self._whole, self._rows = whole, rows

    def __getitem__(self, name: str) -> np.ndarray:
        return self._whole[name][self._rows]

    def __contains__(self, name: str) -> bool:
        return not name.startswith("pooled_") and name in self._whole


def _histograms(iou: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How many of the rows have each IoU: thresholds × 101."""
    starts = np.arange(iou.shape[1], dtype=np.uint16) * 101
    counts = np.zeros(len(starts) * 101, np.int32)
    for first in range(0, len(rows), 512):  # in pieces that stay in the cache
        places = iou[rows[first : first + 512]] + starts
        counts += np.bincount(places.ravel(), minlength=len(counts))
    return counts.reshape(-1, 101)
