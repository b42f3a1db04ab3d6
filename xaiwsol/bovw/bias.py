"""Where a class's importance lies, against where it would lie by chance."""

import cv2
import numpy as np

from xaiwsol.auditing import tally
from xaiwsol.bovw.explain import Evidence
from xaiwsol.data.samples import FRAME, Sample
from xaiwsol.evaluation.frame import Frame

SIDE = 100  # maps of all sizes are compared on this square
# In percent of a side. A corner is a triangle, wide enough for the edge that rotation leaves.
BORDER, CORNER = 10, 40

_FROM_EDGE = np.minimum(np.arange(SIDE), np.arange(SIDE)[::-1])
_REGIONS = {
    "border": np.minimum.outer(_FROM_EDGE, _FROM_EDGE) < BORDER,
    "corners": np.add.outer(_FROM_EDGE, _FROM_EDGE) + 1 < CORNER,
}


class Tally:
    """Adds up one class's maps. Each photo that has any importance weighs the same."""

    def __init__(self) -> None:
        self.photos, self.audited = 0, tally.Tally()
        self.total = np.zeros((SIDE, SIDE))
        self._shares: dict[str, list[tuple[float, float]]] = {}

    def add(self, sample: Sample, evidence: Evidence) -> None:
        self.audited.add_map(
            sample, tally.on_grid(evidence.heatmap), tally.object_cells(sample, FRAME)
        )
        importance = cv2.resize(evidence.top, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        boxes = Frame(SIDE).boxes(sample.boxes, sample.size) if sample.size else []
        self.photos += 1
        if not importance.any():
            return
        density = importance / importance.sum()
        self.total += density
        regions = dict(_REGIONS)
        if boxes:
            regions["outside"] = outside = np.ones((SIDE, SIDE), bool)
            for x0, y0, x1, y1 in np.maximum(boxes, 0):
                outside[y0 : y1 + 1, x0 : x1 + 1] = False
        for name, region in regions.items():
            self._shares.setdefault(name, []).append((density[region].sum(), region.mean()))

    def shares(self) -> dict[str, list[float]]:
        """For each region, its mean share of the importance and of the area, in percent."""
        return {
            name: (100 * np.mean(pairs, axis=0)).tolist() for name, pairs in self._shares.items()
        }
