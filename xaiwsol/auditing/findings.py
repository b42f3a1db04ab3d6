"""How far each class stands out from the others, and where.

Objects' own shapes differ significantly too, so each sign is held to a size, less what sampling
could add. The sizes lie above those of Caltech-101's animals, for ResNet-18 and for visual words.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from xaiwsol.auditing.tally import GRID, Tally

LEAST_PHOTOS = 15
_PLACE, _SPOT, _BORDER, _OFF_OBJECT = 0.35, 0.16, 0.25, 0.1  # in a map's range
_MARK, _CHANCE_LIKENESS = 0.04, 0.4  # the latter is divided by the number of photos
_SURROUNDINGS = 2.5  # a deviation, in cells
_EDGE = np.pad(np.zeros((GRID - 2,) * 2, bool), 1, constant_values=True)
SIGNS = {
    "mark": "the photos have the same edges there",
    "place": "the evidence sits there",
    "border": "the evidence sits at the border",
    "off_object": "the evidence lies off the object",
}


@dataclass(frozen=True)
class Finding:
    name: str
    tally: Tally
    strengths: Mapping[str, float]  # by sign; from 1 up, the class is suspect
    shown: np.ndarray  # how much each cell shows of its strongest sign
    excess: np.ndarray  # its mean map, less the median of the other classes'

    @property
    def is_judged(self) -> bool:
        return bool(self.strengths)

    @property
    def sign(self) -> str:
        return max(self.strengths, key=self.strengths.__getitem__)

    @property
    def score(self) -> float:
        return max(self.strengths.values(), default=-np.inf)

    @property
    def is_suspect(self) -> bool:
        return self.score >= 1

    @property
    def region(self) -> np.ndarray:
        return self.shown >= min(self.shown.max() / 3, self.shown.max())

    @property
    def centre(self) -> tuple[float, float]:
        """Of the region's strongest piece, as shares of the width and the height."""
        pieces = cv2.connectedComponents(self.region.astype(np.uint8))[1]
        y, x = (np.argwhere(pieces == pieces.flat[self.shown.argmax()]).mean(0) + 0.5) / GRID
        return float(x), float(y)

    @property
    def where(self) -> str:
        if self.sign == "off_object":
            return "off the object"
        cells = np.argwhere(self.region)
        is_outer = np.mean(np.minimum(cells, GRID - 1 - cells).min(1) < 3) > 0.7
        if is_outer and np.ptp(cells, axis=0).min() > GRID / 2:
            return "border"
        x, y = (int(3 * share) for share in self.centre)
        return (
            " ".join(filter(None, [("top", "", "bottom")[y], ("left", "", "right")[x]])) or "centre"
        )


class _Means(NamedTuple):
    """For each class, with their standard errors."""

    values: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, by_class: list[np.ndarray]) -> "_Means":
        pairs = [(rows.mean(0), rows.std(0) / len(rows) ** 0.5) for rows in by_class]
        return cls(*map(np.stack, zip(*pairs, strict=True)))

    def excess(self) -> np.ndarray:
        return self.values - _median_of_others(self.values)

    def least_excess(self) -> np.ndarray:
        of_others = _median_of_others(self.errors) / (len(self.errors) - 1) ** 0.5
        return self.excess() - 2 * np.hypot(self.errors, of_others)


def _median_of_others(values: np.ndarray) -> np.ndarray:
    """For each row, from one sort."""
    ordered, ranks, others = np.sort(values, 0), values.argsort(0).argsort(0), len(values) - 1
    middles = (others - 1) // 2, others // 2
    low, high = (np.where(ranks > place, ordered[place], ordered[place + 1]) for place in middles)
    return (low + high) / 2


def _spots(maps: np.ndarray) -> np.ndarray:
    """Each cell less its surroundings."""
    blur = cv2.GaussianBlur(np.eye(GRID), (1, 21), 0, None, _SURROUNDINGS, cv2.BORDER_REPLICATE)
    return maps - blur @ maps @ blur.T


def find(tallies: Mapping[str, Tally]) -> list[Finding]:
    """The most suspect first, and last those that are too small to judge or have no peer."""
    large = {name: tally for name, tally in tallies.items() if len(tally.maps) >= LEAST_PHOTOS}
    small = [grid for name in tallies if name not in large for grid in tallies[name].maps]
    # A lone large class is held against all small ones together.
    peers = [np.stack(small)] if len(large) == 1 and len(small) >= LEAST_PHOTOS else []
    maps = [np.stack(tally.maps) for tally in large.values()] + peers
    findings = {
        name: Finding(name, tally, {}, *np.zeros((2, GRID, GRID)))
        for name, tally in tallies.items()
    }
    if len(maps) < 2:
        return list(findings.values())
    means = _Means.of(maps)
    excess, places = means.excess(), means.least_excess() / _PLACE
    spots = _Means.of(list(map(_spots, maps))).least_excess() / _SPOT
    borders = _Means.of([m[:, _EDGE].mean(1) - m[:, ~_EDGE].mean(1) for m in maps]).least_excess()
    likeness = np.stack([t.likeness for t in large.values()] + [0 * excess[0]] * len(peers))
    marks = likeness - _median_of_others(likeness).clip(0)
    for row, (name, tally) in enumerate(large.items()):
        place = max(places[row], spots[row], key=np.max)
        signs = {
            "place": (place.max(), place),
            "border": (borders[row] / _BORDER, 1.0 * _EDGE),
        }
        if tally.photos_read >= LEAST_PHOTOS:
            mark = (marks[row].max() - _CHANCE_LIKENESS / tally.photos_read) / _MARK
            signs["mark"] = mark, marks[row]
        if len(off := np.array(tally.off_object)) >= LEAST_PHOTOS:
            least = off.mean() - 2 * off.std() / len(off) ** 0.5
            signs["off_object"] = least / _OFF_OBJECT, excess[row]
        strengths = {sign: float(strength) for sign, (strength, _) in signs.items()}
        shown = signs[max(strengths, key=strengths.__getitem__)][1]
        findings[name] = Finding(name, tally, strengths, shown, excess[row])
    return sorted(findings.values(), key=lambda finding: -finding.score)
