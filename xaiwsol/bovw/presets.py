"""The settings of a model's features."""

from dataclasses import dataclass

import numpy as np

CLASSIFIERS = ("linear-svm", "random-forest", "adaboost", "chi2-svm")


@dataclass(frozen=True)
class Preset:
    longest_side: int  # larger photos are shrunk to this
    step: int
    bins: tuple[int, ...]  # a spatial bin's width at each scale; a descriptor spans four
    root: bool  # RootSIFT, and square-rooted histograms for the linear SVM
    words: int
    pyramid: tuple[int, ...]  # the cells along each side, at each level
    classifiers: tuple[str, ...]
    tones: tuple[float, float] | None = None  # for photos that do not tell their range

    @property
    def histogram_length(self) -> int:
        return self.words * sum(side**2 for side in self.pyramid)

    def cells(self, y: np.ndarray, x: np.ndarray, height: int, width: int) -> np.ndarray:
        """The number of the cell that holds each place: levels × places."""
        first = 0
        levels = []
        for side in self.pyramid:
            levels.append(first + y * side // height * side + x * side // width)
            first += side**2
        return np.array(levels)


PRESETS = {
    "paper": Preset(1024, 6, (4,), False, 100, (1,), CLASSIFIERS),
    "best": Preset(320, 4, (4, 6, 8), True, 1000, (1, 2, 4), ("linear-svm",)),
}
