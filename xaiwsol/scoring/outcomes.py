"""What judging leaves of each sample, and the hit counts that follow from it."""

from dataclasses import dataclass

import numpy as np

CONTOUR_RULES = ("largest", "all")
TAU_STEP = 0.01


def tau_grid(step: float = TAU_STEP) -> np.ndarray:
    # These very floats: k / 100 would give other thresholds than wsolevaluation's.
    return np.arange(0, 1, step)


@dataclass(frozen=True)
class Outcomes:
    top: np.ndarray  # each map's highest level
    iou: dict[str, np.ndarray]  # by contour rule: samples × 256 thresholds, in whole percent

    def hit_counts(self, contours: str, taus: np.ndarray) -> np.ndarray:
        """The hits at each δ from 0 to 100 (rows) and each τ (columns)."""
        histogram = np.zeros((len(taus), 101), np.int64)
        for top in np.unique(self.top):
            thresholds, column = np.unique((taus * top).astype(int), return_inverse=True)
            iou = self.iou[contours][self.top == top].T[thresholds]
            histogram += np.array([np.bincount(row, minlength=101) for row in iou])[column]
        return histogram[:, ::-1].cumsum(axis=1)[:, ::-1].T
