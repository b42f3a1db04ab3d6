"""The boxes that a heatmap gives, in the frame."""

import numpy as np

from xaiwsol.evaluation.contours import contour_boxes
from xaiwsol.evaluation.frame import as_levels
from xaiwsol.evaluation.outcomes import on_grid, tau_grid


class FoundBoxes:
    """Rows of x0, y0, x1, y1, as they are scored. A map with nothing above τ has none."""

    def __init__(self, heatmap: np.ndarray) -> None:
        self._largest, self._spans = contour_boxes(levels := as_levels(heatmap))
        self._top = int(levels.max())

    def at(self, tau: float, contours: str) -> np.ndarray:
        """The largest first."""
        if (level := int(on_grid(tau) * self._top)) >= self._top:
            return np.zeros((0, 4), int)
        if contours == "largest":
            return self._largest[level : level + 1, :4]
        boxes = self._spans[(self._spans[:, 4] <= level) & (level < self._spans[:, 5]), :4]
        return boxes[np.argsort(-(boxes[:, 2:] - boxes[:, :2]).prod(1), kind="stable")]

    def cascade(self) -> np.ndarray:
        """The largest contour's at each τ of the usual grid."""
        return self._largest[(tau_grid() * self._top).astype(int), :4]
